//! Reading intents and actions from JSON. The types here accept what the published schemas accept.

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::{Number, Value};

use crate::jose::json::{self, Object};
use crate::jose::{self, Strictly};
use crate::text;

/// Why a buyer's spending rules (intent) or an agent's proposed action cannot be parsed. The message names the field,
/// and never repeats its value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(super) String);

impl From<jose::Error> for Error {
    fn from(error: jose::Error) -> Self {
        Self(error.to_string())
    }
}

/// Strictly deserializes a buyer's spending rules or an agent's proposed action. A null member is an error.
pub(super) fn read<T: DeserializeOwned>(document: &Value) -> Result<T, Error> {
    Ok(json::typed(Strictly(document))?)
}

/// Reads an object in which a null member counts as absent.
pub(super) fn read_without_nulls<T: DeserializeOwned>(document: &Value) -> Result<T, Error> {
    let mut document = document.clone();
    document.as_object_mut().into_iter().for_each(|members| members.retain(|_, member| !member.is_null()));
    read(&document)
}

/// A non-negative JSON number, as the decimal that was written. Amounts are never compared or multiplied as floats.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Number")]
pub(super) struct Exact(pub Decimal);

fn decimal(number: &Number) -> Option<Decimal> {
    let text = number.to_string();
    Decimal::from_str_exact(&text).or_else(|_| Decimal::from_scientific(&text)).ok()
}

impl TryFrom<Number> for Exact {
    type Error = &'static str;

    fn try_from(number: Number) -> Result<Self, Self::Error> {
        let exact = decimal(&number).ok_or("it does not fit in 28 decimal digits")?;
        if exact < Decimal::ZERO { Err("it must not be negative") } else { Ok(Self(exact)) }
    }
}

impl Exact {
    /// Converts any JSON number to a decimal, which may be negative. `None` if the value is not a number or does not
    /// fit.
    pub fn of(value: &Value) -> Option<Decimal> {
        decimal(value.as_number()?)
    }
}

/// Deserializes an optional member that is present, and fails with the message `rule` unless `is_valid` accepts it.
pub(super) fn checked<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    source: D,
    is_valid: impl Fn(&T) -> bool,
    rule: &str,
) -> Result<Option<T>, D::Error> {
    let value = T::deserialize(source)?;
    if is_valid(&value) { Ok(Some(value)) } else { Err(D::Error::custom(rule)) }
}

pub(super) fn currency_code<'de, D: Deserializer<'de>>(source: D) -> Result<Option<String>, D::Error> {
    let is_code = |code: &String| code.len() == 3 && code.bytes().all(|letter| letter.is_ascii_uppercase());
    checked(source, is_code, "it must be three capital letters, such as EUR")
}

pub(super) fn above_zero<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Exact>, D::Error> {
    checked(source, |Exact(number)| !number.is_zero(), "it must be above 0")
}

/// Deserializes a whole number of at least 1, such as a version or an attempt number.
pub(super) fn counting_number<'de, D: Deserializer<'de>>(source: D) -> Result<Option<f64>, D::Error> {
    checked(
        source,
        |number: &f64| *number >= 1.0 && number.fract() == 0.0,
        "it must be a whole number from 1",
    )
}

pub(super) fn score<'de, D: Deserializer<'de>>(source: D) -> Result<Option<f64>, D::Error> {
    checked(source, |score| (0.0..=100.0).contains(score), "it must be from 0 to 100")
}

/// Deserializes a JSON object with any members, and rejects every other kind of value.
pub(super) fn free_form<'de, D: Deserializer<'de>>(source: D) -> Result<Value, D::Error> {
    Object::deserialize(source).map(Value::Object)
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

/// Whether two names are equal, ignoring case and surrounding whitespace.
pub(super) fn same(one: &str, other: &str) -> bool {
    one.trim().chars().flat_map(char::to_lowercase).eq(other.trim().chars().flat_map(char::to_lowercase))
}
