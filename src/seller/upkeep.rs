//! Work that no caller asks for, and how it is going.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Refusal, Seller, sourcing};
use crate::jose::json::without_nulls;

const SECOND: Duration = Duration::from_secs(1);

impl Seller {
    /// Runs for as long as the seller serves. No task waits for another.
    pub async fn keep_up(self: Arc<Self>) {
        tokio::join!(
            every(SECOND, "refresh the instance key", || self.refresh_instance()),
            every(SECOND, "read the restore mark", || self.refresh_restore_mark()),
            every(SECOND, "note the ledger's head", || self.high_water.save(&self.store)),
            every(SECOND, "recover payments", || self.recover()),
            every(SECOND / 2, "deliver webhooks", || self.deliver_webhooks()),
            every(SECOND / 2, "reload the catalog, so the old one is still served", || self.reload_catalog()),
            every(60 * SECOND, "erase old evidence", || self.erase_by_age()),
            every(60 * SECOND, "purge what has expired", || self.purge()),
            every(60 * SECOND, "record shed requests", || self.record_shed()),
            every(SECOND, "forget idle clients", async || {
                self.admission.forget_idle_clients();
                Ok::<_, std::convert::Infallible>(())
            }),
        );
    }

    pub async fn health(self: &Arc<Self>) -> Result<Value, Refusal> {
        self.store.check_writable().await?;
        let seller = self.clone();
        let report = self.store.read(move |db| {
            let (unresolved, oldest) = db.unresolved(seller.clock.now())?;
            let (catalog, is_rail_refusing) = (seller.shelf.catalog(), seller.is_rail_refusing.load(Relaxed));
            let is_cut = catalog.held_back.is_some();
            Ok(json!({
                "rail_refusing": is_rail_refusing.then_some(true),
                "overdue_erasures": seller.config.evidence.retain_days.map(|_| seller.overdue_erasures.load(Relaxed)),
                "status": if unresolved == 0 && !(seller.shelf.is_stale() || is_cut || is_rail_refusing) { "ok" } else { "degraded" },
                "version": env!("CARGO_PKG_VERSION"),
                "merchant_id": seller.config.merchant.id,
                "rail": seller.rail.mode(),
                "require_envelope": seller.config.policy.require_envelope,
                "ledger_entries": db.last_seq()?,
                "unresolved_payments": unresolved,
                "oldest_unresolved_at": oldest,
                "undelivered_webhooks": db.undelivered_webhooks()?,
                "catalog": seller.config.has_shop().then(|| without_nulls(json!({"products": catalog.products.len(), "stale": seller.shelf.is_stale(), "last_row_held_back": is_cut.then_some(true)}))),
                "search_budget": sourcing::budget_report(&seller, db)?,
            }))
        });
        Ok(without_nulls(report.await?))
    }
}

async fn every<E: std::fmt::Display, F: Future<Output = Result<(), E>>>(
    pause: Duration,
    task: &str,
    run: impl Fn() -> F,
) {
    // An outage is logged when it starts or changes, and not at every try.
    let mut logged = None;
    loop {
        let failure = run().await.err().map(|error| format!("{error:#}"));
        if let Some(error) = failure.as_ref().filter(|_| failure != logged) {
            tracing::error!(error, "cannot {task}");
        }
        logged = failure;
        tokio::time::sleep(pause).await;
    }
}
