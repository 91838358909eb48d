//! Finding out what became of a payment, without ever making it twice.

use std::sync::Arc;

use futures_util::StreamExt as _;
use jiff::{SignedDuration, Timestamp};
use tokio_util::task::TaskTracker;

use super::Payments;
use super::lease::Leaseholder;
use crate::id::AttemptId;
use crate::model::{
    Attempt, AttemptRecord, Call, Lease, PayResult, Payment, Pending, Refusal, Reversal, Status,
};
use crate::money::Money;
use crate::rail::Outcome;
use crate::store::{self, Command, Tx};

/// A rail keeps an idempotency key for 24 hours. The last hour is a margin for clocks and queues.
const RESEND_WINDOW: SignedDuration = SignedDuration::from_hours(23);
const KEY_LIFE: SignedDuration = SignedDuration::from_hours(24);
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
            let (Lease { holder, until }, ours) = (&pending.lease, self.holder.lease(tx.now));
            if *until > tx.now && *holder != ours.holder && !(holder.is_empty() && self.is_asked) {
                return Ok(None);
            }
            tx.lease_attempt(&self.id, &ours)?;
        }
        Ok(Some(record))
    }
}

impl Payments {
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
        let outcome = self.inquire(&attempt, &pending, true).await;
        let call = repeat.unwrap_or_else(|| attempt.details.call.recovered());
        Ok(self.settle(attempt, outcome, call, false).await)
    }

    /// Looks the payment up. Only if the rail surely has none is it sent again.
    pub(super) async fn inquire(&self, attempt: &Attempt, pending: &Pending, may_send: bool) -> Outcome {
        let charge = &pending.charge;
        if charge.mode != self.rail.mode() {
            return Outcome::unknown("it was reserved on another rail than the one now configured");
        }
        if let Some(free) = charge.without_rail() {
            return Outcome::Paid(free);
        }
        let now = self.clock.now();
        let age = now.duration_since(attempt.at);
        // A reservation from the future was made under a wrong clock, so its true age is not known.
        let is_dated = age > -CLOCK_MARGIN;
        let from =
            if is_dated { attempt.at.checked_sub(CLOCK_MARGIN) } else { now.checked_sub(2 * KEY_LIFE) };
        let made = from.unwrap_or_default()..=attempt.at.checked_add(2 * KEY_LIFE).unwrap_or(Timestamp::MAX);
        // What a backup shows as reserved may have been released since, and its mandate spent on something else.
        let may_resend =
            may_send && is_dated && age < RESEND_WINDOW && self.store.restored_at() < Some(attempt.at);
        match self.rail.find(charge, pending.payment.as_ref(), made).await {
            Ok(Some(Outcome::Paid(payment))) => self.unless_refunded(payment, charge.amount).await,
            Ok(Some(outcome)) => outcome,
            Ok(None) if may_resend => self.rail.charge(charge, true).await.in_doubt(),
            Ok(None) if age > KEY_LIFE => Outcome::NeverMade,
            Ok(None) => Outcome::unknown("the rail does not have it, and its key has not expired yet"),
            Err(why) => Outcome::unknown(why),
        }
    }

    /// While a payment was unknown, someone may have refunded it at the rail. Then it must not become an order.
    async fn unless_refunded(&self, payment: Payment, amount: Money) -> Outcome {
        match self.rail.refunds(&payment.id).await {
            Ok(refunds) if Reversal::returned(&refunds) >= amount.minor() => {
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
