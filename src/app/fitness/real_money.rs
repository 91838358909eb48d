//! The checks that must pass before a seller takes real money: no sample settings remain, the legal links are set, and
//! some real buyer can pay.

use std::path::PathBuf;

use crate::config::{Config, Discount, FareSource};
use crate::model::diagnosis::{Check, Finding};

const SAMPLE_NAMES: [&str; 2] = ["My Shop", "Demo Travel Seller"];
const SAMPLE_PRODUCTS: &str = include_str!("../../../config/products.csv");

pub(super) fn examine(config: &Config) -> Vec<Finding> {
    let mut findings = samples(config);
    findings.extend(links(config));
    findings.push(payers(config));
    findings.extend(orders(config));
    findings
}

fn orders(config: &Config) -> Vec<Finding> {
    let is_untold =
        config.mail.is_none() && config.merchant.order_webhook.is_none() && config.backend.is_none();
    let faults = [
        is_untold.then(|| {
            Check::Mail.fault(
                "neither you nor the buyer would hear of a sale",
                "add [mail] and set SMTP_URL, or set merchant.order_webhook",
            )
        }),
        config.merchant.timezone.is_none().then(|| {
            Check::Settings.fault(
                "the shop has no time zone, so a sale near midnight would be reported on the wrong day",
                "under [merchant], add timezone = \"Europe/Berlin\", or your own zone's IANA name",
            )
        }),
    ];
    faults.into_iter().flatten().filter(|_| config.has_shop()).collect()
}

/// Returns the ids of the sample products that are still in the catalog. A large file cannot be the sample, and is not
/// read.
fn sample_products(config: &Config) -> Vec<&'static str> {
    let file = config.catalog.products.as_ref().map(|file| config.path(file));
    let file = file.filter(|file| file.metadata().is_ok_and(|about| about.len() < 1 << 20));
    let text = file.and_then(|file| crate::util::files::read_text(&file).ok()).unwrap_or_default();
    let is_left = |row: &'static str| {
        let mut cells = row.split(',');
        let id = cells.next()?;
        let title = cells.next()?;
        text.lines().any(|line| line.contains(id) && line.contains(title)).then_some(id)
    };
    SAMPLE_PRODUCTS.lines().skip(1).filter_map(is_left).collect()
}

fn samples(config: &Config) -> Vec<Finding> {
    let mut found: Vec<_> =
        obstacles(config).map(|(fault, remedy)| Check::Samples.fault(fault, remedy)).collect();
    let name = config.merchant.name.as_str();
    if SAMPLE_NAMES.contains(&name) {
        found.push(Check::Samples.fault(format!("buyers would pay {name:?}"), "set merchant.name"));
    }
    let left = sample_products(config);
    if !left.is_empty() {
        let what = format!("the sample products are on sale: {}", left.join(", "));
        found.push(Check::Samples.fault(what, "put your own in their place"));
    }
    let is_sample = |discount: &Discount| {
        discount.code.eq_ignore_ascii_case("WELCOME10")
            && discount.last_day.is_none()
            && discount.max_uses.is_none()
    };
    if config.discounts.iter().any(is_sample) {
        found.push(Check::Samples.fault(
            "anyone can use the sample code WELCOME10, for ever",
            "remove its [[discounts]] table, or give it a last_day or max_uses if you mean it",
        ));
    }
    let links = config.links.iter().map(|link| (format!("the link {}", link.kind), link.url.host_str()));
    let sender = config.mail.iter().map(|mail| ("mail.from".into(), Some(mail.from.0.email.domain())));
    let webhook =
        config.merchant.order_webhook.iter().map(|url| ("merchant.order_webhook".into(), url.host_str()));
    let contact = config.merchant.email.iter().map(|to| ("merchant.email".into(), Some(to.0.email.domain())));
    for (setting, host) in links.chain(sender).chain(contact).chain(webhook) {
        if let Some(host) = host.filter(|host| host.ends_with(".example")) {
            found.push(
                Check::Samples.fault(
                    format!("{setting} names {host}, which cannot exist"),
                    "put your own domain there",
                ),
            );
        }
    }
    Check::Samples.or_ok(found, "nothing is left of the samples")
}

