//! Signing a fare as a quote. The quote's claims also form a UCP checkout, which is what AP2 mandates refer to.

use counterfoil_verify::id::QuoteHash;
use counterfoil_verify::jose::{self, Digest};
use counterfoil_verify::money::Currency;
use jiff::Timestamp;
use serde::Serialize;

use super::fares::{Fare, Itinerary, Route};
use crate::keys::SigningKey;
use crate::model::id::{CorrelationId, QuoteId};
use crate::model::{QuoteFacts, Seller};

pub(crate) struct Quote {
    pub facts: QuoteFacts,
    pub itinerary: Itinerary,
    pub expires_at: Timestamp,
    pub jws: String,
}

/// Signs the quotes of one flight search, and holds the values that they share.
pub(super) struct QuoteSigner<'a> {
    pub seller: &'a Seller,
    pub key: &'a SigningKey,
    pub route: &'a Route,
    pub airlines: &'a [String],
    pub provider: &'static str,
    pub correlation_id: &'a CorrelationId,
    pub issued: i64,
    pub seconds: u32,
}

#[derive(Serialize)]
struct Claims<'a> {
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    airlines: &'a [String],
    basis: &'a [&'a str],
    correlation_id: &'a CorrelationId,
    currency: Currency,
    exp: i64,
    iat: i64,
    id: &'a QuoteId,
    iss: &'a str,
    itinerary: &'a Itinerary,
    jti: &'a QuoteId,
    line_items: [Line<'a>; 1],
    links: [(); 0],
    merchant: crate::model::MerchantName<'a>,
    merchant_id: &'a str,
    offer_id: &'a str,
    provider: &'a str,
    route: &'a Route,
    status: &'a str,
    total: u64,
    totals: [Total; 2],
}

#[derive(Serialize)]
struct Line<'a> {
    id: &'a str,
    item: Item<'a>,
    quantity: u32,
    totals: [Total; 2],
}

#[derive(Serialize)]
struct Item<'a> {
    id: &'a str,
    price: u64,
    title: String,
}

#[derive(Clone, Copy, Serialize)]
struct Total {
    amount: u64,
    #[serde(rename = "type")]
    kind: &'static str,
}

impl QuoteSigner<'_> {
    pub fn sign(&self, id: QuoteId, fare: &Fare, basis: Vec<&'static str>) -> Result<Quote, jose::Error> {
        let &Self { seller, route, provider, .. } = self;
        let total = fare.total.minor();
        let item_id = route.item_id();
        let offer_id = offer_id(route, fare);
        let expires = self.issued + i64::from(self.seconds);
        let totals = ["subtotal", "total"].map(|kind| Total { amount: total, kind });
        let party = if route.adults == 1 { "adult" } else { "adults" };
        let title = format!(
            "Flight {} to {}, {}, {} {party}",
            route.origin, route.destination, route.departure_date, route.adults
        );
        let claims = jose::json::to_json(&Claims {
            airlines: self.airlines,
            basis: &basis,
            correlation_id: self.correlation_id,
            currency: fare.total.currency(),
            exp: expires,
            iat: self.issued,
            id: &id,
            iss: seller.public_url.as_str(),
            itinerary: &fare.itinerary,
            jti: &id,
            line_items: [Line {
                id: &offer_id,
                item: Item { id: &item_id, price: total, title },
                quantity: 1,
                totals,
            }],
            links: [],
            merchant: seller.as_merchant(),
            merchant_id: &seller.id,
            offer_id: &offer_id,
            provider,
            route,
            status: "ready_for_complete",
            total,
            totals,
        })?;
        Ok(Quote {
            jws: self.key.token_of_json(counterfoil_verify::quote::TYPE, &claims)?,
            facts: QuoteFacts {
                id,
                hash: QuoteHash::of(&claims),
                total: fare.total,
                item_id,
                offer_id,
                basis,
                provider,
            },
            itinerary: fare.itinerary.clone(),
            expires_at: Timestamp::from_second(expires).unwrap_or(Timestamp::MAX),
        })
    }
}

/// Derives an offer id from the route, flights and price. The same inputs must produce the same id in every release.
fn offer_id(route: &Route, fare: &Fare) -> String {
    let flights: Vec<_> = fare
        .itinerary
        .segments
        .iter()
        .map(|segment| (&segment.flight_number, &segment.departure.local_time))
        .collect();
    let digest = Digest::of_json(&(route.item_id(), flights, fare.total.to_string()));
    format!("of_{}", hex::encode(&digest.bytes()[..12]))
}
