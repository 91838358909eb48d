//! What Stripe sends back, and what it means. Fields that hold secrets are never read.

use serde::Deserialize;

use super::stripe_amount::from_stripe;
use super::{Outcome, PageState, RailCharge};
use crate::id::{AttemptId, PaymentId};
use crate::model::{Charge, Decline, Payment, Reversal, ReversalKind, ReversalState};

/// For a payment method, for a shared payment token, and for a wallet's card token.
pub(super) const CREDENTIAL_FIELDS: [&str; 3] = [
    "payment_method",
    "payment_method_data[shared_payment_granted_token]",
    "payment_method_data[card][token]",
];

#[derive(Deserialize)]
pub(super) struct PaymentIntent {
    pub id: PaymentId,
    status: String,
    amount: u64,
    #[serde(default)]
    amount_received: u64,
    currency: String,
    latest_charge: Option<String>,
    pub last_payment_error: Option<Fault>,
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
    /// Whether Stripe had stored this answer under the request's key.
    #[serde(skip)]
    pub is_replayed: bool,
    #[serde(rename = "type", default)]
    pub kind: String,
    code: Option<String>,
    decline_code: Option<String>,
    param: Option<String>,
    pub payment_intent: Option<Box<PaymentIntent>>,
}

impl Fault {
    /// Stripe's message can repeat a credential, so only its code is passed on.
    pub fn code(&self) -> String {
        if self.is_about_a_saved_card() {
            return Decline::SAVED_CARD.into();
        }
        word(self.decline_code.as_ref().or(self.code.as_ref()).unwrap_or(&self.kind))
    }

    /// Otherwise it is the seller's request or account that is at fault, and another card would not help.
    pub fn blames_instrument(&self) -> bool {
        let code = self.code.as_deref().unwrap_or_default();
        self.kind == "card_error"
            || self.is_about_a_saved_card()
            || match &self.param {
                Some(param) => CREDENTIAL_FIELDS.contains(&param.as_str()) && !code.starts_with("parameter_"),
                None => {
                    matches!(code, "resource_missing" | "token_already_used")
                        || code.starts_with("payment_method_")
                }
            }
    }

    /// Stripe wants the `customer` that a payment method is attached to. It is never sent, or a platform could charge
    /// any card in the merchant's account.
    fn is_about_a_saved_card(&self) -> bool {
        self.code.as_deref() == Some("parameter_missing")
            && matches!(self.param.as_deref(), Some("payment_method" | "customer"))
    }

    pub fn describe(&self) -> String {
        let param = self.param.as_deref().map(|param| format!(", for the param {}", word(param)));
        format!("Stripe said {}{}", self.code(), param.unwrap_or_default())
    }
}

fn word(text: &str) -> String {
    text.chars().filter(|c| c.is_ascii_alphanumeric() || "_[]".contains(*c)).take(64).collect()
}

impl PaymentIntent {
    /// If it waits for somebody, who could still make it succeed: the decline that it is once cancelled.
    pub fn awaited(&self) -> Option<&'static str> {
        match self.status.as_str() {
            "requires_action" => Some("authentication_required"),
            "requires_confirmation" | "requires_capture" => Some("canceled"),
            "requires_payment_method" if self.last_payment_error.is_none() => Some("canceled"),
            _ => None,
        }
    }

    pub fn is_canceled(&self) -> bool {
        self.status == "canceled"
    }

    pub fn awaits_capture(&self) -> bool {
        self.status == "requires_capture"
    }

    pub fn has_succeeded(&self) -> bool {
        self.status == "succeeded"
    }

    /// One that was captured in Stripe's dashboard counts as authorized, so that it still becomes an order.
    pub fn page_state(self) -> PageState {
        match from_stripe(self.amount, &self.currency) {
            Some(amount) if self.awaits_capture() || self.has_succeeded() => {
                PageState::Authorized { payment: self.id, amount }
            }
            _ if self.status == "processing" => PageState::Open,
            _ => PageState::Ended,
        }
    }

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
            ("succeeded", _) => Outcome::WrongAmount {
                taken: from_stripe(self.amount_received, &self.currency),
                why: format!("Stripe took {} {}, not {}", self.amount_received, self.currency, charge.amount),
                payment: self.id,
            },
            ("requires_payment_method", Some(fault)) => declined(fault.code()),
            ("canceled", _) => declined("canceled".into()),
            (status, _) => unknown(format!("its status at Stripe is {status}")),
        }
    }

    pub fn into_charge(self) -> Option<RailCharge> {
        let amount = from_stripe(self.amount_received, &self.currency);
        self.has_succeeded().then_some(RailCharge { id: self.id, amount, attempt: self.metadata.attempt_id })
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
    evidence_details: Option<EvidenceDetails>,
}

#[derive(Deserialize)]
struct EvidenceDetails {
    due_by: Option<i64>,
}

impl Reversed {
    pub fn into_reversal(self, kind: ReversalKind) -> Option<Reversal> {
        let state = match self.status.as_str() {
            "succeeded" | "lost" => ReversalState::Done,
            "failed" | "canceled" | "won" | "warning_closed" | "prevented" => ReversalState::Void,
            _ => ReversalState::Pending,
        };
        let amount = from_stripe(self.amount, &self.currency)?;
        let kind = if self.status.starts_with("warning_") { ReversalKind::Inquiry } else { kind };
        // Stripe says 0 where the bank allows no answer.
        let due_by = self.evidence_details.and_then(|details| details.due_by).filter(|at| *at > 0);
        let reversal =
            Reversal::new(kind, self.id, self.metadata.refund_key, self.payment_intent?, amount, state);
        Some(Reversal { due_by: due_by.and_then(|at| jiff::Timestamp::from_second(at).ok()), ..reversal })
    }
}
