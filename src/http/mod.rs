//! HTTP itself: accepting connections, limiting load, counting calls, and making guarded requests to other servers.

mod address;
mod admission;
pub(crate) mod client;
mod connections;
mod fetcher;
mod listener;
mod metrics;

pub(crate) use admission::{Admission, MemoryPermit};
pub(crate) use connections::Connection;
pub(crate) use fetcher::{Fetcher, TIME_LIMIT, Unavailable, UrlTrust};
pub(crate) use listener::{Addresses, Listeners, Serves};
pub(crate) use metrics::Metrics;