fn links(config: &Config) -> Vec<Finding> {
    if !config.has_shop() || config.hands_over() {
        return Vec::new();
    }
    let missing = |kind: &str| {
        let remedy = format!("add [[links]] with type = {kind:?} and its url");
        config
            .links
            .iter()
            .all(|link| link.kind != kind)
            .then(|| (format!("buyers are shown no {}", kind.replace('_', " ")), remedy))
    };
    let required = ["terms_of_service", "privacy_policy"].into_iter().filter_map(missing);
    let advised = missing("refund_policy").map(|(what, remedy)| Check::Links.warning(what, remedy));
    let found = required.map(|(what, remedy)| Check::Links.fault(what, remedy)).chain(advised).collect();
    Check::Links.or_ok(found, "buyers are shown the terms, the privacy policy and the refund policy")
}

fn payers(config: &Config) -> Finding {
    let listed =
        config.authorities.iter().filter(|each| !is_sandbox(config, &each.issuer.host(), &each.jwks_file));
    let authorities = listed.count() + config.environment.mandate_issuers.len();
    let buyers =
        config.buyers.iter().filter(|each| !is_sandbox(config, &each.domain, &each.jwks_file)).count();
    let has_callers = config.has_shop() || buyers > 0 || !config.policy.require_envelope;
    let platforms = config.platforms.iter().filter(|each| {
        (each.signs_mandates
            || each.cap_without_ap2(config.merchant.currency).is_some_and(|cap| cap.minor() > 0))
            && !is_sandbox(config, each.profile_url.host_str().unwrap_or_default(), &None)
    });
    let platforms = platforms.count();
    let payers = [
        (config.checkout.pay_page, "any person, on the pay page".to_owned()),
        (config.hands_over(), "any person, at the shop's own checkout".to_owned()),
        (authorities > 0 && has_callers, format!("agents with mandates from {authorities} authority(ies)")),
        (platforms > 0 && config.has_shop() && !config.hands_over(), format!("{platforms} platform(s)")),
        (config.guests.accepted && config.sells_flights(), "guests".to_owned()),
    ];
    let payers: Vec<_> = payers.into_iter().filter_map(|(can, who)| can.then_some(who)).collect();
    match (payers.is_empty(), config.has_shop()) {
        (false, _) => Check::Payers.ok(format!("these can pay: {}", payers.join("; "))),
        (true, true) => Check::Payers.fault(
            "no real buyer can pay",
            "set checkout.pay_page = true, or list [[authorities]], or [[platforms]] with max_amount_without_ap2",
        ),
        (true, false) => Check::Payers.warning(
            "only the holder of an operator token can pay",
            "list [[authorities]] and [[buyers]], unless that is what you mean",
        ),
    }
}

/// Returns the demo settings that rule out real payments, such as invented fares or trusted sandbox keys, as (problem,
/// how to fix it) pairs.
fn obstacles(config: &Config) -> impl Iterator<Item = (&'static str, &'static str)> {
    let sandboxed = config
        .authorities
        .iter()
        .any(|authority| is_sandbox(config, &authority.issuer.host(), &authority.jwks_file))
        || config.buyers.iter().any(|buyer| is_sandbox(config, &buyer.domain, &buyer.jwks_file))
        || config
            .platforms
            .iter()
            .any(|platform| is_sandbox(config, platform.profile_url.host_str().unwrap_or_default(), &None));
    let source = config.fares.source;
    let flights = config.sells_flights();
    let faults = [
        (
            source == FareSource::Fixture,
            "fixture fares are invented",
            "set fares.source to \"serpapi\" or \"none\"",
        ),
        (
            source == FareSource::Serpapi && config.fares.fixture_fallback,
            "the fallback's fares are invented",
            "set fares.fixture_fallback = false",
        ),
        (
            flights && config.merchant.order_webhook.is_none(),
            "nothing would book the flights",
            "set merchant.order_webhook",
        ),
        (
            sandboxed,
            "sandbox keys are trusted",
            "remove their [[authorities]], [[buyers]] and [[platforms]] tables",
        ),
    ];
    faults.into_iter().filter_map(|(applies, fault, remedy)| applies.then_some((fault, remedy)))
}

/// Whether a configured issuer, buyer or agent platform is a demo identity from the sandbox: its host ends in
/// `.sandbox.test`, or the sandbox's private key `revoked.pem` is beside its key set file.
fn is_sandbox(config: &Config, host: &str, key_set: &Option<PathBuf>) -> bool {
    host.ends_with(".sandbox.test")
        || key_set.as_ref().is_some_and(|file| config.path(file).with_file_name("revoked.pem").exists())
}
