//! Tests of `counterfoil-verify` and the real binary, one topic a module.
//!
//! Those marked `ignore` read reference data that is not ours to publish. `tests/run` includes them when it is there.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::string_slice,
    reason = "a test fails by panicking"
)]

mod ap2_properties;
mod ap2_rules;
mod ap2_vectors;
mod backups;
mod catalog;
mod catalog_formats;
mod commands;
mod disputes;
mod exercise;
mod identity;
mod instances;
mod intent_checkout;
mod intent_rules;
mod json_entry;
mod jsonwebtoken_peer;
mod ledger;
mod malformed;
mod overload;
mod packing;
mod pricing;
mod product_search;
mod protocols;
mod purchase;
mod releases;
mod remote_keys;
mod search;
mod secrets;
mod serpapi;
mod shop;
mod shop_exports;
mod single_use;
mod stock;
mod store;
mod support;
mod test_payments;
mod verify_command;
mod wallet_vectors;
