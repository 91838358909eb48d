//! Finding out what became of a payment, without ever making it twice.

use std::sync::Arc;

use counterfoil_verify::money::Money;
use futures_util::StreamExt as _;
use jiff::{SignedDuration, Timestamp};
use tokio_util::task::TaskTracker;

use super::Payments;
use super::account::check_same_account;
use super::lease::Leaseholder;
use super::record_outcome::RailAnswer;
use super::scan::PAGES_A_TURN;
use crate::model::id::{AttemptId, PaymentId};
use crate::model::{
    Adjustment, Attempt, AttemptRecord, Call, Lease, PayResult, Payment, PaymentSearch, Pending, Refusal,
    Status,
};
use crate::rail::{IDEMPOTENCY_KEY_LIFE, Outcome, RailEvent, Search};
use crate::store::{self, Command, Tx};

/// How long a request may be sent again: an hour less than its idempotency key lives, as a margin for clocks and queues.
const RESEND_WINDOW: SignedDuration = IDEMPOTENCY_KEY_LIFE.saturating_sub(SignedDuration::from_hours(1));
/// How far the rail's clock may be from ours.
const CLOCK_MARGIN: SignedDuration = SignedDuration::from_hours(1);
const AT_ONCE: usize = 8;

/// Takes an attempt's lease. It gives the attempt as it stood, or `None` if someone else is at work on it.
struct Claim {
    id: AttemptId,
    holder: Leaseholder,
    /// A buyer's repeat does not wait for the job's pause to end.
    is_asked: bool,
}

impl Command for Claim {
    type Output = Option<AttemptRecord>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let record = tx.attempt(&self.id)?;
        if let Status::Reserved(pending) = &record.status {
            // A lease in our own name is left from before a restart, since this process is not sending it.
            let Lease { holder, until } = &pending.lease;
            let ours = self.holder.lease(tx.now);
            if *until > tx.now && *holder != ours.holder && !(holder.is_none() && self.is_asked) {
                return Ok(None);
            }
            tx.lease_attempt(&self.id, &ours)?;
        }
        Ok(Some(record))
    }
}

struct NotePaymentId(AttemptId, PaymentId);

impl Command for NotePaymentId {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> store::Result<()> {
        tx.note_payment_id(&self.0, &self.1)
    }
}

impl Payments {
    pub async fn expand_event(&self, path: &str) -> Result<Option<RailEvent>, String> {
        self.rail.expand(path).await
    }

    /// The rail's event names the payment of an attempt whose reply was lost, which saves searching for it.
    pub async fn follow_event(&self, id: AttemptId, payment: PaymentId) -> store::Result<()> {
        let wanted = id.clone();
        let Some(AttemptRecord { attempt, status: Status::Reserved(pending) }) =
            self.store.look_up(move |db| db.find_attempt(&wanted)).await?
        else {
            return Ok(());
        };
        self.store.run(NotePaymentId(id.clone(), payment)).await?;
        // Until it has a reason, its first sending is still under way.
        if pending.why.is_some() {
            drop(self.resume(id, Some(attempt.details.call.recovered())).await);
        }
        Ok(())
    }

    /// Resumes the attempts that are due. Each is one of `tasks`, so that stopping the job cuts no settlement short.
    pub async fn recover(self: &Arc<Self>, now: Timestamp, tasks: &TaskTracker) -> store::Result<()> {
        let us = self.lease.holder(&self.keyring.instance()).name;
        let due = self.store.read(move |db| db.due_attempts(now, &us)).await?;
        let turn = |id| {
            let payments = self.clone();
            let task = tasks.spawn(async move { drop(payments.resume(id, None).await) });
            async { drop(task.await) }
        };
        futures_util::stream::iter(due).for_each_concurrent(AT_ONCE, turn).await;
        Ok(())
    }

    /// `repeat` is the buyer's call, if a buyer is asking.
    pub(super) async fn resume(&self, id: AttemptId, repeat: Option<Call>) -> Result<PayResult, Refusal> {
        let _sending = self.in_flight.enter(&id).ok_or_else(Refusal::being_paid)?;
        let claim =
            Claim { id, holder: self.lease.holder(&self.keyring.instance()), is_asked: repeat.is_some() };
        let Ok(claimed) = self.store.run(claim).await else { return Ok(PayResult::Pending(None)) };
        let (attempt, pending) = match claimed.ok_or_else(Refusal::being_paid)? {
            AttemptRecord { attempt, status: Status::Reserved(pending) } => (attempt, pending),
            ended => return Ok(ended.into()),
        };
        let finding = self.inquire(&attempt, &pending, true).await;
        let call = repeat.unwrap_or_else(|| attempt.details.call.recovered());
        Ok(self.record_outcome(attempt, finding, call, false).await)
    }

