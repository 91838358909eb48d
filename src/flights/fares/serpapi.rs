//! Fetching Google Flights fares through SerpApi, which returns prices but cannot book.

use std::time::Duration;

use anyhow::Context as _;
use counterfoil_verify::money::{Currency, Money};
use jiff::civil::DateTime;
use rust_decimal::Decimal;
use serde::Deserialize;
use serde_json::{Number, Value};

use super::{Fare, Itinerary, Layover, Route, Segment, Stop};
use crate::config::Secret;
use crate::http::client;
use crate::util::base_url::BaseUrl;

const TIME_LIMIT: Duration = Duration::from_secs(20);
const MAX_REPLY_BYTES: usize = 4 << 20;

pub(crate) struct SerpApi {
    client: reqwest::Client,
    url: String,
    key: Secret,
    currency: Currency,
}

impl SerpApi {
    pub fn new(base_url: Option<&BaseUrl>, key: Option<Secret>, currency: Currency) -> anyhow::Result<Self> {
        let key = key.context("fares.source is \"serpapi\", so set SERPAPI_API_KEY")?;
        let base = base_url.map_or("https://serpapi.com", |url| url.as_str());
        Ok(Self {
            client: client::client_for(base, TIME_LIMIT)?,
            url: format!("{base}/search.json"),
            key,
            currency,
        })
    }

    /// Searches SerpApi for one-way fares on a route. Errors never quote SerpApi's text, because it could contain the
    /// API key.
    pub async fn search(&self, route: &Route, airlines: &[String]) -> Result<Vec<Fare>, String> {
        let date = route.departure_date.to_string();
        let adults = route.adults.to_string();
        let airlines = airlines.join(",");
        let query = [
            ("engine", "google_flights"),
            ("type", "2"), // one way
            ("departure_id", &route.origin),
            ("arrival_id", &route.destination),
            ("outbound_date", &date),
            ("adults", &adults),
            ("include_airlines", &airlines),
            ("currency", self.currency.code()),
            ("hl", "en"),
            ("api_key", &self.key.0),
        ];
        let query: Vec<_> = query.into_iter().filter(|(_, value)| !value.is_empty()).collect();
        let reply = client::send(self.client.get(&self.url).query(&query), MAX_REPLY_BYTES)
            .await
            .map_err(|error| error.to_string())?;
        if reply.status != 200 {
            return Err(format!("it answered {}", reply.status));
        }
        let body: Value = serde_json::from_slice(&reply.body).map_err(|_| "its answer is not JSON")?;
        if body["search_parameters"]["currency"]
            .as_str()
            .is_some_and(|currency| currency != self.currency.code())
        {
            return Err("it answered in another currency".into());
        }
        if body["error"].as_str().is_some_and(|error| !error.contains("returned any results")) {
            return Err("it reported an error".into());
        }
        let options =
            ["best_flights", "other_flights"].into_iter().filter_map(|list| body[list].as_array()).flatten();
        Ok(options.filter_map(|option| Journey::deserialize(option).ok()?.into_fare(self.currency)).collect())
    }
}

/// One flight option in SerpApi's reply. An option is skipped if it has no price or would not fit the quote's schema.
#[derive(Deserialize)]
struct Journey {
    /// The price for all passengers together, in major units.
    price: Number,
    flights: Vec<Flight>,
    #[serde(default)]
    layovers: Vec<Wait>,
    total_duration: Option<u32>,
}

#[derive(Deserialize)]
struct Flight {
    flight_number: String,
    airline: Option<String>,
    departure_airport: Airport,
    arrival_airport: Airport,
    duration: Option<u32>,
    airplane: Option<String>,
    travel_class: Option<String>,
}

#[derive(Deserialize)]
struct Airport {
    id: String,
    name: Option<String>,
    time: DateTime,
}

/// A layover in SerpApi's reply.
#[derive(Deserialize)]
struct Wait {
    id: String,
    name: Option<String>,
    duration: Option<u32>,
    #[serde(default)]
    overnight: bool,
}

impl Journey {
    fn into_fare(self, currency: Currency) -> Option<Fare> {
        let major: Decimal = self.price.to_string().parse().ok()?;
        let total = Money::floor_of_major(major, currency)
            .ok()
            .filter(|total| total.minor() > 0 && total.major() == major)?;
        let segments: Vec<_> = self.flights.into_iter().map(Flight::into_segment).collect::<Option<_>>()?;
        let layover = |wait: Wait| Layover {
            airport: wait.id,
            airport_name: wait.name,
            duration_minutes: wait.duration,
            overnight: wait.overnight,
        };
        let itinerary = Itinerary {
            stops: segments.len().checked_sub(1)?,
            segments,
            layovers: self.layovers.into_iter().map(layover).collect(),
            total_duration_minutes: self.total_duration,
        };
        Some(Fare { total, itinerary })
    }
}

impl Flight {
    fn into_segment(self) -> Option<Segment> {
        let (designator, number) =
            self.flight_number.split_once(' ').or(self.flight_number.split_at_checked(2))?;
        let digits = number.strip_suffix(|c: char| c.is_ascii_uppercase()).unwrap_or(number);
        let well_formed = matches!((designator.len(), digits.len()), (2..=3, 1..=4))
            && designator.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
            && digits.bytes().all(|byte| byte.is_ascii_digit());
        Some(Segment {
            flight_number: well_formed.then_some(self.flight_number)?,
            airline: self.airline,
            departure: self.departure_airport.into_stop()?,
            arrival: self.arrival_airport.into_stop()?,
            duration_minutes: self.duration,
            aircraft: self.airplane,
            travel_class: self.travel_class,
        })
    }
}

impl Airport {
    fn into_stop(self) -> Option<Stop> {
        let is_code = self.id.len() == 3 && self.id.bytes().all(|byte| byte.is_ascii_uppercase());
        is_code.then(|| Stop {
            airport: self.id,
            airport_name: self.name,
            local_time: self.time.strftime("%Y-%m-%dT%H:%M").to_string(),
        })
    }
}
