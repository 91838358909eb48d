//! A fare source that invents flights. The same search always returns the same flights.

use std::sync::LazyLock;

use counterfoil_verify::jose::Digest;
use counterfoil_verify::money::{Currency, Money};
use jiff::SignedDuration;
use jiff::civil::DateTime;
use serde::Deserialize;

use super::{Fare, Itinerary, Layover, Route, Segment, Stop};

const LONGEST_NONSTOP_KM: f64 = 14_000.0;

static NETWORK: LazyLock<Network> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../fixtures/flight-network.json")).unwrap_or_default()
});

#[derive(Default, Deserialize)]
struct Network {
    airports: Vec<Airport>,
    airlines: Vec<Airline>,
}

#[derive(Clone, Deserialize)]
struct Airport {
    code: String,
    name: Option<String>,
    latitude: f64,
    longitude: f64,
    utc_offset_hours: i64,
}

#[derive(Deserialize)]
struct Airline {
    code: String,
    name: String,
    hub: String,
}

/// Returns a pseudo-random number below `bound` that depends only on `seed` and `purpose`.
fn pick(seed: &str, purpose: &str, bound: u32) -> u32 {
    let [a, b, c, d, ..] = *Digest::of(format!("{seed}/{purpose}")).bytes();
    u32::from_be_bytes([a, b, c, d]) % bound
}

impl Airport {
    /// Returns the fixture airport with this code. An unknown code gets an invented location in Europe.
    fn find(code: &str) -> Self {
        NETWORK.airports.iter().find(|airport| airport.code == code).cloned().unwrap_or_else(|| Self {
            code: code.into(),
            name: None,
            latitude: f64::from(37 + pick(code, "latitude", 22)),
            longitude: f64::from(pick(code, "longitude", 25)),
            utc_offset_hours: 1,
        })
    }

    fn km_to(&self, other: &Self) -> f64 {
        let from = self.latitude.to_radians();
        let to = other.latitude.to_radians();
        let cosine = from.sin() * to.sin()
            + from.cos() * to.cos() * (self.longitude - other.longitude).to_radians().cos();
        6371.0 * cosine.clamp(-1.0, 1.0).acos()
    }

    fn local(&self, utc: DateTime) -> DateTime {
        utc.saturating_add(SignedDuration::from_hours(self.utc_offset_hours))
    }

    fn stop(&self, utc: DateTime) -> Stop {
        let local_time = self.local(utc).strftime("%Y-%m-%dT%H:%M").to_string();
        Stop { airport: self.code.clone(), airport_name: self.name.clone(), local_time }
    }
}

/// Invents one fare per airline for a route. A flight from or to the airline's hub is nonstop, and most others connect
/// through the hub.
pub(crate) fn fares(route: &Route, currency: Currency) -> Vec<Fare> {
    let origin = Airport::find(&route.origin);
    let destination = Airport::find(&route.destination);
    let direct_km = origin.km_to(&destination);
    let fare = |airline: &Airline| {
        let seed = format!("{}{}{}{}", route.origin, route.destination, route.departure_date, airline.code);
        let hub = Airport::find(&airline.hub);
        let detour_km = origin.km_to(&hub) + hub.km_to(&destination) - direct_km;
        let at_home = hub.code == origin.code || hub.code == destination.code;
        let nonstop = at_home
            || (direct_km < LONGEST_NONSTOP_KM && detour_km < 2500.0 && pick(&seed, "nonstop", 5) == 0);
        let path = if nonstop { vec![&origin, &destination] } else { vec![&origin, &hub, &destination] };
        let base =
            if nonstop { 6500.0 + 5.5 * direct_km } else { 4500.0 + 4.5 * direct_km + 6.0 * detour_km };
        let seat = base as u64 * u64::from(85 + pick(&seed, "price", 45)) / 5000 * 50;
        let total = Money::new(seat * u64::from(route.adults), currency).ok()?;
        Some(Fare { total, itinerary: itinerary(route, airline, &path, &seed) })
    };
    NETWORK.airlines.iter().filter_map(fare).collect()
}

fn itinerary(route: &Route, airline: &Airline, path: &[&Airport], seed: &str) -> Itinerary {
    let later = |at: DateTime, minutes: i64| at.saturating_add(SignedDuration::from_mins(minutes));
    let offset_minutes = path.first().map_or(0, |origin| 60 * origin.utc_offset_hours);
    let start = later(
        route.departure_date.at(6, 0, 0, 0),
        i64::from(5 * pick(seed, "departure", 180)) - offset_minutes,
    );
    let mut utc = start;
    let mut segments = Vec::new();
    let mut layovers = Vec::new();
    for (from, to) in path.iter().zip(path.iter().skip(1)) {
        if !segments.is_empty() {
            let landed = utc;
            let minutes = 55 + 5 * pick(seed, "layover", 30);
            utc = later(utc, minutes.into());
            layovers.push(Layover {
                airport: from.code.clone(),
                airport_name: from.name.clone(),
                duration_minutes: Some(minutes),
                overnight: from.local(landed).date() != from.local(utc).date(),
            });
        }
        let km = from.km_to(to);
        let minutes = 5 * (8 + (km / 68.0) as u32 + pick(seed, &from.code, 4));
        let departure = from.stop(utc);
        utc = later(utc, minutes.into());
        segments.push(Segment {
            flight_number: format!(
                "{} {}",
                airline.code,
                100 + pick(&format!("{}{}", from.code, to.code), &airline.code, 4000)
            ),
            airline: Some(airline.name.clone()),
            departure,
            arrival: to.stop(utc),
            duration_minutes: Some(minutes),
            aircraft: Some(if km > 4500.0 { "Airbus A350" } else { "Airbus A320" }.into()),
            travel_class: Some("Economy".into()),
        });
    }
    let total_duration_minutes = utc.duration_since(start).as_mins().try_into().ok();
    Itinerary { stops: layovers.len(), segments, layovers, total_duration_minutes }
}
