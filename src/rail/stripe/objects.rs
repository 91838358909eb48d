//! Stripe's PaymentIntent object, and what its status means. Fields that hold secrets are never read.

use serde::Deserialize;

use super::amount::from_stripe;
use super::errors::StripeError;
use super::labels::Metadata;
use crate::model::id::PaymentId;
use crate::model::{Charge, Payment};
use crate::rail::{Outcome, PageState, RailCharge};

#[derive(Deserialize)]
pub(super) struct PaymentIntent {
    pub id: PaymentId,
    status: String,
    amount: u64,
    #[serde(default)]
    amount_received: u64,
    currency: String,
    latest_charge: Option<String>,
    pub last_payment_error: Option<StripeError>,
    #[serde(default)]
    pub metadata: Metadata,
}

impl PaymentIntent {
    /// Returns the decline code to report after cancelling this PaymentIntent, if it is waiting for an action that
    /// could still make it succeed. Otherwise returns `None`.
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

    /// Returns the state of the hosted payment page that this PaymentIntent belongs to. A payment captured in Stripe's
    /// dashboard counts as authorized, so that it still becomes an order.
    pub fn page_state(self) -> PageState {
        match from_stripe(self.amount, &self.currency) {
            Some(amount) if self.awaits_capture() || self.has_succeeded() => {
                PageState::Authorized { payment: self.id, amount }
            }
            _ if self.status == "processing" => PageState::Open,
            _ => PageState::Ended,
        }
    }

    /// Maps this PaymentIntent's status to the outcome of `charge`. Only `succeeded`, for the exact amount, counts as
    /// paid.
    pub fn outcome(self, charge: &Charge) -> Outcome {
        let exact = [self.amount, self.amount_received].map(|units| from_stripe(units, &self.currency))
            == [Some(charge.amount); 2];
        let declined = |code: String| Outcome::Declined { payment: Some(self.id.clone()), code };
        let unknown = |why: String| Outcome::Unknown { payment: Some(self.id.clone()), why, resend: false };
        let taken = from_stripe(self.amount_received, &self.currency)
            .map_or("another amount".into(), |taken| taken.to_string());
        match (self.status.as_str(), &self.last_payment_error) {
            ("succeeded", _) if exact => {
                let network_id = self.latest_charge.unwrap_or_else(|| self.id.to_string());
                Outcome::Paid(Payment {
                    id: self.id,
                    status: self.status,
                    network_id,
                    was_captured_earlier: false,
                })
            }
            ("succeeded", _) => Outcome::WrongAmount {
                taken: from_stripe(self.amount_received, &self.currency),
                why: format!("Stripe took {taken}, not {}", charge.amount),
                payment: self.id,
            },
            ("requires_payment_method", Some(fault)) => declined(fault.decline_code()),
            ("canceled", _) => declined("canceled".into()),
            (status, _) => unknown(format!("its status at Stripe is {status}")),
        }
    }

    /// Converts this PaymentIntent to the processor-neutral payment record. Returns `None` unless it has succeeded or
    /// is awaiting capture.
    pub fn into_charge(self) -> Option<RailCharge> {
        let is_captured = self.has_succeeded();
        let units = if is_captured { self.amount_received } else { self.amount };
        (is_captured || self.awaits_capture()).then(|| RailCharge {
            amount: from_stripe(units, &self.currency),
            id: self.id,
            is_captured,
            label: self.metadata.into_label(),
        })
    }
}
