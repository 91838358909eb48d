//! The `search_flights` operation, which finds fares and returns them as signed quotes.

use std::sync::Arc;

use counterfoil_verify::id::EntryHash;

use super::fares::{self, Fare, Route};
use super::quote::QuoteSigner;
use super::{Flights, Quote};
use crate::authorize::{Bearer, Caller};
use crate::model::{Attribution, Call, Code, Event, Refusal};
use crate::store::packing::pack;
use crate::store::{self, Command, StoredQuote, Tx};
use crate::util::clock;

pub(crate) struct Search {
    pub route: Route,
    pub airlines: Vec<String>,
}

pub(crate) struct SearchResult {
    pub quotes: Arc<[Quote]>,
    /// The hash of each quote's ledger entry, in the same order as `quotes`.
    pub entries: Vec<EntryHash>,
    pub provider: &'static str,
    /// Why made-up sample fares were returned instead of real ones from the SerpApi search service. `None` if there was
    /// no such fallback.
    pub fallback: Option<String>,
    pub signed_by: Attribution,
}

impl Flights {
    pub async fn search(
        &self,
        Search { route, airlines }: &Search,
        bearer: &Bearer<'_>,
        call: &mut Call,
    ) -> Result<SearchResult, Refusal> {
        self.check_route(route)?;
        let caller = self.authorizer.load_full().identify(bearer, call).await?;
        let is_stranger = matches!(caller, Caller::Anonymous) || caller.guest().is_some();
        let found = self.fares.find(route, airlines, is_stranger).await?;
        let payable = self.payable(&found.fares)?;
        let instance = self.keyring.instance();
        let signer = QuoteSigner {
            seller: &self.seller,
            key: &instance.key,
            provider: found.provider,
            correlation_id: &call.correlation_id,
            issued: self.clock.now().as_second(),
            seconds: self.quote_seconds,
            route,
            airlines,
        };
        let chosen = fares::choose(&payable, airlines).into_iter();
        let quotes: Arc<[_]> = chosen
            .map(|(fare, basis)| signer.sign(self.clock.fresh(), fare, basis))
            .collect::<Result<_, _>>()?;
        if quotes.is_empty() {
            let Route { origin, destination, departure_date, .. } = route;
            let on =
                if airlines.is_empty() { String::new() } else { format!(" with {}", airlines.join(" or ")) };
            return Err(Code::NoFlights
                .because(format!("No flight goes from {origin} to {destination} on {departure_date}{on}.")));
        }
        let record = |quote: &Quote| {
            Ok(StoredQuote { jws: pack(&quote.jws)?, buyer: caller.owner(), expires_at: quote.expires_at })
        };
        let records = quotes.iter().map(record).collect::<store::Result<_>>()?;
        let entries =
            self.store.run(AddQuotes { quotes: quotes.clone(), records, call: call.clone() }).await?;
        Ok(SearchResult {
            quotes,
            entries,
            provider: found.provider,
            fallback: found.fallback,
            signed_by: self.seller.attribution(&instance.document.spiffe_id),
        })
    }

    fn check_route(&self, Route { origin, destination, departure_date, .. }: &Route) -> Result<(), Refusal> {
        let today = clock::day(self.clock.now());
        let invalid = |why: String| Err(Code::RequestInvalid.because(why));
        if origin == destination {
            return invalid(format!("origin and destination are both {origin}."));
        }
        if *departure_date < today {
            return invalid(format!(
                "departure_date {departure_date} is in the past; today is {today} in UTC."
            ));
        }
        Ok(())
    }

    /// Rounds each fare to a total that the payment processor can charge, and drops the fares that it cannot charge.
    fn payable(&self, fares: &[Fare]) -> Result<Vec<Fare>, Refusal> {
        let payable = |fare: &Fare| {
            let total = self.rail.chargeable(fare.total).ok().filter(|total| total.minor() > 0)?;
            Some(Fare { total, itinerary: fare.itinerary.clone() })
        };
        let payable: Vec<_> = fares.iter().filter_map(payable).collect();
        match fares.first().filter(|_| payable.is_empty()).map(|fare| self.rail.chargeable(fare.total)) {
            Some(Err(why)) => {
                Err(Code::NoFlights.because(format!("No fare on this route can be charged. {why}")))
            }
            _ => Ok(payable),
        }
    }
}

struct AddQuotes {
    quotes: Arc<[Quote]>,
    records: Vec<StoredQuote<Vec<u8>>>,
    call: Call,
}

impl Command for AddQuotes {
    type Output = Vec<EntryHash>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let add = |(Quote { facts, .. }, record): (&Quote, _)| {
            tx.add_quote(&facts.id, record)?;
            tx.append(&self.call, &Event::Quoted(facts))
        };
        self.quotes.iter().zip(&self.records).map(add).collect()
    }
}
