use counterfoil_verify::money::Money;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::id::{AttemptId, PaymentId, QuoteId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum RailMode {
    Simulation,
    StripeTest,
    Stripe,
}

impl RailMode {
    pub fn is_live(self) -> bool {
        self == Self::Stripe
    }
}

/// The exact request, stored with the reservation so that every resend is the same.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Charge {
    pub key: AttemptId,
    pub mode: RailMode,
    pub amount: Money,
    /// In the rail's own form. It can hold a credential.
    pub request: String,
    pub api_version: Option<String>,
    /// The payment that a person has authorized, which is captured in place of a new charge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub captures: Option<PaymentId>,
    /// A wallet's card token, which the rail turns into a payment method before it sends `request`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub card_token: Option<String>,
    /// Made from the quote, so that the rail refuses a second charge by a store that has forgotten the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quote_key: Option<String>,
}

/// A payment that has succeeded.
#[derive(Clone, Debug)]
pub(crate) struct Payment {
    pub id: PaymentId,
    pub status: String,
    pub network_id: String,
    /// Our capture found the money already taken, so somebody may have refunded it since.
    pub was_captured_earlier: bool,
}

impl Charge {
    pub fn without_request(key: AttemptId, amount: Money, mode: RailMode) -> Self {
        Self {
            key,
            mode,
            amount,
            request: String::new(),
            api_version: None,
            captures: None,
            card_token: None,
            quote_key: None,
        }
    }

    pub fn idempotency_key(&self) -> &str {
        self.quote_key.as_deref().unwrap_or(self.key.as_str())
    }

    /// A total of zero is paid without asking anyone.
    pub fn without_rail(&self) -> Option<Payment> {
        (self.amount.minor() == 0).then(|| {
            let id = format!("pi_free_{}", self.key.as_str().replace('-', ""));
            Payment {
                id: PaymentId(id.clone()),
                status: "not_required".into(),
                network_id: id,
                was_captured_earlier: false,
            }
        })
    }
}

/// One of this seller's payments at the rail that has no order here, as after a restore.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StrayPayment {
    pub payment: PaymentId,
    pub quote: QuoteId,
    pub amount: Option<Money>,
    /// False while it is only an authorization.
    pub is_captured: bool,
    pub found_at: Timestamp,
    /// It took stock, and what it took is not known.
    pub is_stock_unknown: bool,
}
