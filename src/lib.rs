//! Counterfoil is a seller server for AI buyer agents. This library is its verifiers.
//!
//! - [`ap2`] decides whether a pair of AP2 v0.2 mandates authorizes a checkout.
//!
//! With `default-features = false` it needs no async runtime, network or database.

#![cfg_attr(not(feature = "server"), allow(dead_code, unused_imports, reason = "the server uses the rest"))]

pub mod ap2;
mod id;
pub mod jose;
pub mod money;
mod text;
