//! From JSON to typed documents, through the schemas that the seller publishes.

use std::sync::OnceLock;

use jiff::Timestamp;
use jsonschema::Validator;
use rust_decimal::Decimal;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Number, Value};

use crate::jose::{self, json};
use crate::text::{self, clipped};

/// Why a document cannot be used. It names the field, and never repeats its value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(super) String);

impl From<jose::Error> for Error {
    fn from(error: jose::Error) -> Self {
        Self(error.to_string())
    }
}

pub(super) struct Schema(&'static str, OnceLock<Option<Validator>>);

pub(super) static KATA_INTENT: Schema =
    Schema(include_str!("../../schemas/kata-intent.schema.json"), OnceLock::new());
pub(super) static KATA_ACTION: Schema =
    Schema(include_str!("../../schemas/kata-action.schema.json"), OnceLock::new());
pub(super) static INTENT_MANDATE: Schema =
    Schema(include_str!("../../schemas/intent-mandate.schema.json"), OnceLock::new());

impl Schema {
    pub fn read<T: DeserializeOwned>(&self, document: &Value) -> Result<T, Error> {
        let validator =
            self.1.get_or_init(|| jsonschema::validator_for(&serde_json::from_str(self.0).ok()?).ok());
        let validator =
            validator.as_ref().ok_or_else(|| Error("the built-in schema cannot be used".into()))?;
        if let Err(error) = validator.validate(document) {
            let path = error.instance_path().as_str().trim_start_matches('/').replace('/', ".");
            let place = if path.is_empty() { path } else { path + ": " };
            return Err(Error(clipped(&format!("{place}{}", error.masked_with("it")), 240)));
        }
        Ok(json::typed(document)?)
    }
}

/// A JSON number as the decimal that was written. No comparison or product is ever made in floats.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Number")]
pub(super) struct Exact(pub Decimal);

impl TryFrom<Number> for Exact {
    type Error = &'static str;

    fn try_from(number: Number) -> Result<Self, Self::Error> {
        let text = number.to_string();
        let exact = Decimal::from_str_exact(&text).or_else(|_| Decimal::from_scientific(&text));
        exact.map(Self).map_err(|_| "it does not fit in 28 decimal digits")
    }
}

impl Exact {
    pub fn of(value: &Value) -> Option<Decimal> {
        Self::deserialize(value).ok().map(|Self(number)| number)
    }
}

/// An instant, or a whole day in UTC.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct When {
    pub first: Timestamp,
    pub last: Timestamp,
}

impl TryFrom<String> for When {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let span = text::span(&text).map(|(first, last)| Self { first, last });
        span.ok_or("write a time with its offset from UTC, as in 2027-01-20T18:00:00Z")
    }
}

/// Names are compared as people write them.
pub(super) fn same(one: &str, other: &str) -> bool {
    one.trim().chars().flat_map(char::to_lowercase).eq(other.trim().chars().flat_map(char::to_lowercase))
}
