//! Forgetting a purchase's private data. The ledger and the spent mandates stay.

use std::sync::Arc;

use jiff::SignedDuration;
use serde_json::json;

use super::purchase::Purchase;
use super::shop::Session;
use super::{Seller, Trail};
use crate::ledger::EntryType;
use crate::store::{self, Tx};

impl Seller {
    /// Returns whether there was anything left to erase.
    pub async fn erase(self: &Arc<Self>, purchase: Purchase) -> store::Result<bool> {
        let seller = self.clone();
        let erased = self.store.write(move |tx| seller.forget(tx, &purchase, "cli")).await?;
        self.store.scrub().await.map(|()| erased)
    }

    pub(super) async fn erase_by_age(self: &Arc<Self>) -> store::Result<()> {
        let Some(days) = self.config.evidence.retain_days else { return Ok(()) };
        let age = SignedDuration::from_hours(24 * i64::from(days.get()));
        let Ok(cutoff) = self.clock.now().checked_sub(age) else { return Ok(()) };
        loop {
            let old: Vec<Purchase> = self.store.read(move |db| db.with_evidence_before(cutoff)).await?;
            if old.is_empty() {
                return Ok(());
            }
            let seller = self.clone();
            let forget = move |tx: &mut Tx| {
                old.iter().try_for_each(|purchase| seller.forget(tx, purchase, "upkeep").map(drop))
            };
            self.store.write(forget).await?;
            self.store.scrub().await?;
        }
    }

    fn forget(&self, tx: &mut Tx, purchase: &Purchase, door: &str) -> store::Result<bool> {
        tx.drop_messages(&purchase.quote_id)?;
        if tx.evidence(&purchase.id)?.is_none() {
            return Ok(false);
        }
        tx.drop_evidence(&purchase.id)?;
        if let Some(mut session) = tx.session::<Session>(&purchase.quote_id)? {
            session.forget_buyer();
            session.save(tx)?;
        }
        let facts = json!({"quote_id": purchase.quote_id, "order_id": purchase.quote_id.order()});
        let facts = Trail::internal("erase", door).facts(facts);
        tx.append(&self.instance(), EntryType::EvidenceErased, &purchase.terms.trail.correlation_id, facts)
            .map(|_| true)
    }
}
