//! The JSON replies to a flight search and a purchase. Their schemas are in `schemas/`.

use counterfoil_verify::id::{DocumentHash, EntryHash, QuoteHash};
use counterfoil_verify::money::Currency;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::flights::fares::Itinerary;
use crate::flights::{Quote, SearchResult};
use crate::model::id::{AttemptId, CorrelationId, OrderId, PaymentId, QuoteId, RequestId};
use crate::model::{Ap2Receipts, Attribution, Call, Fulfillment, RailMode, Sale};

/// The `evidence` object of a reply: identifies the seller, its signing key, and the ledger entries for the call.
#[derive(Serialize)]
struct Evidence<'a> {
    agent_card_sha256: DocumentHash,
    audit_hash: Option<EntryHash>,
    #[serde(skip_serializing_if = "Option::is_none")]
    completion_hash: Option<EntryHash>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fallback: Option<Fallback<'a>>,
    merchant_domain: String,
    merchant_id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    quote_hash: Option<QuoteHash>,
    signer: Signer<'a>,
}

#[derive(Serialize)]
struct Signer<'a> {
    key_url: String,
    kid: &'a str,
    spiffe_id: &'a str,
}

#[derive(Serialize)]
struct Fallback<'a> {
    from: &'a str,
    reason: &'a str,
}

impl<'a> Evidence<'a> {
    fn of(by: &'a Attribution, audit_hash: Option<EntryHash>) -> Self {
        let key_url = format!("{}/.well-known/spiffe-svid.json?kid={}", by.public_url, by.kid());
        Self {
            agent_card_sha256: by.agent_card_hash,
            audit_hash,
            completion_hash: None,
            fallback: None,
            merchant_domain: by.public_url.host(),
            merchant_id: &by.merchant_id,
            provider: None,
            quote_hash: None,
            signer: Signer { key_url, kid: by.kid(), spiffe_id: &by.spiffe_id },
        }
    }
}

#[derive(Serialize)]
pub(super) struct SearchReply<'a> {
    correlation_id: &'a CorrelationId,
    evidence: Evidence<'a>,
    options: Vec<QuoteOption<'a>>,
    quote: Option<QuoteOption<'a>>,
    request_id: &'a RequestId,
}

#[derive(Clone, Serialize)]
struct QuoteOption<'a> {
    audit_hash: EntryHash,
    basis: &'a [&'a str],
    currency: Currency,
    expires_at: Timestamp,
    id: &'a QuoteId,
    itinerary: &'a Itinerary,
    offer_id: &'a str,
    quote_hash: QuoteHash,
    quote_jws: &'a str,
    total: u64,
}

impl<'a> SearchReply<'a> {
    pub fn of(found: &'a SearchResult, call: &'a Call) -> Self {
        let option =
            |(Quote { facts, itinerary, expires_at, jws }, entry): (&'a Quote, &EntryHash)| QuoteOption {
                audit_hash: *entry,
                basis: &facts.basis,
                currency: facts.total.currency(),
                expires_at: *expires_at,
                id: &facts.id,
                itinerary,
                offer_id: &facts.offer_id,
                quote_hash: facts.hash,
                quote_jws: jws,
                total: facts.total.minor(),
            };
        let options: Vec<_> = found.quotes.iter().zip(&found.entries).map(option).collect();
        let evidence = Evidence {
            provider: Some(found.provider),
            fallback: found.fallback.as_deref().map(|reason| Fallback { from: "serpapi", reason }),
            ..Evidence::of(&found.signed_by, found.entries.last().copied())
        };
        Self {
            correlation_id: &call.correlation_id,
            evidence,
            quote: options.first().cloned(),
            options,
            request_id: &call.request_id,
        }
    }
}

/// The JSON reply to a successful purchase. It is built only from the stored sale, so a repeated request gets an
/// identical copy in its `error.original` field.
#[derive(Serialize)]
pub(crate) struct SaleReply<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    ap2: Option<&'a Ap2Receipts>,
    checkout: Purchased<'a>,
    correlation_id: &'a CorrelationId,
    evidence: Evidence<'a>,
    order_id: OrderId,
    payment_intent: PaymentIntent<'a>,
    receipt_jws: &'a str,
    request_id: &'a RequestId,
    settlement: Settled<'a>,
}

/// The `checkout` object of a purchase reply: what was bought, and for how much.
#[derive(Serialize)]
pub(crate) struct Purchased<'a> {
    amount: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    basis: Option<&'a Vec<String>>,
    currency: Currency,
    #[serde(skip_serializing_if = "Option::is_none")]
    itinerary: Option<&'a RawValue>,
    merchant_id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    offer_id: Option<&'a String>,
    quote_hash: QuoteHash,
    quote_id: &'a QuoteId,
}

#[derive(Serialize)]
struct PaymentIntent<'a> {
    id: &'a PaymentId,
    idempotency_key: &'a AttemptId,
    source: RailMode,
    status: &'a str,
}

/// The `settlement` object of a purchase reply: the payment's outcome.
#[derive(Serialize)]
struct Settled<'a> {
    charged: bool,
    outcome: &'a str,
    payment_status: &'a str,
    rail: RailMode,
}

impl<'a> Purchased<'a> {
    pub fn of(Sale { attempt, proof: settlement }: &'a Sale) -> Self {
        let details = &attempt.details;
        let flight = if let Fulfillment::Flight(flight) = &details.fulfillment { Some(flight) } else { None };
        Self {
            amount: details.amount.minor(),
            basis: flight.map(|flight| &flight.basis),
            currency: details.amount.currency(),
            itinerary: flight.map(|flight| &*flight.itinerary),
            merchant_id: &settlement.signed_by.merchant_id,
            offer_id: flight.map(|flight| &flight.offer_id),
            quote_hash: details.quote_hash,
            quote_id: &attempt.quote_id,
        }
    }
}

impl<'a> SaleReply<'a> {
    pub fn of(sale: &'a Sale) -> Self {
        let Sale { attempt, proof: settlement } = sale;
        let details = &sale.attempt.details;
        let rail = details.rail;
        let status = &settlement.payment_status;
        Self {
            ap2: settlement.ap2.as_ref(),
            checkout: Purchased::of(sale),
            correlation_id: &settlement.correlation_id,
            evidence: Evidence {
                completion_hash: Some(settlement.completion_entry),
                quote_hash: Some(details.quote_hash),
                ..Evidence::of(&settlement.signed_by, Some(settlement.payment_entry))
            },
            order_id: sale.order_id(),
            payment_intent: PaymentIntent {
                id: &settlement.payment,
                idempotency_key: &attempt.id,
                source: rail,
                status,
            },
            receipt_jws: &settlement.receipt_jws,
            request_id: &settlement.request_id,
            settlement: Settled {
                charged: details.is_charged(),
                outcome: details.outcome(),
                payment_status: status,
                rail,
            },
        }
    }
}
