//! A token's time claims (`iat`, `nbf` and `exp`), and checking them against the clock.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, de};

use crate::text::moment;

/// The clock skew that is tolerated when checking the times in another party's token.
pub const CLOCK_SKEW_SECONDS: i64 = 60;

/// A JWT time claim, in whole Unix seconds. RFC 7519 allows a fraction, which is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NumericDate(pub i64);

impl<'de> Deserialize<'de> for NumericDate {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        let number = serde_json::Number::deserialize(source)?;
        let rounded =
            || number.as_f64().filter(|seconds| seconds.abs() < 1e18).map(|seconds| seconds.floor() as i64);
        number
            .as_i64()
            .or_else(rounded)
            .map(Self)
            .ok_or_else(|| de::Error::custom("the time is out of range"))
    }
}

/// The time claims of another party's token.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(from = "TimeClaims<NumericDate>")]
pub struct Validity {
    /// When the token was issued, in Unix seconds.
    pub iat: Option<i64>,
    /// When the token becomes valid, in Unix seconds.
    pub nbf: Option<i64>,
    /// When the token expires, in Unix seconds.
    pub exp: Option<i64>,
}

/// A token's `iat`, `nbf` and `exp` as they appear in JSON. `Seconds` is `NumericDate` for a JWT, which allows
/// fractions, and an integer for a mandate of the AP2 payments protocol.
#[derive(Deserialize)]
pub(crate) struct TimeClaims<Seconds> {
    iat: Option<Seconds>,
    nbf: Option<Seconds>,
    exp: Option<Seconds>,
}

impl<Seconds: Into<i64>> From<TimeClaims<Seconds>> for Validity {
    fn from(TimeClaims { iat, nbf, exp }: TimeClaims<Seconds>) -> Self {
        Self { iat: iat.map(Into::into), nbf: nbf.map(Into::into), exp: exp.map(Into::into) }
    }
}

impl From<NumericDate> for i64 {
    fn from(date: NumericDate) -> Self {
        date.0
    }
}

/// Why a token is not valid at a given time.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Untimely {
    /// The token expired at this Unix time.
    #[error("expired at {}", moment(*.0))]
    Expired(i64),
    /// The token is not valid until this Unix time.
    #[error("is not valid until {}, by its iat or nbf", moment(*.0))]
    Early(i64),
}

impl Validity {
    /// Checks that `now` is within the token's validity period, allowing for clock skew. A missing claim sets no limit.
    pub fn check(&self, now: Timestamp) -> Result<(), Untimely> {
        let now = now.as_second();
        match (self.exp, self.iat.max(self.nbf)) {
            (Some(exp), _) if exp <= now - CLOCK_SKEW_SECONDS => Err(Untimely::Expired(exp)),
            (_, Some(start)) if start > now + CLOCK_SKEW_SECONDS => Err(Untimely::Early(start)),
            _ => Ok(()),
        }
    }
}
