//! Forgetting a purchase's private data. The ledger and the spent mandates stay.

use std::num::NonZeroU16;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures_util::future::try_join_all;
use jiff::{SignedDuration, Timestamp};

use super::service::no_such_sale;
use crate::clock::Clock;
use crate::id::{QuoteId, SessionToken};
use crate::model::{AttemptRecord, Call, Event, Refusal, Status};
use crate::store::{self, Command, Store, Tx};

/// Why the data is still needed.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum StillNeeded {
    #[error("your own system has not taken this order's webhook yet; wait for that, or give --force")]
    Webhook,
    #[error(
        "a dispute is open, and this is its evidence; wait until `reconcile` finds it closed, or give --force"
    )]
    Dispute,
    #[error("its payment is unresolved; see `counterfoil payments list`")]
    Paying,
}

pub(crate) struct Erasure {
    pub(super) store: Arc<Store>,
    clock: Clock,
    retain_days: Option<NonZeroU16>,
    overdue: AtomicU64,
}

impl Erasure {
    pub fn new(store: Arc<Store>, clock: Clock, retain_days: Option<NonZeroU16>) -> Self {
        Self { store, clock, retain_days, overdue: 0.into() }
    }

    /// The sale or the checkout with this name, and whether it is a sale.
    pub async fn find(&self, name: &str) -> Result<(QuoteId, bool), Refusal> {
        let wanted = name.trim().to_owned();
        let found = self.store.read(move |db| {
            let quote = QuoteId::of_purchase(&wanted).or_else(|| SessionToken::quote_of(&wanted));
            Ok(match (db.sale(quote.as_ref().map_or(&wanted, QuoteId::as_str))?, quote) {
                (Some(sale), _) => Some((sale.attempt.quote_id, true)),
                (None, Some(quote)) => db.session(&quote)?.map(|_| (quote, false)),
                (None, None) => None,
            })
        });
        found.await?.ok_or_else(|| no_such_sale(name))
    }

    /// Returns whether there was anything left to erase.
    pub async fn erase(
        &self,
        quote: QuoteId,
        force: bool,
        call: Call,
    ) -> store::Result<Result<bool, StillNeeded>> {
        let erased = self.erase_one(quote, force, call).await?;
        self.store.scrub().await.map(|()| erased)
    }

    /// It leaves the scrubbing to its caller.
    pub(super) async fn erase_one(
        &self,
        quote: QuoteId,
        force: bool,
        call: Call,
    ) -> store::Result<Result<bool, StillNeeded>> {
        self.store.run(Erase { quote, force, call }).await
    }

    pub async fn erase_by_age(&self, now: Timestamp) -> store::Result<()> {
        let age = self.retain_days.map(|days| SignedDuration::from_hours(24 * i64::from(days.get())));
        let Some(Ok(cutoff)) = age.map(|age| now.checked_sub(age)) else { return Ok(()) };
        let (mut after, mut overdue) = (String::new(), 0);
        loop {
            let old = self.store.read(move |db| db.with_evidence_before(cutoff, &after)).await?;
            let Some((last, _)) = old.last() else { break };
            after = last.to_string();
            let erase =
                |(_, quote)| self.erase_one(quote, false, Call::internal(&self.clock, "erase", "upkeep"));
            let outcomes = try_join_all(old.into_iter().map(erase)).await?;
            overdue += outcomes.iter().filter(|outcome| outcome.is_err()).count() as u64;
            if outcomes.contains(&Ok(true)) {
                self.store.scrub().await?;
            }
        }
        self.overdue.store(overdue, Relaxed);
        Ok(())
    }

    /// How many are past their time and still needed. `None` if evidence is kept for good.
    pub fn overdue(&self) -> Option<u64> {
        self.retain_days.map(|_| self.overdue.load(Relaxed))
    }
}

struct Erase {
    quote: QuoteId,
    force: bool,
    call: Call,
}

impl Command for Erase {
    type Output = Result<bool, StillNeeded>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let Self { quote, force, call } = self;
        let attempts = tx.attempts_on(quote)?;
        if attempts.iter().any(|found| matches!(found.status, Status::Reserved(_))) {
            return Ok(Err(StillNeeded::Paying));
        }
        let sold = attempts.into_iter().find_map(AttemptRecord::into_sale).map(|sale| sale.attempt);
        let reversals = sold.as_ref().map_or(Ok(Vec::new()), |sold| tx.reversals(&sold.id))?;
        let is_disputed = reversals.iter().any(|(_, found)| found.is_open_dispute());
        if !force && tx.merchant_awaits(quote)? {
            return Ok(Err(StillNeeded::Webhook));
        } else if !force && is_disputed {
            return Ok(Err(StillNeeded::Dispute));
        }
        tx.drop_messages(quote)?;
        tx.forget_drafts(quote)?;
        let session = tx.session(quote)?;
        let call = match (&sold, &session) {
            (Some(sold), _) if tx.evidence(sold)?.is_some() => call.within(&sold.details.call.correlation_id),
            (None, Some(session)) if !session.is_forgotten() => call.within(&session.correlation_id),
            _ => return Ok(Ok(false)),
        };
        sold.iter().try_for_each(|sold| tx.drop_evidence(&sold.id))?;
        if let Some(mut session) = session {
            session.forget_buyer();
            tx.save_session(&session)?;
        }
        if sold.is_some() {
            let order = tx.order_of(quote)?;
            tx.index_order(&order)?;
        }
        tx.append(&call, &Event::Erased { quote, is_sold: sold.is_some() }).map(|_| Ok(true))
    }
}
