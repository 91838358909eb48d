//! Whether a seller is ready for buyers. Nothing here opens the store, so it is safe beside a running seller.

mod goods;
mod outside;
mod services;
mod stripe;

pub(crate) use super::finding::{Finding, Severity};
pub(crate) use stripe::rehearse;

use crate::config::Config;

pub(crate) async fn examine(config: &Config) -> anyhow::Result<Vec<Finding>> {
    let (outside, goods, parties, stripe, mail) = tokio::join!(
        outside::visit(config),
        goods::examine(config),
        services::parties(config),
        stripe::examine(config),
        services::mail(config)
    );
    let (mut findings, health) = outside?;
    findings.extend(goods);
    findings.extend(super::fitness::examine(config));
    findings.extend(parties);
    findings.extend(stripe);
    findings.extend(mail);
    findings.extend(services::backend(config, health.as_ref()).await);
    findings.extend(services::witnesses(config, health.as_ref()));
    Ok(findings)
}
