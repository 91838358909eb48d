//! Recovering payments whose outcome is unknown, without ever charging twice.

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

/// How long a charge may be resent: an hour less than its idempotency key lasts, as a margin for clocks and queues.
const RESEND_WINDOW: SignedDuration = IDEMPOTENCY_KEY_LIFE.saturating_sub(SignedDuration::from_hours(1));
/// How far the payment processor's clock may differ from this server's.
const CLOCK_MARGIN: SignedDuration = SignedDuration::from_hours(1);
const AT_ONCE: usize = 8;

/// A store command that takes the lease (a time-limited lock) on a payment attempt. It returns the attempt as it was
/// before, or `None` if the attempt is leased to another instance or its retry is not due.
struct Claim {
    id: AttemptId,
    holder: Leaseholder,
    /// Whether the payment attempt is being resumed because the buyer retried. If so, the recovery job's backoff delay
    /// is ignored.
    is_asked: bool,
}

impl Command for Claim {
    type Output = Option<AttemptRecord>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let record = tx.attempt(&self.id)?;
        if let Status::Reserved(pending) = &record.status {
            // A lease in this instance's name is left from before a restart, since this process is not working on the
            // attempt.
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

    /// Handles a webhook that names the payment of an unresolved payment attempt: stores the payment id and tries to
    /// resolve the attempt. If the charge's response was lost, this saves searching for the payment.
    pub async fn follow_event(&self, id: AttemptId, payment: PaymentId) -> store::Result<()> {
        let wanted = id.clone();
        let Some(AttemptRecord { attempt, status: Status::Reserved(pending) }) =
            self.store.look_up(move |db| db.find_attempt(&wanted)).await?
        else {
            return Ok(());
        };
        self.store.run(NotePaymentId(id.clone(), payment)).await?;
        // If no reason is recorded yet, the original charge request is still in progress.
        if pending.why.is_some() {
            drop(self.resume(id, Some(attempt.details.call.recovered())).await);
        }
        Ok(())
    }

    /// Resumes the unresolved payment attempts that are due. Each runs in `tasks`, so that stopping the job does not
    /// interrupt the recording of an outcome.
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

    /// Resolves an unfinished payment attempt: locks it with a lease, asks the payment processor for its outcome, and
    /// records the answer. `repeat` is the buyer's request, if a buyer's retry caused this.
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
        Ok(self.record_outcome(attempt, finding, call).await)
    }

    /// Asks the payment processor for the outcome of a payment attempt. The charge may be resent only if `may_send`.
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
        // Never resend an attempt dated in the future: the clock was wrong, so its true age is unknown. Never resend
        // one from before a restore either: it may have been released since, and its mandate spent on something else.
        let may_resend = may_send
            && (-CLOCK_MARGIN..RESEND_WINDOW).contains(&age)
            && self.store.restored_at() < Some(attempt.at)
            && self.ready_to_charge().await.is_ok();

        // Resending a charge under its idempotency key is the cheapest way to look it up.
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

    /// Searches the payment processor for an attempt's payment. Reads a few pages from `cursor`, and leaves `cursor`
    /// where the next run should continue.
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

    /// Returns `Paid` for a successful payment, unless it has been refunded in full at the payment processor. That can
    /// happen while its outcome is unknown, and the payment must then not become an order.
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
