//! A shop's products in memory, whichever back end they came from, with their lookup and search.

pub(crate) mod html;
mod ids;
mod listing;
mod listings;
mod search;

pub(crate) use ids::IdIndex;
pub(crate) use listing::{Listing, SalePrice, Taxed};
pub(crate) use listings::{Found, Listings};
pub(crate) use search::{ProductFilter, Query, find_price};
