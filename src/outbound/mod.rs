//! Requests to other people's servers.

mod address;
mod fetcher;
pub(crate) mod http;

pub(crate) use fetcher::{Fetcher, TIME_LIMIT, Unavailable, UrlTrust};
