//! What is being bought: one signed checkout, whichever door it came through.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::caller::Caller;
use super::history::History;
use super::mandate::{Grant, Mandate};
use super::shop::{Basket, Completion};
use super::{Code, Refusal, Seller, Trail};
use crate::ap2::Checkout;
use crate::id::{CorrelationId, QuoteId};
use crate::jose::Jws;
use crate::money::Money;
use crate::store::{self, StoredQuote};

pub(crate) struct Offer {
    pub quote_id: QuoteId,

    pub checkout: Checkout,
    pub goods: Goods,
    correlation_id: CorrelationId,
    expires_at: Timestamp,
}

/// What a reply needs to say about the purchase, kept with the reservation.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Goods {
    Flight(Flight),
    Basket(Basket),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Flight {
    pub offer_id: String,
    pub basis: Vec<String>,
    pub itinerary: Value,
    provider: String,
    correlation_id: CorrelationId,
}

impl Offer {
    pub fn new(
        quote_id: QuoteId,
        checkout: Checkout,
        goods: Goods,
        correlation_id: CorrelationId,
        expires_at: Timestamp,
    ) -> Self {
        Self { quote_id, checkout, goods, correlation_id, expires_at }
    }

    fn from_quote(quote_id: QuoteId, quote: &StoredQuote) -> store::Result<Self> {
        let jws = Jws::parse(&quote.jws)?;
        let flight: Flight = serde_json::from_slice(&jws.payload).map_err(store::failed)?;
        Ok(Self {
            checkout: Checkout::from_own_jws(&jws).map_err(store::failed)?,
            correlation_id: flight.correlation_id.clone(),
            goods: Goods::Flight(flight),
            expires_at: quote.expires_at,
            quote_id,
        })
    }

    pub fn total(&self) -> Money {
        self.checkout.total()
    }

    pub fn is_invented(&self) -> bool {
        matches!(&self.goods, Goods::Flight(flight) if flight.provider == "fixture")
    }

    pub fn describe(&self, trail: &mut Trail) {
        trail.correlate_with(&self.correlation_id);
        trail.note("quote_id", &self.quote_id);
        trail.note("quote_hash", self.checkout.quote_hash());
        trail.note("amount", self.total().minor());
        trail.note("currency", self.total().currency());
    }
}

/// The offer as a call names it.
pub(super) enum Wanted<'a> {
    Quote { id: &'a str, hash: Option<&'a str>, currency: &'a str },
    Session(&'a Completion<'a>),
}

impl Wanted<'_> {
    /// The offer if this caller may see it, even when expired, and what has been spent so far.
    pub async fn look_up(
        &self,
        seller: &Seller,
        caller: &Caller,
        mandate: &dyn Mandate,
        grant: &Arc<Grant>,
    ) -> Result<(Option<Offer>, History), Refusal> {
        let (owner, grant) = (caller.owner(), grant.clone());
        let id = match self {
            Self::Quote { id, .. } => QuoteId::parse(id),
            Self::Session(completion) => {
                let offer = completion.offer(seller, mandate.checkout_jwt()).await?;
                return Ok(seller
                    .store
                    .look_up(move |db| Ok((History::read(db, &offer.quote_id, &grant)?, offer)))
                    .await
                    .map(|(history, offer)| (Some(offer), history))?);
            }
        };
        let Some(id) = id else { return Ok((None, History::default())) };
        let found = seller.store.look_up(move |db| {
            let quote = db.quote(&id)?.filter(|quote| quote.buyer.is_none() || quote.buyer == owner);
            let history = History::read(db, &id, &grant)?;
            Ok((quote.map(|quote| Offer::from_quote(id, &quote)).transpose()?, history))
        });
        Ok(found.await?)
    }

    /// The offer is still open, and is what the call says it is.
    pub fn confirm(&self, offer: Option<Offer>, now: Timestamp) -> Result<Offer, Refusal> {
        let offer = offer.ok_or_else(|| {
            Code::QuoteUnavailable.because("This seller has no quote with that id for you.")
        })?;
        let (hash, currency) = match *self {
            Self::Quote { hash, currency, .. } => (hash, currency),
            Self::Session(completion) => return completion.confirm(&offer, now).map(|()| offer),
        };
        if offer.expires_at <= now {
            return Err(Code::QuoteUnavailable.because(format!("The quote expired at {}.", offer.expires_at)));
        }
        let (our_hash, our_currency) = (offer.checkout.quote_hash().to_string(), offer.total().currency());
        if let Some(hash) = hash.filter(|hash| *hash != our_hash) {
            return Err(
                Code::QuoteHashMismatch.because(format!("quote_hash is {hash}; expected {our_hash}."))
            );
        }
        if currency != our_currency.code() {
            return Err(
                Code::CurrencyMismatch.because(format!("currency is {currency}; expected {our_currency}."))
            );
        }
        Ok(offer)
    }
}
