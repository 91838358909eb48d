//! After a restore. The store has forgotten later purchases, so nothing older can be shown to be unspent.

use std::sync::PoisonError;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::mandate::Mandate;
use super::{Code, Refusal, Seller, Trail};
use crate::id::QuoteId;
use crate::jose::CLOCK_SKEW_SECONDS;
use crate::ledger::EntryType;
use crate::store::{self, Store};

pub(super) async fn mark(store: &Store) -> anyhow::Result<Option<Timestamp>> {
    Ok(store.setting(store::RESTORED_AT).await?.map(|at| at.parse()).transpose()?)
}

/// A forgotten mandate may have come from an issuer whose clock was ahead.
pub(crate) fn first_trusted_iat(restored_at: Timestamp) -> Timestamp {
    restored_at.saturating_add(SignedDuration::from_secs(CLOCK_SKEW_SECONDS)).unwrap_or(Timestamp::MAX)
}

impl Seller {
    pub(super) fn restored_at(&self) -> Option<Timestamp> {
        *self.restored_at.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes up a mark that was made while serving.
    pub(super) async fn refresh_restore_mark(&self) -> anyhow::Result<()> {
        let found = mark(&self.store).await?;
        *self.restored_at.write().unwrap_or_else(PoisonError::into_inner) = found;
        Ok(())
    }

    /// Marks the store, and puts the restore in the ledger. Gives the number of entries before that one.
    pub async fn record_restore(&self, at: Timestamp) -> anyhow::Result<u64> {
        let (trail, instance) = (Trail::internal("restore", "cli"), self.instance());
        let written = self.store.write(move |tx| {
            let kept = tx.last_seq()?;
            tx.set(store::RESTORED_AT, &at.to_string())?;
            let facts = trail.facts(json!({"restored_at": at}));
            tx.append(&instance, EntryType::StoreRestored, &trail.correlation_id, facts).map(|_| kept)
        });
        let kept = written.await?;
        Ok(self.high_water.remove().map(|()| kept)?)
    }

    pub(super) fn check_quote_is_since_restore(&self, quote: &QuoteId) -> Result<(), Refusal> {
        match self.restored_at() {
            Some(at) if quote.issued_at() < Some(at) => Err(Code::QuoteUnavailable
                .because(format!("The seller was restored from a backup at {at}, and the offer is older."))),
            _ => Ok(()),
        }
    }

    pub(super) fn check_mandate_is_since_restore(&self, mandate: &dyn Mandate) -> Result<(), Refusal> {
        match self.restored_at().map(first_trusted_iat) {
            Some(at) if mandate.may_predate(at.as_second()) => Err(Code::MandateExpired
                .because(format!("The seller was restored from a backup, and takes only what has an iat from {at} on."))
                .remedied("Get a new mandate or token. If an earlier call may have paid, ask the merchant before buying again.")),
            _ => Ok(()),
        }
    }
}
