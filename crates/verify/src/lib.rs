//! Verifies what a buyer agent and a seller sign. It uses no async runtime, network, clock or database: the time, the
//! trusted keys and each mandate's earlier use are arguments.
//!
//! | To check | Start from |
//! |---|---|
//! | A pair of AP2 v0.2 mandates | [`ap2::Verifier`] |
//! | Any kind of mandate, one stage at a time | [`mandate`] |
//! | A `mandate_jws` | [`mandate_jws::Token`] |
//! | A request envelope | [`envelope::Envelope`] |
//! | A quote, and the SVID of its signer | [`quote::verify`], [`spiffe`] |
//! | A receipt | [`receipt::verify`], [`ap2::verify_receipt`] |
//! | A purchase against a person's intent | [`intent::Intent`] |
//! | A ledger export | [`ledger::Auditor`] |
//! | A dispute file | [`dispute::review`] |
//! | Any of these, as JSON | [`verify_json`] |

pub mod ap2;
pub mod dispute;
pub mod envelope;
pub mod evidence;
pub mod id;
pub mod intent;
pub mod jose;
pub mod ledger;
pub mod mandate;
pub mod mandate_jws;
pub mod money;
pub mod operator_token;
pub mod quote;
pub mod receipt;
pub mod report;
pub mod request;
pub mod spiffe;
pub mod text;

pub use request::verify_json;

/// Compiles the README's example as a test.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
