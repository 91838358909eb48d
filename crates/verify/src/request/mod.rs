//! The whole verifier as one function from JSON to JSON, for the command line and for bindings to other languages.
//!
//! A request is an object. Its `verify` member says what to verify, and is `ap2` if absent. The crate's README lists the members
//! of each kind.

mod documents;
mod mandates;
mod verdict;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

pub use verdict::{Derived, Details, Outcome, Purchase, Verdict};

use crate::jose::{self, json};

/// Why a request cannot be verified at all, such as a missing member or a malformed key. It says nothing about the
/// mandate or the document in the request.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UnusableInput(String);

impl From<jose::Error> for UnusableInput {
    fn from(error: jose::Error) -> Self {
        Self(error.to_string())
    }
}

/// The members that every kind of request can have.
#[derive(Deserialize)]
struct Common {
    #[serde(default)]
    verify: Kind,
    #[serde(default, with = "jiff::fmt::serde::timestamp::second::optional")]
    now: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    #[default]
    Ap2,
    MandateJws,
    Envelope,
    Quote,
    Receipt,
    Intent,
    Ledger,
    Dispute,
}

/// Verifies what a JSON request describes, and returns the [`Verdict`] as JSON. `now` is used if the request has no
/// `now` of its own.
///
/// ```
/// let request = r#"{
///     "verify": "intent",
///     "intent": {"intent_id": "trip", "purpose": "purchase", "version": 1, "maximum_amount": 300},
///     "action": {"action_id": "1", "action_type": "purchase", "proposed_at": "2027-01-20T09:00:00Z", "amount": 320}
/// }"#;
/// let verdict = counterfoil_verify::verify_json(request, jiff::Timestamp::UNIX_EPOCH)?;
/// assert!(verdict.contains(r#""verdict":"refuse""#));
/// # Ok::<(), counterfoil_verify::request::UnusableInput>(())
/// ```
pub fn verify_json(request: &str, now: Timestamp) -> Result<String, UnusableInput> {
    Ok(json::to_json_text(&verify(&json::parse(request.as_bytes())?, now)?)?)
}

/// Like [`verify_json`], for a request that is parsed already.
pub fn verify(request: &Value, now: Timestamp) -> Result<Verdict, UnusableInput> {
    if !request.is_object() {
        return Err(UnusableInput("it is not a JSON object".into()));
    }
    let common: Common = json::typed(request)?;
    let now = common.now.unwrap_or(now);
    Ok(match common.verify {
        Kind::Ap2 => mandates::ap2(&json::typed(request)?, now),
        Kind::MandateJws => mandates::mandate_jws(&json::typed(request)?, now),
        Kind::Envelope => documents::envelope(&json::typed(request)?, now),
        Kind::Quote => documents::quote(&json::typed(request)?, now),
        Kind::Receipt => documents::receipt(&json::typed(request)?, now),
        Kind::Intent => documents::intent(&json::typed(request)?)?,
        Kind::Ledger => documents::ledger(&json::typed(request)?),
        Kind::Dispute => documents::dispute(&json::typed(request)?, now)?,
    })
}
