//! The configuration checks that must pass before a seller serves, and before it takes real money. `doctor` shows the
//! same findings.

mod consumer_law;
mod real_money;
mod settings;

use anyhow::{Context as _, ensure};

use crate::config::Config;
use crate::model::RailMode;
use crate::model::diagnosis::{Check, Finding, Severity};

/// Fails if the configuration is unsafe to serve with in this payment mode. The error lists every setting to change, so
/// that one edit can fix them all.
pub(super) fn check_fit_to_serve(config: &Config, rail: RailMode) -> anyhow::Result<()> {
    check_secrets(config, rail)?;
    let mut found = settings::examine(config);
    if rail.is_live() {
        found.extend(real_money::examine(config));
        found.extend(config.public_url.is_loopback().then(|| {
            Check::Url.fault("public_url is on loopback, or is not set", "set it to the shop's https:// URL")
        }));
    } else if config.has_shop()
        && !config.hands_over()
        && !config.public_url.is_loopback()
        && !config.rail.public_test_payments
    {
        found.push(Check::Stripe.fault(
            "anyone could buy at the public URL with a test payment",
            "set a live STRIPE_SECRET_KEY and rail.kind = \"stripe\". For a test shop, add public_test_payments = true under [rail]",
        ));
    }
    let faults = found.into_iter().filter(|finding| finding.severity == Severity::Fault);
    let lines: String =
        faults.map(|fault| format!("\n- {} {}", fault.message, fault.remedy.unwrap_or_default())).collect();
    let because = if rail.is_live() { "STRIPE_SECRET_KEY is a live key, and " } else { "" };
    ensure!(lines.is_empty(), "{because}these settings must change first:{lines}");
    Ok(())
}

/// Returns the findings of all configuration checks, including those that apply only with a live Stripe key.
pub(super) fn examine(config: &Config) -> Vec<Finding> {
    let checks = [settings::examine, real_money::examine, consumer_law::languages, consumer_law::examine];
    checks.into_iter().flat_map(|check| check(config)).collect()
}

pub(super) fn check_secrets(config: &Config, rail: RailMode) -> anyhow::Result<()> {
    check_publishable_key(config, rail)?;
    for name in config.platforms.iter().filter_map(|platform| platform.webhook_secret_env.as_ref()) {
        let why = || format!("a platform's webhook_secret_env names {name}, so set that variable");
        config.environment.webhook_secrets.get(name).with_context(why)?;
    }
    Ok(())
}

/// Checks that the Stripe key configured for Google Pay is a publishable key for this mode (live or test). The server
/// publishes the key, so it must never be a secret key.
fn check_publishable_key(config: &Config, rail: RailMode) -> anyhow::Result<()> {
    let prefix = if rail.is_live() { "pk_live_" } else { "pk_test_" };
    ensure!(
        config.rail.google_pay.as_ref().is_none_or(|google| google.publishable_key.starts_with(prefix)),
        "rail.google_pay.publishable_key must start with {prefix} on the rail {rail}"
    );
    Ok(())
}
