//! Erasing a purchase's personal data. Its ledger entries and the record of spent mandates are kept.

use std::num::NonZeroU16;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use futures_util::future::try_join_all;
use jiff::{SignedDuration, Timestamp};

use super::service::no_such_sale;
use crate::model::id::{QuoteId, SessionToken};
use crate::model::{AttemptRecord, Call, Event, OrderState, Refusal, Session, Status};
use crate::store::{self, Command, Store, Tx};
use crate::util::clock::Clock;

/// The reason why a purchase's personal data cannot be erased yet.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum StillNeeded {
    #[error("your own system has not taken this order's webhook yet")]
    Webhook,
    #[error("a dispute is open, and this is its evidence")]
    Dispute,
    #[error("it is paid for and still to be shipped or delivered; finish or refund it first")]
    Unshipped,
    #[error("its buyer is still owed a refund")]
    RefundDue,
    #[error("it is not yet known whether it was paid")]
    Paying,
}

pub(crate) struct Erasure {
    pub(super) store: Arc<Store>,
    clock: Clock,
    retain_days: Option<NonZeroU16>,
    overdue: AtomicU64,
    /// Whether the database's write-ahead log may still contain erased personal data. It starts true, in case the last
    /// process crashed.
    needs_scrub: AtomicBool,
}

impl Erasure {
    pub fn new(store: Arc<Store>, clock: Clock, retain_days: Option<NonZeroU16>) -> Self {
        Self { store, clock, retain_days, overdue: 0.into(), needs_scrub: true.into() }
    }

    /// Looks up a sale or an unsold checkout by any of its ids. Returns (the quote id that the store keys it by,
    /// whether it was sold).
    pub async fn find(&self, name: &str) -> Result<(QuoteId, bool), Refusal> {
        let wanted = name.trim().to_owned();
        let found = self.store.read(move |db| {
            let quote = QuoteId::of_purchase(&wanted).or_else(|| SessionToken::quote_of(&wanted));
            Ok(match (db.sale_for_staff(quote.as_ref().map_or(&wanted, QuoteId::as_str))?, quote) {
                (Some(sale), _) => Some((sale.attempt.quote_id, true)),
                (None, Some(quote)) => db.session(&quote)?.map(|_| (quote, false)),
                (None, None) => None,
            })
        });
        found.await?.ok_or_else(|| no_such_sale(name))
    }

    /// Erases a purchase's personal data and scrubs the write-ahead log. Returns whether there was anything left to
    /// erase, or why the data is still needed.
    pub async fn erase(
        &self,
        quote: QuoteId,
        force: bool,
        call: Call,
    ) -> store::Result<Result<bool, StillNeeded>> {
        let erased = self.erase_one(quote, force, call).await?;
        self.store.scrub().await.map(|()| erased)
    }

    /// Erases a purchase's personal data, and returns whether there was any. The caller must scrub the write-ahead log
    /// afterwards.
    pub async fn erase_one(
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
        let mut after = String::new();
        let mut overdue = 0;
        loop {
            let old = self.store.read(move |db| db.with_evidence_before(cutoff, &after)).await?;
            let Some((last, _)) = old.last() else { break };
            after = last.to_string();
            let erase =
                |(_, quote)| self.erase_one(quote, false, Call::internal(&self.clock, "erase", "upkeep"));
            let outcomes = try_join_all(old.into_iter().map(erase)).await?;
            overdue += outcomes.iter().filter(|outcome| outcome.is_err()).count() as u64;
            self.needs_scrub.fetch_or(outcomes.contains(&Ok(true)), Relaxed);
        }
        self.overdue.store(overdue, Relaxed);
        // A reader can make the scrub fail. The next run then tries again, even if it erases nothing.
        if self.needs_scrub.load(Relaxed) {
            self.store.scrub().await?;
            self.needs_scrub.store(false, Relaxed);
        }
        Ok(())
    }

    /// Returns how many purchases keep their personal data past the retention period because it is still needed, for
    /// example for an open dispute. Returns `None` if no retention period is set.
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
        if !force && let Some(needed) = still_needed(tx, quote, sold.is_some())? {
            return Ok(Err(needed));
        }
        tx.drop_messages(quote)?;
        tx.forget_drafts(quote)?;
        let session = tx.session(quote)?;
        // Staff can correct a parcel's tracking after an erasure.
        let has_tracking = session.as_ref().is_some_and(Session::has_tracking);
        let call = match (&sold, &session) {
            (Some(sold), _) if has_tracking || tx.evidence(sold)?.is_some() => {
                call.within(&sold.details.call.correlation_id)
            }
            (None, Some(session)) if !session.is_forgotten() => call.within(&session.correlation_id),
            _ => return Ok(Ok(false)),
        };
        sold.iter().try_for_each(|sold| tx.drop_evidence(&sold.id))?;
        if let Some(mut session) = session {
            let used = session.priced.codes().filter_map(|code| session.cart.customer_code(code));
            used.filter(|_| sold.is_some()).try_for_each(|counter| tx.forget_code_uses(&counter))?;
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

fn still_needed(tx: &mut Tx, quote: &QuoteId, is_sold: bool) -> store::Result<Option<StillNeeded>> {
    if tx.merchant_awaits(quote)? {
        return Ok(Some(StillNeeded::Webhook));
    }
    let Some(order) = is_sold.then(|| tx.order_of(quote)).transpose()? else { return Ok(None) };
    // An order that is already erased has nothing that staff could still need.
    let has = |is_needed: fn(&Session) -> bool| order.session.as_ref().is_some_and(is_needed);
    let has_recipient = has(|session| {
        session.cart.destination.is_some() || (session.priced.is_collected() && !session.is_forgotten())
    });
    Ok(match order.state() {
        _ if order.open_dispute().is_some() => Some(StillNeeded::Dispute),
        OrderState::RefundDue | OrderState::Withdrawn => Some(StillNeeded::RefundDue),
        _ if !order.unanswered.is_empty() => Some(StillNeeded::RefundDue),
        OrderState::ToShip if has_recipient => Some(StillNeeded::Unshipped),
        OrderState::ToDeliver if has(|session| session.cart.has_email()) => Some(StillNeeded::Unshipped),
        _ => None,
    })
}
