//! Whether a seller is ready for buyers. Nothing here opens the store, so it is safe beside a running seller.

mod finding;
mod goods;
mod outside;
mod services;
mod settings;
mod stripe;

pub(crate) use finding::{Finding, Severity};
pub(crate) use stripe::rehearse;

use crate::config::Config;
use crate::merchant::Listings;

pub(crate) async fn examine(config: &Config) -> anyhow::Result<Vec<Finding>> {
    let (outside, goods, parties, stripe, mail) = tokio::join!(
        outside::visit(config),
        goods::examine(config),
        services::parties(config),
        stripe::examine(config),
        services::mail(config)
    );
    let ((mut findings, health), (goods, catalog)) = (outside?, goods);
    findings.extend(goods);
    findings.extend(settings::examine(config, &catalog.listings));
    findings.extend(parties);
    findings.extend(stripe);
    findings.extend(mail);
    findings.extend(services::backend(config, health.as_ref()).await);
    findings.extend(services::witnesses(config, health.as_ref()));
    Ok(findings)
}

/// At a live start. They do not stop it, since an earlier release started with them.
pub(super) fn log_faults(config: &Config, listings: &Listings) {
    for Finding { message, remedy, severity, .. } in settings::examine(config, listings) {
        if severity == Severity::Fault {
            tracing::warn!(fault = message, remedy, "this seller takes real money; run `counterfoil doctor`");
        }
    }
}
