//! What Stripe sends back, and what it means. Fields that hold secrets are never read.

use serde::Deserialize;

use super::stripe_amount::from_stripe;
use super::{Charge, Outcome, Payment, RailCharge, Reversal, ReversalKind, ReversalState};
use crate::id::{AttemptId, PaymentId};

#[derive(Deserialize)]
pub(super) struct PaymentIntent {
    pub id: PaymentId,
    status: String,
    amount: u64,
    #[serde(default)]
    amount_received: u64,
    currency: String,
    latest_charge: Option<String>,
    last_payment_error: Option<Fault>,
    #[serde(default)]
    pub metadata: Metadata,
}

#[derive(Default, Deserialize)]
pub(super) struct Metadata {
    pub attempt_id: Option<AttemptId>,
    refund_key: Option<String>,
}

#[derive(Default, Deserialize)]
pub(super) struct Fault {
    #[serde(rename = "type", default)]
    pub kind: String,
    code: Option<String>,
    decline_code: Option<String>,
    pub payment_intent: Option<Box<PaymentIntent>>,
}

impl Fault {
    /// An error is a payment's final word only if the PaymentIntent in it says so.
    pub fn outcome(mut self, charge: &Charge) -> Outcome {
        match self.payment_intent.take() {
            Some(intent) => PaymentIntent { last_payment_error: Some(self), ..*intent }.outcome(charge),
            None => Outcome::Rejected(self.code()),
        }
    }

    /// Stripe's message can repeat a credential, so only its code is passed on.
    pub fn code(&self) -> String {
        let code = self.decline_code.as_ref().or(self.code.as_ref()).unwrap_or(&self.kind);
        code.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').take(64).collect()
    }
}

impl PaymentIntent {
    /// Only `succeeded`, for exactly what was asked, is paid.
    pub fn outcome(self, charge: &Charge) -> Outcome {
        let exact = [self.amount, self.amount_received].map(|units| from_stripe(units, &self.currency))
            == [Some(charge.amount); 2];
        let declined = |code: String| Outcome::Declined { payment: Some(self.id.clone()), code };
        let unknown = |why: String| Outcome::Unknown { payment: Some(self.id.clone()), why, resend: false };
        match (self.status.as_str(), &self.last_payment_error) {
            ("succeeded", _) if exact => {
                let network_id = self.latest_charge.unwrap_or_else(|| self.id.to_string());
                Outcome::Paid(Payment { id: self.id, status: self.status, network_id })
            }
            ("succeeded", _) => unknown(format!(
                "Stripe took {} {}, not {}",
                self.amount_received, self.currency, charge.amount
            )),
            // Its client secret goes to nobody, so nobody can finish the authentication later.
            ("requires_action", _) => declined("authentication_required".into()),
            ("requires_payment_method", Some(fault)) => declined(fault.code()),
            ("canceled", _) => declined("canceled".into()),
            (status, _) => unknown(format!("its status at Stripe is {status}")),
        }
    }

    pub fn into_charge(self) -> Option<RailCharge> {
        let amount = from_stripe(self.amount_received, &self.currency);
        (self.status == "succeeded").then_some(RailCharge {
            id: self.id,
            amount,
            attempt: self.metadata.attempt_id,
        })
    }
}

/// A refund or a dispute.
#[derive(Deserialize)]
pub(super) struct Reversed {
    id: String,
    payment_intent: Option<PaymentId>,
    amount: u64,
    currency: String,
    status: String,
    #[serde(default)]
    metadata: Metadata,
}

impl Reversed {
    pub fn into_reversal(self, kind: ReversalKind) -> Option<Reversal> {
        let state = match self.status.as_str() {
            "succeeded" | "lost" => ReversalState::Done,
            "failed" | "canceled" | "won" | "warning_closed" => ReversalState::Void,
            _ => ReversalState::Pending,
        };
        let amount = from_stripe(self.amount, &self.currency)?;
        Some(Reversal {
            kind,
            id: self.id,
            payment: self.payment_intent?,
            key: self.metadata.refund_key,
            amount,
            state,
        })
    }
}
