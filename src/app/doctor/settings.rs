//! What the configuration shows by itself: leftovers from the samples, legal links, and who can pay.

use super::finding::{Check, Finding};
use crate::app::fitness::{is_sandbox, obstacles};
use crate::config::{Config, Discount};
use crate::merchant::Listings;

const SAMPLE_NAMES: [&str; 2] = ["My Shop", "Demo Travel Seller"];
const SAMPLE_PRODUCTS: &str = include_str!("../../../config/products.csv");

pub(super) fn examine(config: &Config, listings: &Listings) -> Vec<Finding> {
    let mut findings = samples(config, listings);
    findings.extend(links(config));
    findings.push(payers(config));
    findings
}

fn samples(config: &Config, listings: &Listings) -> Vec<Finding> {
    let mut found: Vec<_> =
        obstacles(config).map(|(fault, remedy)| Check::Samples.fault(fault, remedy)).collect();
    let name = config.merchant.name.as_str();
    if SAMPLE_NAMES.contains(&name) {
        found.push(Check::Samples.fault(format!("buyers would pay {name:?}"), "set merchant.name"));
    }
    let is_left = |row: &str| {
        let (id, rest) = row.split_once(',')?;
        listings.get(id).filter(|listing| rest.starts_with(&format!("{},", listing.variant.title())))?;
        Some(id.to_owned())
    };
    let left: Vec<_> = SAMPLE_PRODUCTS.lines().skip(1).filter_map(is_left).collect();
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
    for (setting, host) in links.chain(sender).chain(webhook) {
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
    if !config.has_shop() {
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
        (each.signs_mandates || each.max_amount_without_ap2.is_some_and(|cap| cap > 0))
            && !is_sandbox(config, each.profile_url.host_str().unwrap_or_default(), &None)
    });
    let platforms = platforms.count();
    let payers = [
        (config.checkout.pay_page, "any person, on the pay page".to_owned()),
        (authorities > 0 && has_callers, format!("agents with mandates from {authorities} authority(ies)")),
        (platforms > 0 && config.has_shop(), format!("{platforms} platform(s)")),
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
