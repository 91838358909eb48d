//! Parses a request's JSON input, and validates it against a schema.

use std::sync::LazyLock;

use counterfoil_verify::jose::json;
use counterfoil_verify::text::{clipped, quoted};
use jsonschema::Validator;
use jsonschema::error::ValidationErrorKind;
use regex::Regex;
use serde_json::Value;

use crate::model::id::CorrelationId;
use crate::model::{Call, Code, Refusal};

/// The most JSON objects and arrays that a request body may contain: 16 for each of a checkout's up to 500 line items.
const MAX_CONTAINERS: usize = 8000;

/// Validates a request's input against its JSON schema, and refuses a violation with the error code `breach`. The
/// input's `correlation_id` and test tag (`exercise`) are copied to `call` first, so that even a malformed call can be
/// found by them in the audit ledger.
pub(crate) fn validate(
    input: &Value,
    validator: &Validator,
    breach: Code,
    call: &mut Call,
) -> Result<(), Refusal> {
    let errors: Vec<_> =
        if validator.is_valid(input) { Vec::new() } else { validator.iter_errors(input).take(64).collect() };
    let breach_of = |tag: &str| errors.iter().find(|error| error.instance_path().as_str() == tag);
    if let Some(id) = input["correlation_id"].as_str().and_then(CorrelationId::parse) {
        call.correlate_as_told(id);
    }
    if let Some(exercise) =
        input["exercise"].as_str().filter(|_| errors.len() < 64 && breach_of("/exercise").is_none())
    {
        call.facts.claimed_exercise = Some(exercise.into());
    }

    let bad_tag = breach_of("/correlation_id").or(breach_of("/exercise"));
    let Some(error) = bad_tag.or(errors.first()) else { return Ok(()) };
    let field = match error.instance_path().as_str() {
        "" => "The input".into(),
        path => path.trim_start_matches('/').replace('/', "."),
    };
    let cause = match error.kind() {
        ValidationErrorKind::Required { property } => format!("The input lacks the member {property}."),
        ValidationErrorKind::Constant { expected_value } => format!("{field} must be {expected_value}."),
        _ => format!("The input breaks the rule at {} in its schema.", error.schema_path()),
    };
    // The message omits the input's values, because a malformed mandate is still a secret.
    let message = match error.kind() {
        ValidationErrorKind::AdditionalProperties { unexpected } => {
            format!(
                "{field} has the unknown member {}.",
                quoted(unexpected.first().map_or("", String::as_str))
            )
        }
        ValidationErrorKind::Required { property } => format!("{field} lacks the member {property}."),
        ValidationErrorKind::Constant { expected_value } => format!("{field} must be {expected_value}."),
        ValidationErrorKind::Pattern { .. } if field.starts_with("mandate_ap2") => {
            format!(
                "{field} is not an open root and one closing hop, joined by ~~ and ending in ~. It may have been cut short."
            )
        }
        _ => format!("{}.", clipped(&error.masked_with(field).to_string(), 240)),
    };
    Err(if bad_tag.is_some() { Code::RequestInvalid } else { breach }.because(message).caused(cause))
}

/// Parses a request body as JSON, within size limits. `wrapping` is the extra nesting depth allowed for a protocol's
/// envelope.
pub(crate) fn read_json(body: &[u8], wrapping: usize) -> Result<Value, Refusal> {
    json::parse_within(body, json::MAX_DEPTH + wrapping, MAX_CONTAINERS)
        .map_err(|error| Code::RequestInvalid.because(format!("The body is not usable JSON: {error}.")))
}

/// Whether `text` is a valid tag for a test purchase, such as `R-06`. The pattern is the one in the flight schemas.
pub(crate) fn is_exercise_tag(text: &str) -> bool {
    static TAG: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new("^[A-Z]{1,2}-[0-9]{2,3}[a-z]?$").ok());
    TAG.as_ref().is_some_and(|tag| tag.is_match(text))
}
