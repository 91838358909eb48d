//! The `doctor` checks of external services: authorities, platforms, the mail server, the payment processor, the back
//! end and the witnesses.

use std::sync::Arc;

use super::outside::{Health, Visitor, WitnessHealth};
use crate::api::ucp::{Platforms, ProfileFault};
use crate::app::fitness::check_secrets;
use crate::app::{assembly, backend, startup};
use crate::config::Config;
use crate::http::Fetcher;
use crate::model::RailMode;
use crate::model::diagnosis::{Check, Finding};
use crate::rail;

/// Checks that the keys of each trusted mandate issuer, and the profile of each configured agent platform, can be
/// fetched as they would be for a sale.
pub(super) async fn parties(config: &Config) -> Vec<Finding> {
    let fetcher = Arc::new(Fetcher::new(config.public_url.is_loopback()));
    let loaded = assembly::trust(config, fetcher.clone())
        .and_then(|trust| Ok((trust, Platforms::load(config, fetcher)?)));
    let (trust, platforms) = match loaded {
        Ok(loaded) => loaded,
        Err(error) => return vec![Check::Settings.fault(error, "correct it, or the seller will not start")],
    };
    let mut found = Vec::new();
    // An authority that is trusted through root certificates needs no key set.
    let by_roots: Vec<_> =
        config.authorities.iter().filter(|each| each.roots_file.is_some()).map(|each| &each.issuer).collect();
    for authority in trust.authorities.iter().filter(|each| !by_roots.contains(&&each.issuer)) {
        if let Err(why) = authority.keys.find("", &trust.fetcher).await {
            let what = format!("the keys of the authority {} cannot be fetched: {why}", authority.issuer);
            found.push(Check::Payers.fault(what, "correct its jwks_url, or give a jwks_file"));
        }
    }
    for url in config.platforms.iter().map(|platform| &platform.profile_url) {
        let why = match platforms.profile(url, false).await {
            Err(ProfileFault::Forbidden(why) | ProfileFault::Unreachable(why)) => why.to_string(),
            Err(ProfileFault::Malformed(why)) => why.into(),
            Ok(_) | Err(ProfileFault::Busy) => continue,
        };
        found.push(Check::Payers.fault(
            format!("the profile {url} cannot be used: {why}"),
            "correct its profile_url, or give a profile_file",
        ));
    }
    found
}

pub(super) async fn mail(config: &Config) -> Option<Finding> {
    let greeted = async {
        let Some(mailer) = startup::mailer(config)? else { return Ok(None) };
        mailer.greet().await.map(|()| Some(mailer.sender_domain().to_owned()))
    };
    match greeted.await {
        Ok(Some(domain)) => Some(Check::Mail.ok(format!(
            "the mail server accepts the connection, and any login in SMTP_URL. No mail was sent. Gmail drops mail unless {domain} has SPF or DKIM for that server, which is not checked here"
        ))),
        Ok(None) => (config.has_shop() && (config.merchant.order_webhook.is_some() || config.backend.is_some()) && !config.backend_mails()).then(|| {
            Check::Mail.warning("buyers get no confirmation by email from here", "add [mail] and set SMTP_URL, unless your own system sends it")
        }),
        Err(error) => Some(Check::Mail.fault(error, "correct SMTP_URL")),
    }
}

pub(super) async fn rail(config: &Config) -> Vec<Finding> {
    let post = async |url: &str, (name, value): (&str, String), body: &'static str| {
        Visitor::send(Visitor::new(config)?.post(url).header(name, value).body(body), url).await.map(drop)
    };
    let mode = rail::doctor::configured_mode(config).filter(|mode| *mode != RailMode::Simulation);
    let secrets = mode.and_then(|mode| check_secrets(config, mode).err());
    let secrets =
        secrets.map(|error| Check::Settings.fault(error, "correct it, or the seller will not start"));
    secrets.into_iter().chain(rail::doctor::examine(config, post).await).collect()
}

pub(super) async fn backend(config: &Config, health: Option<&Health>) -> Option<Finding> {
    let out_of_step =
        health.and_then(|health| health.backend.as_ref()).map_or(0, |backend| backend.orders_out_of_step);
    Some(match backend::remote(config).transpose()? {
        Ok(remote) => remote.examine(out_of_step).await,
        Err(error) => Check::Backend.fault(error, "correct [backend] and its keys"),
    })
}

/// Reports the status of each witness (an outside server that cosigns the ledger) from the running seller's `/health`
/// reply. Failures are only warnings, because sales continue without witnesses.
pub(super) fn witnesses(config: &Config, health: Option<&Health>) -> Vec<Finding> {
    if config.witnesses.is_empty() {
        return vec![
            Check::Witnesses.ok("none is listed. They are optional, and let auditors see a rewritten ledger"),
        ];
    }
    let Some(health) = health.filter(|health| health.witnesses.len() == config.witnesses.len()) else {
        return vec![Check::Witnesses.warning("no running seller has asked them", "start it, or restart it")];
    };
    let judge = |WitnessHealth { name, behind, fault }: &WitnessHealth| match fault {
        Some(fault) => {
            Check::Witnesses.warning(format!("{name}: {fault}"), "check its url and key in [[witnesses]]")
        }
        None if *behind >= health.ledger_entries => Check::Witnesses
            .warning(format!("{name} has cosigned nothing yet"), "run this again in a few seconds"),
        None => Check::Witnesses.ok(format!("{name} cosigns, and is {behind} entries behind")),
    };
    health.witnesses.iter().map(judge).collect()
}
