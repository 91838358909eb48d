//! `search_flights`: fares become signed quotes.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::caller::Caller;
use super::{Code, Refusal, Seller, Trail, sourcing};
use crate::clock;
use crate::fares::{self, Fare, Route};
use crate::id::{QuoteHash, QuoteId};
use crate::identity::Instance;
use crate::jose::json::without_nulls;
use crate::jose::{Digest, Jws};
use crate::ledger::EntryType;
use crate::store::StoredQuote;

pub(super) struct Request {
    route: Route,
    airlines: Vec<String>,
}

impl Request {
    /// Reads an input that has passed the schema.
    pub fn read(input: &Value, now: Timestamp) -> Result<Self, Refusal> {
        let invalid = |why: String| Code::RequestInvalid.because(why);
        let text = |name: &str| input[name].as_str().unwrap_or_default().to_owned();
        let (date, today) = (text("departure_date"), clock::day(now));
        let route = Route {
            origin: text("origin"),
            destination: text("destination"),
            departure_date: date
                .parse()
                .map_err(|_| invalid(format!("departure_date {date} is not a day in the calendar.")))?,
            adults: input["adults"].as_u64().and_then(|adults| adults.try_into().ok()).unwrap_or(1),
        };
        if route.origin == route.destination {
            return Err(invalid(format!("origin and destination are both {}.", route.origin)));
        }
        if route.departure_date < today {
            return Err(invalid(format!("departure_date {date} is in the past; today is {today} in UTC.")));
        }
        let airlines =
            input["airlines"].as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned);
        Ok(Self { route, airlines: airlines.collect() })
    }
}

pub(super) async fn run(
    seller: &Seller,
    request: Request,
    caller: &Caller,
    trail: &Trail,
) -> Result<Value, Refusal> {
    let found = sourcing::find(seller, &request.route, &request.airlines, caller).await?;
    let instance = seller.instance();
    let (mut options, mut records) = (Vec::new(), Vec::new());
    let payable = |fare: &Fare| {
        let total = seller.rail.chargeable(fare.total).ok().filter(|total| total.minor() > 0)?;
        Some(Fare { total, itinerary: fare.itinerary.clone() })
    };
    let payable: Vec<_> = found.fares.iter().filter_map(payable).collect();
    if payable.is_empty()
        && let Some(Err(why)) = found.fares.first().map(|fare| seller.rail.chargeable(fare.total))
    {
        return Err(Code::NoFlights.because(format!("No fare on this route can be charged. {why}")));
    }
    for (fare, basis) in fares::choose(&payable, &request.airlines) {
        let quote = Quote { id: QuoteId::fresh(), request: &request, fare, basis, provider: found.provider };
        let (option, stored) = quote.sign(seller, &instance, trail, caller.owner())?;
        let facts = trail.facts(json!({
            "quote_id": quote.id,
            "quote_hash": option["quote_hash"],
            "amount": fare.total.minor(),
            "currency": fare.total.currency(),
            "item_id": request.route.item_id(),
            "offer_id": option["offer_id"],
            "basis": quote.basis,
            "provider": found.provider,
        }));
        options.push(option);
        records.push((quote.id, stored, facts));
    }
    if options.is_empty() {
        let Route { origin, destination, departure_date, .. } = &request.route;
        let on = if request.airlines.is_empty() {
            String::new()
        } else {
            format!(" with {}", request.airlines.join(" or "))
        };
        return Err(Code::NoFlights
            .because(format!("No flight goes from {origin} to {destination} on {departure_date}{on}.")));
    }

    let (signer, correlation_id) = (instance.clone(), trail.correlation_id.clone());
    let stored = seller.store.write(move |tx| {
        let record = |(id, quote, facts)| {
            tx.add_quote(&id, &quote)?;
            tx.append(&signer, EntryType::QuoteCreated, &correlation_id, facts)
        };
        records.into_iter().map(record).collect::<Result<Vec<_>, _>>()
    });
    let hashes = stored.await?;
    for (option, hash) in options.iter_mut().zip(&hashes) {
        option["audit_hash"] = json!(hash);
    }
    let evidence =
        json!({"provider": found.provider, "fallback": found.fallback, "audit_hash": hashes.last()});
    Ok(json!({
        "correlation_id": trail.correlation_id,
        "request_id": trail.request_id,
        "quote": options.first(),
        "options": options,
        "evidence": seller.evidence(&instance, evidence),
    }))
}

struct Quote<'a> {
    id: QuoteId,
    request: &'a Request,
    fare: &'a Fare,
    basis: Vec<&'static str>,
    provider: &'static str,
}

impl Quote<'_> {
    /// The option for the reply, and the record for the store.
    fn sign(
        &self,
        seller: &Seller,
        by: &Instance,
        trail: &Trail,
        buyer: Option<String>,
    ) -> Result<(Value, StoredQuote), Refusal> {
        let (merchant, url, route) =
            (&seller.config.merchant, &seller.config.public_url, &self.request.route);
        let (total, currency) = (self.fare.total.minor(), self.fare.total.currency());
        let issued = seller.clock.now().as_second();
        let expires = issued + i64::from(seller.config.quotes.ttl_seconds);
        let expires_at = Timestamp::from_second(expires).unwrap_or(Timestamp::MAX);
        let offer_id = self.offer_id();
        let totals = json!([{"type": "subtotal", "amount": total}, {"type": "total", "amount": total}]);
        let party = if route.adults == 1 { "adult" } else { "adults" };
        let title = format!(
            "Flight {} to {}, {}, {} {party}",
            route.origin, route.destination, route.departure_date, route.adults
        );
        let claims = without_nulls(json!({
            "iss": url,
            "jti": self.id,
            "iat": issued,
            "exp": expires,
            "merchant_id": merchant.id,
            "currency": currency,
            "total": total,
            "offer_id": offer_id,
            "basis": self.basis,
            "route": route,
            "itinerary": self.fare.itinerary,
            "provider": self.provider,
            "correlation_id": trail.correlation_id,
            "airlines": Some(&self.request.airlines).filter(|airlines| !airlines.is_empty()),
            "id": self.id,
            "merchant": {"id": merchant.id, "name": merchant.name, "website": url},
            "line_items": [{"id": offer_id, "item": {"id": route.item_id(), "title": title, "price": total}, "quantity": 1, "totals": totals}],
            "status": "ready_for_complete",
            "totals": totals,
            "links": [],
        }));
        let jws = by.key.token("quote+jwt", &claims)?;
        let option = json!({
            "id": self.id,
            "basis": self.basis,
            "offer_id": offer_id,
            "total": total,
            "currency": currency,
            "itinerary": self.fare.itinerary,
            "expires_at": expires_at,
            "quote_jws": jws,
            "quote_hash": QuoteHash::of(Jws::parse(&jws)?.payload),
        });
        Ok((option, StoredQuote { jws, buyer, expires_at }))
    }

    fn offer_id(&self) -> String {
        let flights = self
            .fare
            .itinerary
            .segments
            .iter()
            .map(|segment| (&segment.flight_number, &segment.departure.local_time));
        let identity =
            json!([self.request.route.item_id(), flights.collect::<Vec<_>>(), self.fare.total.to_string()]);
        format!("of_{}", hex::encode(&Digest::of(identity.to_string()).bytes()[..12]))
    }
}
