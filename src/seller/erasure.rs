//! Forgetting a purchase's private data. The ledger and the spent mandates stay.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use jiff::SignedDuration;
use serde_json::json;

use super::purchase::Purchase;
use super::shop::Session;
use super::{Seller, Trail};
use crate::id::{QuoteId, SessionToken};
use crate::ledger::EntryType;
use crate::rail::{ReversalKind, ReversalState};
use crate::store::{self, State, Tx};

/// Why the data is still needed.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Hold {
    #[error("your own system has not taken this order's webhook yet; wait for that, or give --force")]
    Webhook,
    #[error(
        "a dispute is open, and this is its evidence; wait until `reconcile` finds it closed, or give --force"
    )]
    Dispute,
    #[error("its payment is unresolved; see `counterfoil payments list`")]
    Paying,
}

impl Seller {
    /// The sale or the checkout with this name, and whether it is a sale.
    pub async fn erasable(&self, name: &str) -> anyhow::Result<(QuoteId, bool)> {
        let quote = QuoteId::of_purchase(name.trim()).or_else(|| SessionToken::quote_of(name.trim()));
        let sale = self.purchase(quote.as_ref().map_or(name, QuoteId::as_str)).await;
        let session =
            self.store.read(move |db| quote.map_or(Ok(None), |quote| db.session::<Session>(&quote))).await?;
        match (sale, session) {
            (Err(_), Some(session)) => Ok((session.quote_id, false)),
            (sale, _) => Ok((sale?.quote_id, true)),
        }
    }

    /// Returns whether there was anything left to erase.
    pub async fn erase(self: &Arc<Self>, quote: QuoteId, force: bool) -> store::Result<Result<bool, Hold>> {
        let seller = self.clone();
        let erased = self.store.write(move |tx| seller.forget(tx, &quote, force, "cli")).await?;
        self.store.scrub().await.map(|()| erased)
    }

    pub(super) async fn erase_by_age(self: &Arc<Self>) -> store::Result<()> {
        let Some(days) = self.config.evidence.retain_days else { return Ok(()) };
        let age = SignedDuration::from_hours(24 * i64::from(days.get()));
        let Ok(cutoff) = self.clock.now().checked_sub(age) else { return Ok(()) };
        let (mut after, mut overdue) = (String::new(), 0);
        loop {
            let old: Vec<Purchase> =
                self.store.read(move |db| db.with_evidence_before(cutoff, &after)).await?;
            let Some(last) = old.last() else { break };
            after = last.id.to_string();
            let seller = self.clone();
            let forget = move |tx: &mut Tx| {
                old.iter().map(|purchase| seller.forget(tx, &purchase.quote_id, false, "upkeep")).collect()
            };
            let outcomes: Vec<_> = self.store.write(forget).await?;
            overdue += outcomes.iter().filter(|outcome| outcome.is_err()).count() as u64;
            if outcomes.contains(&Ok(true)) {
                self.store.scrub().await?;
            }
        }
        self.overdue_erasures.store(overdue, Relaxed);
        Ok(())
    }

    fn forget(
        &self,
        tx: &mut Tx,
        quote: &QuoteId,
        force: bool,
        door: &str,
    ) -> store::Result<Result<bool, Hold>> {
        let attempts: Vec<Purchase> = tx.attempts_on(quote)?;
        let sale = attempts.iter().find(|attempt| attempt.state == State::Paid);
        let reversals = sale.map_or(Ok(Vec::new()), |sale| tx.reversals(&sale.id))?;
        let is_disputed = reversals
            .iter()
            .any(|(_, found)| found.kind != ReversalKind::Refund && found.state == ReversalState::Pending);
        if attempts.iter().any(|attempt| attempt.state == State::Reserved) {
            return Ok(Err(Hold::Paying));
        } else if !force && tx.merchant_awaits(quote)? {
            return Ok(Err(Hold::Webhook));
        } else if !force && is_disputed {
            return Ok(Err(Hold::Dispute));
        }
        tx.drop_messages(quote)?;
        let session = tx.session::<Session>(quote)?;
        let correlation_id = match (sale, &session) {
            (Some(sale), _) if tx.evidence(&sale.id)?.is_some() => sale.terms.trail.correlation_id.clone(),
            (None, Some(session)) if !session.is_forgotten() => session.correlation_id.clone(),
            _ => return Ok(Ok(false)),
        };
        sale.iter().try_for_each(|sale| tx.drop_evidence(&sale.id))?;
        if let Some(mut session) = session {
            session.forget_buyer();
            session.save(tx)?;
        }
        let facts = Trail::internal("erase", door)
            .facts(json!({"quote_id": quote, "order_id": sale.map(|_| quote.order())}));
        tx.append(&self.instance(), EntryType::EvidenceErased, &correlation_id, facts).map(|_| Ok(true))
    }
}
