//! What must hold before a seller serves, and before it takes real money.

use std::path::PathBuf;

use anyhow::{Context as _, ensure};

use crate::config::{Config, FareSource};
use crate::model::RailMode;

pub(super) fn check_fit_to_serve(config: &Config, rail: RailMode) -> anyhow::Result<()> {
    check_secrets(config, rail)?;
    if rail.is_live() { check_fit_for_real_money(config) } else { Ok(()) }
}

pub(super) fn check_secrets(config: &Config, rail: RailMode) -> anyhow::Result<()> {
    check_publishable_key(config, rail)?;
    for name in config.platforms.iter().filter_map(|platform| platform.webhook_secret_env.as_ref()) {
        let why = || format!("a platform's webhook_secret_env names {name}, so set that variable");
        config.environment.webhook_secrets.get(name).with_context(why)?;
    }
    Ok(())
}

/// It is published, so a secret key here would be a disaster. Other commands publish nothing, and know no mode.
fn check_publishable_key(config: &Config, rail: RailMode) -> anyhow::Result<()> {
    let prefix = if rail.is_live() { "pk_live_" } else { "pk_test_" };
    ensure!(
        config.rail.google_pay.as_ref().is_none_or(|google| google.publishable_key.starts_with(prefix)),
        "rail.google_pay.publishable_key must start with {prefix} on the rail {rail}"
    );
    Ok(())
}

fn check_fit_for_real_money(config: &Config) -> anyhow::Result<()> {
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
