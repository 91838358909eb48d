//! The `create_checkout` operation, which authorizes the purchase of a flight quote and then charges for it.

use async_trait::async_trait;
use counterfoil_verify::ap2::Checkout;
use counterfoil_verify::jose::Jws;
use jiff::Timestamp;

use super::Flights;
use crate::authorize::{Bearer, Caller, Mandates, OfferSource};
use crate::model::id::QuoteId;
use crate::model::{
    Call, Code, Filter, Flight, Fulfillment, Offer, PayResult, Refusal, SkuChoice, StockLimits,
};
use crate::store::{self, Db, Store, StoredQuote};

/// A request's reference to a flight quote: its id, and the hash and currency that the caller expects it to have.
pub(crate) struct QuoteRef<'a> {
    pub id: &'a str,
    pub hash: Option<&'a str>,
    pub currency: &'a str,
}

impl Flights {
    pub async fn checkout(
        &self,
        quote: QuoteRef<'_>,
        bearer: &Bearer<'_>,
        mandates: &Mandates<'_>,
        call: &mut Call,
    ) -> Result<PayResult, Refusal> {
        let verdict = self
            .authorizer
            .load_full()
            .authorize(bearer, mandates, &StoredOffer { store: &self.store, quote }, call)
            .await?;
        self.payments.pay(verdict, StockLimits::default(), None, call).await
    }
}

/// A stored flight quote, presented to the authorizer as the offer to buy.
struct StoredOffer<'a> {
    store: &'a Store,
    quote: QuoteRef<'a>,
}

fn offer(quote_id: QuoteId, quote: &StoredQuote) -> store::Result<Offer> {
    let jws = Jws::parse(&quote.jws)?;
    let flight: Flight = serde_json::from_slice(&jws.payload).map_err(store::failed)?;
    Ok(Offer {
        checkout: Checkout::from_own_jws(&jws).map_err(store::failed)?,
        correlation_id: flight.correlation_id.clone(),
        fulfillment: Fulfillment::Flight(flight),
        expires_at: quote.expires_at,
        quote_id,
    })
}

fn choice(quote: &StoredQuote) -> store::Result<SkuChoice> {
    let claims = Jws::parse(&quote.jws)?.claims()?;
    let claims = serde_json::Value::from(claims);
    let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
    let item = &claims["line_items"][0]["item"];
    let leg = |segment: &serde_json::Value| {
        format!("{} at {}", text(&segment["flight_number"]), text(&segment["departure"]["local_time"]))
    };
    let legs: Vec<_> = claims["itinerary"]["segments"].as_array().into_iter().flatten().map(leg).collect();
    Ok(SkuChoice {
        sku: text(&claims["offer_id"]),
        title: format!("{}, on {}", text(&item["title"]), legs.join(" and ")),
        amount: item["price"].as_u64().unwrap_or_default(),
    })
}

#[async_trait]
impl OfferSource for StoredOffer<'_> {
    async fn find(&self, caller: &Caller, _: Option<&str>) -> Result<Option<Offer>, Refusal> {
        let Some(id) = QuoteId::parse(self.quote.id) else { return Ok(None) };
        let (quote, id) = self.store.look_up(move |db| Ok((db.quote(&id)?, id))).await?;
        let ours = quote.filter(|quote| quote.buyer.is_none() || quote.buyer == caller.owner());
        Ok(ours.map(|quote| offer(id, &quote)).transpose()?)
    }

    /// Returns the options of the search that made this quote.
    async fn choices(&self, wanted: &Offer) -> Result<Vec<SkuChoice>, Refusal> {
        let own = Filter { quote_id: Some(wanted.quote_id.to_string()), limit: Some(1), ..Filter::default() };
        let read = move |db: &mut Db| {
            let Some(issued) = db.entries(&own)?.pop() else { return Ok(Vec::new()) };
            let search = Filter {
                request_id: issued.fact("request_id").map(Into::into),
                kind: Some(issued.kind.clone()),
                ..Filter::default()
            };
            let mut choices = Vec::new();
            for entry in db.entries(&search)? {
                let Some(id) = entry.fact("quote_id").and_then(QuoteId::parse) else { continue };
                choices.extend(db.quote(&id)?.as_ref().map(choice).transpose()?);
            }
            Ok(choices)
        };
        Ok(self.store.read(read).await?)
    }

    fn confirm(&self, offer: &Offer, now: Timestamp) -> Result<(), Refusal> {
        let QuoteRef { hash, currency, .. } = self.quote;
        if offer.expires_at <= now {
            return Err(Code::QuoteUnavailable.stating(format!("The quote expired at {}.", offer.expires_at)));
        }
        let our_hash = offer.checkout.quote_hash().to_string();
        let our_currency = offer.total().currency();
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
        Ok(())
    }
}