    /// Finds out what became of a payment. Unless `may_send`, nothing is sent that could charge.
    pub(super) async fn inquire(&self, attempt: &Attempt, pending: &Pending, may_send: bool) -> RailAnswer {
        let charge = &pending.charge;
        if let Some(free) = charge.without_rail() {
            return Outcome::Paid(free).into();
        }
        if let Err(why) = check_same_account(&*self.rail, charge.mode, attempt.details.account.as_ref()).await
        {
            return RailAnswer { outcome: Outcome::unknown(why), search: pending.search.clone() };
        }
        let age = self.clock.now().duration_since(attempt.at);
        // A reservation from the future was made under a wrong clock, so its true age is not known. And what a backup
        // shows as reserved may have been released since, and its mandate spent on something else.
        let may_resend = may_send
            && (-CLOCK_MARGIN..RESEND_WINDOW).contains(&age)
            && self.store.restored_at() < Some(attempt.at)
            && self.ready_to_charge().await.is_ok();

        // Under its idempotency key, sending a charge again is the cheapest way to look it up.
        let mut payment = pending.payment.clone().or(charge.captures.clone());
        let mut resent = None;
        if may_resend && payment.is_none() {
            match self.rail.resend(charge).await.in_doubt() {
                Outcome::Unknown { payment: named, why, .. } => (payment, resent) = (named, Some(why)),
                outcome => return self.checked_for_refunds(outcome, charge.amount).await.into(),
            }
        }
        let mut search = pending.search.clone();
        let began_at = search.as_ref().map_or(self.clock.now(), |search| search.began_at);
        let outcome = match self.search(attempt, pending, payment.as_ref(), began_at, &mut search).await {
            Ok(Search::Found(outcome)) => outcome,
            Ok(Search::Absent) if may_resend && charge.captures.is_some() => {
                self.rail.resend(charge).await.in_doubt()
            }
            Ok(Search::Absent) if began_at.duration_since(attempt.at) > IDEMPOTENCY_KEY_LIFE => {
                Outcome::NeverMade
            }
            Ok(Search::Absent) => Outcome::unknown(
                resent.unwrap_or("the rail does not have it, and its key has not expired yet".into()),
            ),
            Ok(Search::Unfinished(_)) => {
                Outcome::unknown("the account's payments are still being searched for it")
            }
            Err(why) => Outcome::Unknown { payment, why, resend: false },
        };
        RailAnswer { outcome: self.checked_for_refunds(outcome, charge.amount).await, search }
    }

    /// Reads a few pages from `cursor`, and leaves it where the next turn should go on.
    async fn search(
        &self,
        attempt: &Attempt,
        pending: &Pending,
        payment: Option<&PaymentId>,
        began_at: Timestamp,
        cursor: &mut Option<PaymentSearch>,
    ) -> Result<Search, String> {
        let is_dated = began_at.duration_since(attempt.at) > -CLOCK_MARGIN;
        let from = if is_dated {
            attempt.at.checked_sub(CLOCK_MARGIN)
        } else {
            began_at.checked_sub(2 * IDEMPOTENCY_KEY_LIFE)
        };
        let made = from.unwrap_or_default()
            ..=attempt.at.checked_add(2 * IDEMPOTENCY_KEY_LIFE).unwrap_or(Timestamp::MAX);
        let mut pages = 0;
        loop {
            let after = cursor.as_ref().map(|search| search.after.as_str());
            let found = self.rail.find(&pending.charge, payment, made.clone(), after).await?;
            *cursor = match &found {
                Search::Unfinished(after) => Some(PaymentSearch { began_at, after: after.clone() }),
                _ => None,
            };
            pages += 1;
            if cursor.is_none() || pages == PAGES_A_TURN {
                return Ok(found);
            }
        }
    }

    async fn checked_for_refunds(&self, outcome: Outcome, amount: Money) -> Outcome {
        match outcome {
            Outcome::Paid(payment) => self.unless_refunded(payment, amount).await,
            other => other,
        }
    }

    /// While a payment was unknown, someone may have refunded it at the rail. Then it must not become an order.
    pub(super) async fn unless_refunded(&self, payment: Payment, amount: Money) -> Outcome {
        match self.rail.refunds(&payment.id).await {
            Ok(refunds) if Adjustment::returned(&refunds) >= amount.minor() => {
                Outcome::Returned { payment: payment.id, amount }
            }
            Ok(refunds)
                if refunds
                    .iter()
                    .filter(|each| each.withholds())
                    .map(|each| each.amount.minor())
                    .sum::<u64>()
                    >= amount.minor() =>
            {
                let why = "it succeeded, and a refund of all of it is still pending".into();
                Outcome::Unknown { payment: Some(payment.id), why, resend: false }
            }
            Ok(_) => Outcome::Paid(payment),
            Err(why) => Outcome::Unknown { payment: Some(payment.id), why, resend: false },
        }
    }
}
