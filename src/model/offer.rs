//! What is being bought: one signed checkout, whichever door it came through.

use counterfoil_verify::ap2::Checkout;
use counterfoil_verify::jose::Digest;
use counterfoil_verify::money::Money;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use url::Url;

use super::id::{AttemptId, CorrelationId, QuoteId};
use super::{Call, InstrumentName};

pub(crate) struct Offer {
    pub quote_id: QuoteId,
    pub checkout: Checkout,
    pub fulfillment: Fulfillment,
    pub correlation_id: CorrelationId,
    pub expires_at: Timestamp,
}

/// What a sale hands over. It is kept with the attempt for good, so it holds nothing personal.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Fulfillment {
    #[serde(rename = "flight")]
    Flight(Flight),
    #[serde(rename = "basket")]
    Stock(StockReservation),
}

/// These are claims of the flight's quote.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Flight {
    pub offer_id: String,
    pub basis: Vec<String>,
    /// Passed through as it was quoted.
    pub itinerary: Box<RawValue>,
    pub provider: String,
    pub correlation_id: CorrelationId,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StockReservation {
    /// The stored session's version when it was checked.
    pub version: u64,
    #[serde(flatten)]
    pub channel: OrderChannel,
    pub key: Option<IdempotencyKey>,
    /// Units by item.
    pub taken: Vec<(String, i64)>,
    /// The discount code that it uses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    /// What this buyer's uses of that code are counted under.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub customer_code: Option<String>,
    /// Set when a person pays. The order is then their draft, and not the session's own cart.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "handoff")]
    pub hosted_payment: Option<AttemptId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instrument: Option<Box<InstrumentName>>,
}

/// How the platform that placed an order hears of it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct OrderChannel {
    /// The version of its protocol, which only its door understands.
    #[serde(rename = "release")]
    pub protocol_version: std::borrow::Cow<'static, str>,
    pub webhook: Option<Url>,
}

/// An idempotency key within its scope, and the request that it came with.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct IdempotencyKey {
    pub id: Digest,
    pub request: Digest,
}

impl Offer {
    pub fn total(&self) -> Money {
        self.checkout.total()
    }

    /// The signed quote, if it has a row of its own that evidence can refer to. A shop's checkout has none, because it
    /// holds personal data that must be erased with the evidence.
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
