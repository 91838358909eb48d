//! What must hold before a seller takes real money.

use std::path::PathBuf;

use anyhow::bail;

use crate::config::{Config, FareSource};

pub(super) fn check_fit_for_real_money(config: &Config) -> anyhow::Result<()> {
    // A sandbox is known by its names, or by its private key lying beside the key set.
    let is_sandbox = |name: &str, file: &Option<PathBuf>| {
        name.ends_with(".sandbox.test")
            || file.as_ref().is_some_and(|file| config.path(file).with_file_name("revoked.pem").exists())
    };
    let sandboxed =
        config.authorities.iter().any(|authority| is_sandbox(&authority.issuer.host(), &authority.jwks_file))
            || config.buyers.iter().any(|buyer| is_sandbox(&buyer.domain, &buyer.jwks_file))
            || config
                .platforms
                .iter()
                .any(|platform| is_sandbox(platform.profile_url.host_str().unwrap_or_default(), &None));
    let (source, flights) = (config.fares.source, config.sells_flights());
    let faults = [
        (
            source == FareSource::Fixture,
            "fixture fares are invented; set fares.source to \"serpapi\" or \"none\"",
        ),
        (
            source == FareSource::Serpapi && config.fares.fixture_fallback,
            "the fallback's fares are invented; set fares.fixture_fallback = false",
        ),
        (
            flights && config.merchant.order_webhook.is_none(),
            "nothing would book the flights; set merchant.order_webhook",
        ),
        (
            sandboxed,
            "sandbox keys are trusted; remove their [[authorities]], [[buyers]] and [[platforms]] tables",
        ),
    ];
    let found: Vec<_> = faults.into_iter().filter_map(|(applies, fault)| applies.then_some(fault)).collect();
    if !found.is_empty() {
        bail!("STRIPE_SECRET_KEY is a live key, but:\n- {}", found.join("\n- "));
    }
    Ok(())
}
