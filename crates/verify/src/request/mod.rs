//! The whole verifier as one function from JSON to JSON, for the command line and for bindings to other languages.
//!
//! A request is an object. Its `verify` member says what to verify, and is `ap2` if absent. The crate's README lists the members
//! of each kind.

mod any;
mod ap2;
mod documents;
mod found;
mod mandate_jws;
mod purchase;
mod seller_keys;
mod tokens;
mod verdict;

use jiff::Timestamp;
use serde::Deserialize;
use serde_ignored::Path;
use serde_json::Value;

pub use verdict::{Derived, Details, Outcome, Purchase, Verdict};

use crate::jose::{self, json};
use crate::report::Report;
use crate::text::quoted;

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
    verify: Option<Kind>,
    #[serde(default, with = "jiff::fmt::serde::timestamp::second::optional")]
    now: Option<Timestamp>,
    #[serde(default)]
    explain: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Any,
    Ap2,
    Ap2Receipt,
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
    let mut report = Report::default();
    let verdict = run(request, now, &mut report)?;
    let report = (request["explain"] == true).then_some(report);
    Ok(Verdict { explanation: report.as_ref().map(Report::to_string), report, ..verdict })
}

fn run(request: &Value, now: Timestamp, report: &mut Report) -> Result<Verdict, UnusableInput> {
    let common: Common = json::typed(request)?;
    let now = common.now.unwrap_or(now);
    let Some(kind) = common.verify else {
        // A test vector has members of its own, such as its expected verdict, so unknown ones are ignored.
        let vector: ap2::Request =
            json::typed(request).map_err(|error| match request.get("checkout_chain") {
                Some(_) => UnusableInput::from(error),
                None => UnusableInput(format!(
                    "{error}; unless it is an AP2 pair, name its kind in a `verify` member"
                )),
            })?;
        return Ok(vector.verify(now, common.explain.then_some(report)));
    };
    if request.get("bundle").is_some_and(|bundle| !bundle.is_object() && !bundle.is_null()) {
        return Err(UnusableInput("bundle: it must be the trust bundle itself, as a JSON object".into()));
    }
    Ok(match kind {
        Kind::Any => {
            let any: any::Request = strictly(request)?;
            let found = found::Found::in_texts(&any.texts)?;
            let Some(inner) = &found.request else { return Ok(any.verify(&found, now, report)?) };
            let verdict = run(&any::merge(inner, request, report)?, now, report)?;
            Verdict {
                has_own_keys: true,
                ..verdict.if_accepted(
                    ". Its keys came from the file itself, so this proves nothing of a real purchase",
                )
            }
        }
        Kind::Ap2 => strictly::<ap2::Request>(request)?.verify(now, common.explain.then_some(report)),
        Kind::Ap2Receipt => strictly::<tokens::Ap2ReceiptRequest>(request)?.verify(report),
        Kind::MandateJws => strictly::<mandate_jws::Request>(request)?.verify(now, report),
        Kind::Envelope => strictly::<tokens::EnvelopeRequest>(request)?.verify(now, report),
        Kind::Quote => strictly::<tokens::QuoteRequest>(request)?.verify(now, report),
        Kind::Receipt => strictly::<tokens::ReceiptRequest>(request)?.verify(now, report),
        Kind::Intent => documents::intent(&strictly(request)?, report)?,
        Kind::Ledger => strictly::<documents::LedgerRequest>(request)?.verify(report),
        Kind::Dispute => strictly::<documents::DisputeRequest>(request)?.verify(now, report)?,
    })
}

/// Reads a request and rejects any unknown member, since a misspelt optional one would turn its check off.
fn strictly<'a, T: Deserialize<'a>>(request: &'a Value) -> Result<T, UnusableInput> {
    let mut unknown = None;
    let read = serde_ignored::deserialize(request, |path| {
        if let Path::Map { parent: Path::Root, key } = path
            && !matches!(key.as_str(), "verify" | "now" | "explain")
        {
            unknown.get_or_insert(key);
        }
    });
    match (unknown, read) {
        (Some(name), _) => {
            Err(UnusableInput(format!("this kind of request has no member {}", quoted(&name))))
        }
        (None, Ok(read)) => Ok(read),
        // Read it again for an error that names the member.
        (None, Err(_)) => Ok(json::typed(request)?),
    }
}
