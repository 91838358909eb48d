//! Listing the payments whose outcome is still unknown, and resolving them when an operator asks.

use counterfoil_verify::ledger::timestamp;
use counterfoil_verify::money::Money;
use counterfoil_verify::text::quoted;
use serde::Serialize;

use super::Payments;
use super::record_outcome::RailAnswer;
use crate::model::id::{AttemptId, OrderId, PaymentId, QuoteId};
use crate::model::{
    Adjustment, AdjustmentState, Attempt, AttemptRecord, Call, Code, Pending, Refusal, Status,
};
use crate::rail::{Outcome, Refund};
use crate::store;

/// A payment whose outcome is still unknown, as it is shown to the operator.
#[derive(Serialize)]
pub(crate) struct StuckPayment {
    pub attempt_id: AttemptId,
    pub quote_id: QuoteId,
    pub payment_intent: Option<PaymentId>,
    pub at: String,
    #[serde(flatten)]
    pub total: Money,
    pub reason: String,
}

/// The result of an operator's request to resolve a payment whose outcome was unknown.
pub(crate) enum Resolution {
    Paid(OrderId),
    Released,
    Refunded(Money),
    Held(String),
}

impl Resolution {
    /// Returns the resolution as a status code for programs and a sentence for people.
    pub fn in_words(&self) -> (&'static str, String) {
        match self {
            Self::Paid(order) => ("paid", format!("It was paid, and is now the order {order}.")),
            Self::Released => ("released", "Nothing was charged. Its stock and mandate are released.".into()),
            Self::Refunded(amount) => (
                "refunded",
                format!("The {amount} that it took is refunded. Its stock and mandate are released."),
            ),
            Self::Held(why) => ("unresolved", format!("It stays reserved: {why}. Run this again later.")),
        }
    }
}

impl Payments {
    async fn unresolved(&self) -> store::Result<impl Iterator<Item = (Attempt, Box<Pending>)>> {
        let now = self.clock.now();
        let found = self.store.read(move |db| db.unresolved(now)).await?.into_iter();
        Ok(found.filter_map(|AttemptRecord { attempt, status }| match status {
            Status::Reserved(pending) => Some((attempt, pending)),
            _ => None,
        }))
    }

    /// Returns the payments whose outcome is still unknown, oldest first.
    pub async fn stuck(&self) -> store::Result<Vec<StuckPayment>> {
        let describe = |(attempt, pending): (Attempt, Box<Pending>)| StuckPayment {
            reason: pending.reason().into(),
            attempt_id: attempt.id,
            quote_id: attempt.quote_id,
            payment_intent: pending.payment,
            at: timestamp(attempt.at),
            total: attempt.details.amount,
        };
        Ok(self.unresolved().await?.map(describe).collect())
    }

    /// Looks up an unresolved payment at the payment processor, and records its outcome. `name` is its attempt,
    /// purchase or payment id. This never sends the charge again, and never releases a reservation that may have been
    /// paid.
    pub async fn resolve(&self, name: &str, by: &Call) -> Result<Resolution, Refusal> {
        let name = name.trim();
        let quote = QuoteId::of_purchase(name);
        let is_named = |(attempt, pending): &(Attempt, Box<Pending>)| {
            attempt.id.as_str() == name
                || quote.as_ref() == Some(&attempt.quote_id)
                || pending.payment.as_ref().is_some_and(|id| id.as_str() == name)
        };
        let (attempt, pending) = self.unresolved().await?.find(is_named).ok_or_else(|| {
            Code::NotFound.because(format!(
                "no unresolved payment has the id {}; see `counterfoil payments list`",
                quoted(name)
            ))
        })?;
        let RailAnswer { outcome, search } = self.inquire(&attempt, &pending, false).await;
        let outcome = match outcome {
            // The attempt was made in a test mode that is no longer configured. It cannot be looked up, but no real
            // money can have moved.
            _ if attempt.details.rail != self.rail.mode() && !attempt.details.rail.is_live() => {
                Outcome::NeverMade
            }
            Outcome::WrongAmount { payment, taken: Some(amount), .. } => {
                match self.give_back(&attempt.id, &payment, amount).await {
                    Ok(()) => Outcome::Returned { payment, amount },
                    Err(why) => Outcome::Unknown {
                        payment: Some(payment),
                        why: format!("it took {amount}, and {why}"),
                        resend: false,
                    },
                }
            }
            outcome => outcome,
        };
        let returned = if let Outcome::Returned { amount, .. } = outcome { Some(amount) } else { None };
        let id = attempt.id.clone();
        let mut call = attempt.details.call.recovered();
        call.facts.operation = by.facts.operation.clone();
        call.facts.protocol = by.facts.protocol.clone();
        call.facts.operator.clone_from(&by.facts.operator);
        self.record_outcome(attempt, RailAnswer { outcome, search }, call).await;
        let ended = self.store.read(move |db| db.attempt(&id)).await?;
        Ok(match ended.status {
            Status::Paid(_) => Resolution::Paid(ended.attempt.quote_id.order()),
            Status::Reserved(pending) => Resolution::Held(pending.reason().into()),
            Status::Declined(_) | Status::Abandoned => {
                returned.map_or(Resolution::Released, Resolution::Refunded)
            }
        })
    }

    /// Refunds a payment that took the wrong amount, and succeeds once all of `taken` has been returned. It first reads
    /// the payment processor's list of refunds, so it is safe to repeat.
    async fn give_back(&self, attempt: &AttemptId, payment: &PaymentId, taken: Money) -> Result<(), String> {
        let refunds = self.rail.refunds(payment).await?;
        let pending = || "its refund is pending".to_owned();
        let left = taken.minor().saturating_sub(Adjustment::returned(&refunds));
        if left == 0 {
            return Ok(());
        }
        if refunds.iter().any(|refund| refund.state == AdjustmentState::Pending) {
            return Err(pending());
        }
        let amount = Money::new(left, taken.currency()).map_err(|error| error.to_string())?;
        let key = format!("{attempt}-refund-{}", refunds.len());
        match self.rail.refund(&Refund { key: &key, payment, amount }).await.map(|refund| refund.state) {
            Ok(AdjustmentState::Done) => Ok(()),
            Ok(AdjustmentState::Pending) => Err(pending()),
            Ok(AdjustmentState::FailedOrWon) => Err("its refund failed".into()),
            Err(error) => Err(error.into_reason()),
        }
    }
}
