//! Offers: the signed checkout that is being bought, in a form that is the same for every API.

use counterfoil_verify::ap2::Checkout;
use counterfoil_verify::jose::Digest;
use counterfoil_verify::money::Money;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use url::Url;

use super::id::{AttemptId, CorrelationId, QuoteId};
use super::{Call, InstrumentName};

/// A signed checkout that a buyer can pay for, with what the sale will deliver.
pub(crate) struct Offer {
    pub quote_id: QuoteId,
    pub checkout: Checkout,
    pub fulfillment: Fulfillment,
    pub correlation_id: CorrelationId,
    pub expires_at: Timestamp,
}

/// What a sale delivers: a flight, or goods from stock. It is stored permanently with the payment attempt, so it
/// contains no personal data.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Fulfillment {
    #[serde(rename = "flight")]
    Flight(Flight),
    #[serde(rename = "basket")]
    Stock(StockReservation),
}

/// The flight that a sale delivers. The fields are copied from the claims of its signed quote.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Flight {
    pub offer_id: String,
    pub basis: Vec<String>,
    /// The itinerary's JSON, exactly as it was quoted.
    pub itinerary: Box<RawValue>,
    pub provider: String,
    pub correlation_id: CorrelationId,
}

/// The goods and the discount codes that a shop purchase reserves, with what is needed to place its order.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StockReservation {
    /// The checkout's version number at the time when the purchase was validated.
    pub version: u64,
    #[serde(flatten)]
    pub channel: OrderChannel,
    pub key: Option<IdempotencyKey>,
    /// The units taken from stock, as pairs of a stock id and a quantity.
    pub taken: Vec<(String, i64)>,
    /// The counters of discount code uses that the purchase adds one to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub code_counters: Vec<String>,
    /// The hosted payment's id, if a person pays on Stripe's page. The order is then made from the cart as that person
    /// edited it, and not from the cart that the agent sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "handoff")]
    pub hosted_payment: Option<AttemptId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instrument: Option<Box<InstrumentName>>,
}

/// How to send order updates to the agent platform that placed the order: its protocol version and webhook URL.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct OrderChannel {
    /// The version of the commerce protocol that the agent platform uses, such as a UCP release. Only that protocol's
    /// API layer interprets it.
    #[serde(rename = "release")]
    pub protocol_version: std::borrow::Cow<'static, str>,
    pub webhook: Option<Url>,
}

/// An idempotency key, as two hashes: one of the key together with its scope, and one of the request that used it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct IdempotencyKey {
    pub id: Digest,
    pub request: Digest,
}

impl Offer {
    pub fn total(&self) -> Money {
        self.checkout.total()
    }

    /// Returns a flight's signed quote (a JWT), which has its own database row that the purchase's evidence can refer
    /// to. `None` for a shop checkout, whose personal data must be stored and erased with the evidence.
    pub fn stored_quote(&self) -> Option<&str> {
        matches!(self.fulfillment, Fulfillment::Flight(_)).then(|| self.checkout.jwt())
    }

    pub fn is_invented(&self) -> bool {
        matches!(&self.fulfillment, Fulfillment::Flight(flight) if flight.provider == "fixture")
    }

    pub fn describe(&self, call: &mut Call) {
        call.correlate_with(&self.correlation_id);
        call.facts.quote_id = Some(self.quote_id.clone());
        call.facts.quote_hash = Some(self.checkout.quote_hash());
        call.facts.amount = Some(self.total().minor());
        call.facts.currency = Some(self.total().currency());
    }
}

impl Fulfillment {
    pub fn key(&self) -> Option<&IdempotencyKey> {
        match self {
            Self::Flight(_) => None,
            Self::Stock(stock) => stock.key.as_ref(),
        }
    }
}
