//! Charge requests, and the payments that the payment processor reports.

use counterfoil_verify::money::Money;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::id::{AttemptId, PaymentId, QuoteId};

/// How payments are processed: by the simulator, by Stripe in test mode, or by Stripe in live mode.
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

/// The exact charge request for the payment processor. It is stored before it is first sent, so every
/// retry is identical.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Charge {
    pub key: AttemptId,
    pub mode: RailMode,
    pub amount: Money,
    /// The request body, in the payment processor's own format. It may contain a payment credential.
    pub request: String,
    pub api_version: Option<String>,
    /// The payment that a person has already authorized. If set, it is captured instead of making a new charge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub captures: Option<PaymentId>,
    /// A wallet's card token, which is exchanged for a payment method before `request` is sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub card_token: Option<String>,
    /// An idempotency key derived from the id of the quote or checkout being bought. It makes the payment processor
    /// refuse a second charge even if the database has lost the record of the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quote_key: Option<String>,
}

/// A payment that has succeeded.
#[derive(Clone, Debug)]
pub(crate) struct Payment {
    pub id: PaymentId,
    pub status: String,
    pub network_id: String,
    /// Whether the capture request found the payment already captured. If so, someone may have refunded it since.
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

    /// Returns a synthetic successful payment if the total is zero, since that needs no call to the payment processor.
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

/// A payment that this seller made at the payment processor but has no order for, as can happen
/// after a database restore.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StrayPayment {
    pub payment: PaymentId,
    pub quote: QuoteId,
    pub amount: Option<Money>,
    /// Whether the money has been captured. False while the payment is only authorized.
    pub is_captured: bool,
    pub found_at: Timestamp,
    /// Whether this payment, which has no order, bought stocked goods whose items and quantities are unknown.
    pub is_stock_unknown: bool,
}
