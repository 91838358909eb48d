//! The `doctor` command, which checks whether a seller is ready for buyers. It never opens the store, so it is safe to
//! run beside a running seller.

mod goods;
mod outside;
mod services;

pub(crate) use crate::model::diagnosis::{Finding, Severity};

use crate::config::Config;

pub(crate) async fn examine(config: &Config) -> anyhow::Result<Vec<Finding>> {
    let (outside, goods, parties, rail, mail) = tokio::join!(
        outside::visit(config),
        goods::examine(config),
        services::parties(config),
        services::rail(config),
        services::mail(config)
    );
    let (mut findings, health) = outside?;
    findings.extend(goods);
    findings.extend(super::fitness::examine(config));
    findings.extend(parties);
    findings.extend(rail);
    findings.extend(mail);
    findings.extend(services::backend(config, health.as_ref()).await);
    findings.extend(services::witnesses(config, health.as_ref()));
    Ok(findings)
}

/// Makes a Stripe test payment in each supported way of paying, and returns the findings. `show` receives the URL of a
/// payment page, on which a person has `time_limit` to pay.
pub(crate) async fn rehearse(
    config: &Config,
    time_limit: std::time::Duration,
    show: impl Fn(&url::Url),
) -> anyhow::Result<Vec<Finding>> {
    let seller = super::assembly::seller(config, &*super::assembly::documents(config)?);
    crate::rail::doctor::rehearse(config, seller, time_limit, show).await
}
