//! Finding out what became of a payment, without ever making it twice.

use std::sync::Arc;

use futures_util::StreamExt as _;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::purchase::Purchase;
use super::{Code, Refusal, Seller, Trail, settlement};
use crate::id::AttemptId;
use crate::rail::Outcome;
use crate::store::{self, Lease, State};

/// A rail keeps an idempotency key for 24 hours. The last hour is a margin for clocks and queues.
const RESEND_WINDOW: SignedDuration = SignedDuration::from_hours(23);
const KEY_LIFE: SignedDuration = SignedDuration::from_hours(24);
/// How far the rail's clock may be from ours.
const CLOCK_MARGIN: SignedDuration = SignedDuration::from_hours(1);
const AT_ONCE: usize = 8;

impl Seller {
    /// It outlasts a restart. The address tells apart two instances that were given one key.
    fn lease_name(&self) -> String {
        format!("{} {}", self.instance().key.kid(), self.config.listen)
    }

    /// Long enough for the sendings and the look-up of one turn.
    pub(super) fn lease(&self, now: Timestamp) -> Lease {
        let length = SignedDuration::from_secs(3 * i64::from(self.config.rail.timeout_seconds.get()) + 5);
        Lease { holder: self.lease_name(), until: now.saturating_add(length).unwrap_or(now) }
    }

    /// Resumes the attempts that are due.
    pub(super) async fn recover(self: &Arc<Self>) -> store::Result<()> {
        let (now, us) = (self.clock.now(), self.lease_name());
        let due = self.store.read(move |db| db.due_attempts(now, &us)).await?;
        let turn = |id: AttemptId| {
            let seller = self.clone();
            // A task of its own, so that stopping the worker does not cut a settlement short.
            let task = self.tasks.spawn(async move {
                if let Some(_sending) = seller.in_flight.enter(&id) {
                    drop(take_up(&seller, id, None).await);
                }
            });
            async { drop(task.await) }
        };
        futures_util::stream::iter(due).for_each_concurrent(AT_ONCE, turn).await;
        Ok(())
    }
}

/// Held by nobody, so a repeat resumes it at once. The worker waits for longer each time, up to about ten minutes.
pub(super) fn rest(now: Timestamp, purchase: &Purchase) -> Lease {
    let resumes = purchase.resumes;
    let pause = SignedDuration::from_secs(5 << (resumes / 2).min(7));
    Lease {
        holder: String::new(),
        until: crate::clock::after_about(now, pause, purchase.id.as_str(), resumes),
    }
}

fn busy() -> Refusal {
    Code::CheckoutInProgress.because("This purchase is being paid right now.")
}

/// For a buyer's repeat.
pub(super) async fn resume(seller: &Arc<Seller>, id: &AttemptId, trail: &Trail) -> Result<Value, Refusal> {
    let _sending = seller.in_flight.enter(id).ok_or_else(busy)?;
    take_up(seller, id.clone(), Some(trail.clone())).await
}

async fn take_up(seller: &Arc<Seller>, id: AttemptId, caller: Option<Trail>) -> Result<Value, Refusal> {
    let (owner, is_asked) = (seller.clone(), caller.is_some());
    let claimed = seller.store.write(move |tx| {
        let (purchase, lease): (Purchase, _) = (tx.attempt(&id)?, owner.lease(tx.now));
        if purchase.state != State::Reserved {
            return Ok(Err(settlement::already_settled(&purchase)));
        }
        // A lease in our own name is left from before a restart, since this process is not sending it.
        let Lease { holder, until } = &purchase.lease;
        if *until > tx.now && *holder != lease.holder && !(holder.is_empty() && is_asked) {
            return Ok(Err(busy()));
        }
        tx.lease_attempt(&id, &lease, None).map(|()| Ok(purchase))
    });
    let purchase = claimed.await.map_err(|_| settlement::ambiguous())??;
    let outcome = inquire(seller, &purchase, true).await;
    let trail = caller.unwrap_or_else(|| {
        let mut trail = purchase.terms.trail.clone();
        trail.note("recovered", true);
        trail
    });
    settlement::settle(seller, purchase, outcome, trail).await
}

/// Looks the payment up. Only if the rail surely has none is it sent again.
pub(super) async fn inquire(seller: &Seller, purchase: &Purchase, may_send: bool) -> Outcome {
    let Some(charge) = purchase.charge.as_ref().filter(|charge| charge.mode == seller.rail.mode()) else {
        return Outcome::unknown("it was reserved on another rail than the one now configured");
    };
    if let Some(free) = charge.without_rail() {
        return free;
    }
    let now = seller.clock.now();
    let age = now.duration_since(purchase.at);
    // A reservation from the future was made under a wrong clock, so its true age is not known.
    let is_dated = age > -CLOCK_MARGIN;
    let from = if is_dated { purchase.at.checked_sub(CLOCK_MARGIN) } else { now.checked_sub(2 * KEY_LIFE) };
    let made = from.unwrap_or_default()..=purchase.at.checked_add(2 * KEY_LIFE).unwrap_or(Timestamp::MAX);
    // What a backup shows as reserved may have been released since, and its mandate spent on something else.
    let may_resend = may_send && is_dated && age < RESEND_WINDOW && seller.restored_at() < Some(purchase.at);
    match seller.rail.find(charge, purchase.payment_id.as_ref(), made).await {
        Ok(Some(outcome)) => outcome,
        Ok(None) if may_resend => seller.rail.charge(charge, true).await.in_doubt(),
        Ok(None) if age > KEY_LIFE => Outcome::NeverMade,
        Ok(None) => Outcome::unknown("the rail does not have it, and its key has not expired yet"),
        Err(why) => Outcome::unknown(why),
    }
}
