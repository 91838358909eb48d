//! The `counterfoil` program. It has no public API: other programs use the `counterfoil-verify` crate.
//!
//! `docs/architecture.md` is the map of these modules.

mod api;
mod app;
mod authorize;
mod backend;
mod cli;
mod config;
mod flights;
#[cfg(any(test, feature = "fuzzing"))]
#[doc(hidden)]
#[path = "../.fuzz/bodies.rs"]
pub mod fuzz;
mod http;
mod keys;
mod ledger;
mod locale;
mod model;
mod orders;
mod payments;
mod products;
mod rail;
mod shop;
#[cfg(test)]
mod simulation;
mod store;
mod testkit;
mod util;

#[doc(hidden)]
pub use cli::main;

/// For this package's own tests and benchmarks. It changes without notice.
#[doc(hidden)]
pub mod internals {
    pub use crate::keys::{SigningKey, read_key};
    pub use crate::testkit::*;

    /// Compresses `text` as the store does, leaving out each copy of `quote`.
    pub fn pack(text: &str, quote: &str) -> anyhow::Result<Vec<u8>> {
        Ok(crate::store::packing::pack_without(text, quote)?)
    }

    /// The text in a `packed` column.
    pub fn unpack(packed: &[u8], quote: &str) -> anyhow::Result<String> {
        Ok(crate::store::packing::unpack_with(packed, quote)?)
    }
}
