//! What must hold before a seller takes real money.

use std::path::PathBuf;

use anyhow::ensure;

use crate::config::{Config, FareSource};

pub(super) fn check_fit_for_real_money(config: &Config) -> anyhow::Result<()> {
    let found: Vec<_> = obstacles(config).map(|(fault, remedy)| format!("{fault}; {remedy}")).collect();
    ensure!(found.is_empty(), "STRIPE_SECRET_KEY is a live key, but:\n- {}", found.join("\n- "));
    Ok(())
}

/// Each with its remedy.
pub(super) fn obstacles(config: &Config) -> impl Iterator<Item = (&'static str, &'static str)> {
    let sandboxed = config
        .authorities
        .iter()
        .any(|authority| is_sandbox(config, &authority.issuer.host(), &authority.jwks_file))
        || config.buyers.iter().any(|buyer| is_sandbox(config, &buyer.domain, &buyer.jwks_file))
        || config
            .platforms
            .iter()
            .any(|platform| is_sandbox(config, platform.profile_url.host_str().unwrap_or_default(), &None));
    let (source, flights) = (config.fares.source, config.sells_flights());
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

/// A sandbox is known by its names, or by its private key lying beside the key set.
pub(super) fn is_sandbox(config: &Config, host: &str, key_set: &Option<PathBuf>) -> bool {
    host.ends_with(".sandbox.test")
        || key_set.as_ref().is_some_and(|file| config.path(file).with_file_name("revoked.pem").exists())
}
