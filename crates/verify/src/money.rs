//! Amounts of money: whole minor units that always travel with their currency.

use std::fmt;
use std::str::FromStr;

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use serde::{Deserialize, Serialize};

/// An ISO 4217 currency that has a minor unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&str")]
pub struct Currency {
    iso: iso_currency::Currency,
    exponent: u32,
}

impl Currency {
    /// The euro.
    pub const EUR: Self = Self { iso: iso_currency::Currency::EUR, exponent: 2 };

    /// Returns the currency's three-letter ISO 4217 code, such as `EUR`.
    pub fn code(self) -> &'static str {
        self.iso.code()
    }

    /// Returns the currency's symbol, such as `€`.
    pub fn symbol(self) -> String {
        self.iso.symbol().symbol
    }

    /// How many decimal places a major unit has: 2 for EUR, 0 for JPY, 3 for KWD.
    pub fn exponent(self) -> u32 {
        self.exponent
    }
}

impl FromStr for Currency {
    type Err = MoneyError;

    fn from_str(code: &str) -> Result<Self, MoneyError> {
        iso_currency::Currency::from_code(code)
            .and_then(|iso| Some(Self { iso, exponent: iso.exponent()?.into() }))
            .ok_or_else(|| MoneyError::UnknownCurrency(code.chars().take(16).collect()))
    }
}

impl TryFrom<String> for Currency {
    type Error = MoneyError;

    fn try_from(code: String) -> Result<Self, MoneyError> {
        code.parse()
    }
}

impl From<Currency> for &'static str {
    fn from(currency: Currency) -> Self {
        currency.code()
    }
}

impl fmt::Display for Currency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.code())
    }
}

/// An amount that is never negative. In JSON it is `{"amount": 18950, "currency": "EUR"}`.
///
/// ```
/// # use counterfoil_verify::money::Money;
/// assert_eq!(Money::new(18950, "EUR".parse()?)?.to_string(), "EUR 189.50");
/// assert_eq!(Money::new(18950, "JPY".parse()?)?.to_string(), "JPY 18950");
/// # Ok::<(), counterfoil_verify::money::MoneyError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Money {
    #[serde(rename = "amount")]
    minor: u64,
    currency: Currency,
}

#[derive(Deserialize)]
struct Unchecked {
    amount: u64,
    currency: Currency,
}

impl TryFrom<Unchecked> for Money {
    type Error = MoneyError;

    fn try_from(raw: Unchecked) -> Result<Self, MoneyError> {
        Self::new(raw.amount, raw.currency)
    }
}

impl Money {
    /// The largest amount, in minor units. JSON readers and RFC 8785 would round a larger integer.
    pub const MAX_MINOR: u64 = (1 << 53) - 1;

    /// Creates an amount from minor units, such as cents. Fails if `minor` exceeds `MAX_MINOR`.
    pub fn new(minor: u64, currency: Currency) -> Result<Self, MoneyError> {
        if minor > Self::MAX_MINOR {
            return Err(MoneyError::OutOfRange);
        }
        Ok(Self { minor, currency })
    }

    /// Converts a spending limit from major units, such as euros. Any fraction of a minor unit is dropped, so the limit
    /// never rises.
    pub fn floor_of_major(major: Decimal, currency: Currency) -> Result<Self, MoneyError> {
        let scaled = major.checked_mul(Decimal::from(10_u64.pow(currency.exponent)));
        Self::new(scaled.and_then(|minor| minor.floor().to_u64()).ok_or(MoneyError::OutOfRange)?, currency)
    }

    /// The amount in minor units.
    pub fn minor(self) -> u64 {
        self.minor
    }

    /// Returns the amount's currency.
    pub fn currency(self) -> Currency {
        self.currency
    }

    /// The amount in major units, with all of the currency's decimal places.
    pub fn major(self) -> Decimal {
        Decimal::from_i128_with_scale(self.minor.into(), self.currency.exponent)
    }

    /// Adds two amounts. Returns `None` if the currencies differ or the sum exceeds [`Money::MAX_MINOR`].
    pub fn checked_add(self, other: Self) -> Option<Self> {
        let sum = Self::new(self.minor + other.minor, self.currency).ok()?;
        (self.currency == other.currency).then_some(sum)
    }

    /// Whether this amount is in the same currency as `cap` and no more than it.
    pub fn is_within(self, cap: Self) -> bool {
        self.currency == cap.currency && self.minor <= cap.minor
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.currency, self.major())
    }
}

/// Why a currency code or an amount is invalid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MoneyError {
    /// The currency code is not in ISO 4217, or the currency has no minor unit.
    #[error("{0:?} is not an ISO 4217 currency; use an upper-case code such as EUR")]
    UnknownCurrency(String),
    /// The amount is negative or too large.
    #[error("an amount must be between 0 and {} minor units", Money::MAX_MINOR)]
    OutOfRange,
}
