//! Selling flights: a search produces signed quotes, and a checkout buys one of them.
//!
//! `checkout.rs` is the place to start.

mod checkout;
mod fare_provider;
pub(crate) mod fares;
mod quote;
mod search;
mod service;

pub(crate) use checkout::QuoteRef;
pub(crate) use fare_provider::FareProvider;
pub(crate) use quote::Quote;
pub(crate) use search::{Search, SearchResult};
pub(crate) use service::Flights;
