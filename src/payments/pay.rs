//! Charging for a purchase that has passed the authorization checks.

use super::Payments;
use super::reserve::{Join, Reserve, Reserved};
use crate::authorize::{Approved, Repeat, Verdict};
use crate::model::{AttemptRecord, Call, Charge, IdempotencyKey, PayResult, Refusal, Status, StockLimits};
use crate::rail::Outcome;

impl Payments {
    /// Charges for an approved purchase, or returns the earlier attempt's result if the request is a retry. `key` is
    /// the request's idempotency key. An error means that this call has charged nothing.
    pub async fn pay(
        &self,
        verdict: Verdict,
        limits: StockLimits,
        key: Option<IdempotencyKey>,
        call: &Call,
    ) -> Result<PayResult, Refusal> {
        match verdict {
            Verdict::Approved(approved) => self.pay_anew(approved, limits, key, call).await,
            Verdict::Repeat(earlier) => self.repeat(*earlier, key, call).await,
        }
    }

    async fn pay_anew(
        &self,
        approved: Approved,
        limits: StockLimits,
        key: Option<IdempotencyKey>,
        call: &Call,
    ) -> Result<PayResult, Refusal> {
        let account = self.ready_to_charge().await?;
        let holder = self.lease.holder(&self.keyring.instance());
        let sending = self.in_flight.enter(&approved.charge.key);
        match self
            .store
            .run(Reserve::new(approved, self.goods.clone(), limits, holder, account, call)?)
            .await??
        {
            Reserved::New(attempt, charge) => {
                let outcome = self.charge(&charge).await;
                let result = self.record_outcome(attempt, outcome.into(), call.clone()).await;
                drop(sending);
                Ok(result)
            }
            Reserved::Repeat(earlier) => self.repeat(*earlier, key, call).await,
        }
    }

    /// Sends a charge to the payment processor, and retries once if no definite answer comes back.
    async fn charge(&self, charge: &Charge) -> Outcome {
        if let Some(free) = charge.without_rail() {
            return Outcome::Paid(free);
        }
        let outcome = match self.rail.charge(charge).await {
            Outcome::Unknown { resend: true, .. } => self.rail.charge(charge).await.in_doubt(),
            outcome => outcome,
        };
        match outcome {
            Outcome::Paid(payment) if payment.was_captured_earlier => {
                self.unless_refunded(payment, charge.amount).await
            }
            outcome => outcome,
        }
    }

    async fn repeat(
        &self,
        Repeat { earlier, has_same_instrument }: Repeat,
        key: Option<IdempotencyKey>,
        call: &Call,
    ) -> Result<PayResult, Refusal> {
        let AttemptRecord { attempt, status: Status::Reserved(_) } = earlier else {
            return Ok(earlier.into());
        };
        if let Some(key) = key.filter(|key| {
            has_same_instrument && attempt.details.fulfillment.key().is_none_or(|own| own.id != key.id)
        }) && self.store.run(Join(key, attempt.clone())).await.is_err()
        {
            return Ok(PayResult::Pending(None));
        }
        self.resume(attempt.id, Some(call.clone())).await
    }
}
