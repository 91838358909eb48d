//! The sources of flight fares: SerpApi, and a fixture that invents them.

mod fare;
mod fixture;
mod serpapi;

pub(crate) use fare::{Fare, Itinerary, Route, choose};
use fare::{Layover, Segment, Stop};
pub(crate) use fixture::fares as fixture_fares;
pub(crate) use serpapi::SerpApi;
