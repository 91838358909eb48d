//! Routes, fares and itineraries, and choosing which fares to quote.

use counterfoil_verify::money::Money;
use jiff::civil::Date;
use serde::Serialize;

/// A one-way journey to search for: the airports, the date and the number of adults.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Route {
    pub adults: u32,
    pub departure_date: Date,
    pub destination: String,
    pub origin: String,
}

impl Route {
    /// Returns the item id of a flight on this route. It depends only on the route, so a buyer can authorize that item
    /// in a mandate before any search.
    pub fn item_id(&self) -> String {
        format!("flight:{}-{}:{}:{}", self.origin, self.destination, self.departure_date, self.adults)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fare {
    /// The price for all passengers together.
    pub total: Money,
    pub itinerary: Itinerary,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Itinerary {
    pub layovers: Vec<Layover>,
    pub segments: Vec<Segment>,
    pub stops: usize,
    pub total_duration_minutes: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Segment {
    pub aircraft: Option<String>,
    pub airline: Option<String>,
    pub arrival: Stop,
    pub departure: Stop,
    pub duration_minutes: Option<u32>,
    pub flight_number: String,
    pub travel_class: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Stop {
    pub airport: String,
    pub airport_name: Option<String>,
    pub local_time: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Layover {
    pub airport: String,
    pub airport_name: Option<String>,
    pub duration_minutes: Option<u32>,
    pub overnight: bool,
}

impl Segment {
    /// Returns the airline code at the start of the flight number.
    fn designator(&self) -> &str {
        let number = &self.flight_number;
        number.split_once(' ').map(|(code, _)| code).or(number.get(..2)).unwrap_or(number)
    }
}

/// Returns the cheapest and the fastest fare flown entirely by `airlines` (any airline, if empty), each with its
/// labels, "cheapest" or "fastest". A fare that is both appears once, with both labels.
pub(crate) fn choose<'a>(fares: &'a [Fare], airlines: &[String]) -> Vec<(&'a Fare, Vec<&'static str>)> {
    let flown_by_choice =
        |segment: &Segment| airlines.is_empty() || airlines.iter().any(|code| code == segment.designator());
    let eligible = fares.iter().filter(|fare| fare.itinerary.segments.iter().all(flown_by_choice));
    let minutes = |fare: &Fare| fare.itinerary.total_duration_minutes.unwrap_or(u32::MAX);
    let cheapest = eligible.clone().min_by_key(|fare| (fare.total.minor(), minutes(fare)));
    let fastest = eligible.min_by_key(|fare| (minutes(fare), fare.total.minor()));
    match cheapest.zip(fastest) {
        None => Vec::new(),
        Some((cheapest, fastest)) if cheapest == fastest => vec![(cheapest, vec!["cheapest", "fastest"])],
        Some((cheapest, fastest)) => vec![(cheapest, vec!["cheapest"]), (fastest, vec!["fastest"])],
    }
}
