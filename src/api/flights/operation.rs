//! Runs a flight search or checkout, independently of the protocol that carried the request.

use std::sync::Arc;

use jiff::civil::Date;
use memchr::memmem;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::replies::{SaleReply, SearchReply};
use crate::api::common::calls::Inbound;
use crate::api::common::input;
use crate::api::{RequestMeta, Services};
use crate::authorize::{Bearer, Chains, Mandates};
use crate::flights::fares::Route;
use crate::flights::{QuoteRef, Search, SearchResult};
use crate::model::{Call, Code, Refusal, RefusalReply, Sale};

const MAX_BEARER_BYTES: usize = 8 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Search,
    Checkout,
}

impl Operation {
    pub const ALL: [Self; 2] = [Self::Search, Self::Checkout];

    pub fn name(self) -> &'static str {
        match self {
            Self::Search => "search_flights",
            Self::Checkout => "create_checkout",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|operation| operation.name() == name)
    }
}

#[derive(Deserialize)]
struct SearchRequest {
    origin: String,
    destination: String,
    departure_date: String,
    /// The number of adult passengers. It is a float because JSON Schema accepts `2.0` as an integer.
    adults: Option<f64>,
    #[serde(default)]
    airlines: Vec<String>,
}

#[derive(Deserialize)]
pub(crate) struct CheckoutRequest<'a> {
    quote_id: &'a str,
    quote_hash: Option<&'a str>,
    currency: &'a str,
    mandate_jws: Option<&'a str>,
    #[serde(borrow)]
    mandate_ap2: Option<Chains<'a>>,
}

pub(crate) enum Output {
    Quotes(Box<(SearchResult, Call)>),
    Sale(Sale),
}

impl Serialize for Output {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Quotes(found) => SearchReply::of(&found.0, &found.1).serialize(serializer),
            Self::Sale(sale) => SaleReply::of(sale).serialize(serializer),
        }
    }
}

/// Runs a flight search or checkout in its own task, and makes sure that the outcome is recorded in the ledger.
pub(crate) async fn answer(
    services: &Arc<Services>,
    protocol: &'static str,
    operation: Operation,
    meta: RequestMeta,
    input: Value,
) -> Result<Output, RefusalReply> {
    let mut inbound = services.inbound(&meta, operation.name(), protocol);
    let ours = services.clone();
    let RequestMeta { request_id, authorization, memory, .. } = meta;
    let work = async move {
        let bearer = Bearer { header: authorization.as_deref(), operation: operation.name(), input: &input };
        let _memory = memory;
        match perform(&ours, operation, &bearer, &mut inbound).await {
            Ok(output) => {
                ours.metrics.ended(&inbound.call, None);
                Ok(output)
            }
            Err(refusal) => {
                // Free the input first: under heavy load, hundreds of refusals wait for the ledger writer at once.
                let chain = input["mandate_ap2"]["checkout"].as_str().map(str::to_owned);
                drop(input);
                Err(ours.refuse(&mut inbound, refusal, chain.as_deref()).await)
            }
        }
    };
    services.detach(request_id, work).await
}

async fn perform(
    services: &Services,
    operation: Operation,
    bearer: &Bearer<'_>,
    inbound: &mut Inbound,
) -> Result<Output, Refusal> {
    services.check_capacity()?;
    if bearer.header.is_none() {
        services.admit_anonymous(inbound)?;
    }
    let documents = &services.documents;
    let call = &mut inbound.call;
    match operation {
        Operation::Search => {
            input::validate(bearer.input, &documents.search_input, Code::RequestInvalid, call)?;
            let search = read::<SearchRequest>(bearer, Code::RequestInvalid)?.read()?;
            Ok(Output::Quotes((services.flights.search(&search, bearer, call).await?, call.clone()).into()))
        }
        Operation::Checkout => {
            let check =
                |schema, call: &mut Call| input::validate(bearer.input, schema, Code::CheckoutInvalid, call);
            // The schema's patterns demand well-formed tokens and exactly one hop. The verifier enforces only the first, so
            // the hops are counted here, and the slow patterns run only to word a refusal.
            let is_one_hop =
                |chain: &str| chain.ends_with('~') && memmem::find_iter(chain.as_bytes(), "~~").count() == 1;
            let chains = ["checkout", "payment"].map(|side| bearer.input["mandate_ap2"][side].as_str());
            let has_one_hop_each = chains.into_iter().flatten().all(is_one_hop);
            check(
                if has_one_hop_each { &documents.checkout_outline } else { &documents.checkout_input },
                call,
            )?;
            let sale = checkout(services, bearer, call).await;
            sale.or_else(|refusal| check(&documents.checkout_input, call).and(Err(refusal))).map(Output::Sale)
        }
    }
}

async fn checkout(services: &Services, bearer: &Bearer<'_>, call: &mut Call) -> Result<Sale, Refusal> {
    let request: CheckoutRequest = read(bearer, Code::CheckoutInvalid)?;
    let quote = QuoteRef { id: request.quote_id, hash: request.quote_hash, currency: request.currency };
    let mandates = Mandates { jws: request.mandate_jws, ap2: request.mandate_ap2 };
    services.flights.checkout(quote, bearer, &mandates, call).await?.or_refusal()
}

/// Checks the bearer's length, and reads a call's input, which has passed its schema.
fn read<'a, T: Deserialize<'a>>(bearer: &Bearer<'a>, breach: Code) -> Result<T, Refusal> {
    if bearer.header.is_some_and(|header| header.len() > "Bearer ".len() + MAX_BEARER_BYTES) {
        return Err(Code::RequestTooLarge
            .stating(format!("The bearer is longer than the limit of {MAX_BEARER_BYTES} bytes.")));
    }
    T::deserialize(bearer.input).map_err(|_| breach.because("The input cannot be read."))
}

impl SearchRequest {
    fn read(self) -> Result<Search, Refusal> {
        let Self { origin, destination, departure_date: date, adults, airlines } = self;
        let no_day =
            |_| Code::RequestInvalid.because(format!("departure_date {date} is not a day in the calendar."));
        let departure_date = date.parse::<Date>().map_err(no_day)?;
        let adults = adults.map_or(1, |adults| adults as u32);
        Ok(Search { route: Route { origin, destination, departure_date, adults }, airlines })
    }
}
