//! Product search, for every back end. `ranking.rs` is the place to start.

mod index;
mod matching;
mod price_words;
mod query;
mod ranking;
mod text;

pub(super) use index::Index;
pub(crate) use price_words::find_price;
pub(crate) use query::{ProductFilter, Query};
