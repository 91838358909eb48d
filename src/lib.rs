//! Counterfoil is a seller server for AI buyer agents. This library is its verifiers.
//!
//! - [`ap2`] decides whether a pair of AP2 v0.2 mandates authorizes a checkout.
//! - [`intent`] decides whether a purchase falls within what a person allowed.
//! - [`ledger`] audits a seller's exported ledger.
//!
//! With `default-features = false` it needs no async runtime, network or database.

#![cfg_attr(not(feature = "server"), allow(dead_code, unused_imports, reason = "the server uses the rest"))]

pub mod ap2;
mod id;
mod identity;
pub mod intent;
pub mod jose;
pub mod ledger;
pub mod money;
mod sha256;
mod text;

#[cfg(feature = "server")]
mod app;
#[cfg(feature = "server")]
mod audit;
#[cfg(feature = "server")]
mod authorize;
#[cfg(feature = "server")]
mod base_url;
#[cfg(feature = "server")]
mod busy;
#[cfg(feature = "server")]
mod buyer;
#[cfg(feature = "server")]
mod cli;
#[cfg(feature = "server")]
mod clock;
#[cfg(feature = "server")]
mod config;
#[cfg(feature = "server")]
mod doors;
#[cfg(feature = "server")]
mod durable;
#[cfg(feature = "server")]
mod fares;
#[cfg(feature = "server")]
mod files;
#[cfg(feature = "server")]
mod flights;
#[cfg(feature = "server")]
mod mail;
#[cfg(feature = "server")]
mod merchant;
#[cfg(feature = "server")]
mod metrics;
#[cfg(feature = "server")]
mod model;
#[cfg(feature = "server")]
mod orders;
#[cfg(feature = "server")]
mod outbound;
#[cfg(feature = "server")]
mod payments;
#[cfg(feature = "server")]
mod rail;
#[cfg(feature = "server")]
mod shop;
#[cfg(test)]
mod simulation;
#[cfg(feature = "server")]
mod store;
#[cfg(feature = "server")]
mod trust;
#[cfg(feature = "server")]
mod witness;

/// The `counterfoil` binary's way in.
#[cfg(feature = "server")]
#[doc(hidden)]
pub use cli::main as run_command_line;

/// For this package's own tests and benchmarks. It changes without notice.
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
