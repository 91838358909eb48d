//! Operator tokens, which a merchant signs to let someone buy, read the ledger or manage orders.

use jiff::Timestamp;
use serde::Deserialize;

use crate::ap2::{Allowance, Checkout, Error, ErrorKind, Instrument, Limit, unreadable, unsound};
use crate::id::MandateId;
use crate::jose::{Audience, Jws, NumericDate, PublicKey, Untimely, json};
use crate::mandate::{Checklist, Checks, Mandate, Recipient, Signed};
use crate::money::{Currency, Money};
use crate::text::{as_written, moment};

/// The verified claims of an operator token: a JWT that the merchant signs to let someone buy, read the ledger or
/// manage orders.
#[derive(Clone)]
pub struct OperatorToken(Claims);

#[derive(Clone, Deserialize)]
struct Claims {
    iss: String,
    aud: Audience,
    sub: String,
    jti: String,
    iat: Option<NumericDate>,
    exp: NumericDate,
    scope: String,
    currency: Option<Currency>,
    max_amount: Option<u64>,
    payment_instrument: Option<Instrument>,
}

/// A merchant-issued access token (operator token) that is used to authorize purchases. All its purchases together may
/// cost at most its `max_amount`.
pub struct SpendingToken {
    token: OperatorToken,
    cap: Money,
}

impl OperatorToken {
    /// Verifies a merchant-issued access token under `operator_key`, and reads its claims. The outer error is a bad
    /// signature, and the inner error is missing or malformed claims.
    pub fn verify(jws: &Jws, operator_key: &PublicKey) -> Result<Result<Self, Error>, Error> {
        jws.verify(operator_key)?;
        Ok(jws.claims().and_then(|claims| json::typed(&claims)).map(Self).map_err(unreadable))
    }

    /// The person or program that the token was issued to.
    pub fn subject(&self) -> &str {
        &self.0.sub
    }

    /// The token's id, by which the merchant can revoke it.
    pub fn jti(&self) -> &str {
        &self.0.jti
    }

    /// The scopes that the token grants, such as `commerce:purchase`.
    pub fn scopes(&self) -> impl Iterator<Item = &str> {
        self.0.scope.split(' ')
    }

    /// When the token expires.
    pub fn expires_at(&self) -> Timestamp {
        Timestamp::from_second(self.0.exp.0).unwrap_or(Timestamp::MAX)
    }

    /// Whether the token's `iss` and `aud` both name the seller. `is_seller` recognises the seller's URL.
    pub fn is_for(&self, is_seller: impl Fn(&str) -> bool) -> bool {
        is_seller(&self.0.iss) && self.0.aud.any(is_seller)
    }

    /// Checks that the token has not expired. The seller's own clock set the expiry, so no skew is allowed.
    pub fn check_current(&self, now: Timestamp) -> Result<(), Error> {
        if self.0.exp.0 <= now.as_second() {
            let why = format!("the operator token is refused: it {}", Untimely::Expired(self.0.exp.0));
            return Err(ErrorKind::TokenExpired.because(why));
        }
        Ok(())
    }

    /// Converts the token into an authorization to spend up to its `max_amount`. Fails if it lacks `currency` or
    /// `max_amount`. The caller must check the token's scope.
    pub fn into_mandate(self) -> Result<Signed<SpendingToken>, Error> {
        let (max, currency) = self
            .0
            .max_amount
            .zip(self.0.currency)
            .ok_or_else(|| unsound("it needs a currency and a max_amount"))?;
        Ok(Signed::new(SpendingToken { cap: Money::new(max, currency).map_err(unreadable)?, token: self }))
    }
}

impl SpendingToken {
    /// The id that the token's spending is counted under.
    pub fn id(&self) -> MandateId {
        MandateId::of_token("operator", self.token.jti())
    }
}

impl Checks for SpendingToken {
    /// Always passes: the seller checked the audience when it authenticated the request with this bearer token.
    fn check_recipient(&self, _: &Recipient, _: &Checklist) -> Result<(), Error> {
        Ok(())
    }

    fn check_binding(&self, _: &Recipient, checkout: &Checkout, _: &Checklist) -> Result<(), Error> {
        checkout.check_currency(self.cap)
    }

    fn check_terms(&self, checkout: &Checkout, now: Timestamp, _: &Checklist) -> Result<(), Error> {
        self.token.check_current(now)?;
        checkout.check_cap(self.cap, "the token").map_err(|error| error.of_constraint("max_amount"))
    }

    fn describe(&self, _: [&str; 2]) -> Vec<String> {
        let holder = as_written(self.token.subject());
        let until = moment(self.token.0.exp.0);
        vec![
            format!(
                "The merchant's own operator gave {holder} a token to spend at most {} in all, until {until}.",
                self.cap
            ),
            "This is the merchant's word alone. No outside authority signed for a person.".into(),
        ]
    }
}

impl Mandate for SpendingToken {
    fn allowances(&self) -> Vec<Allowance> {
        vec![Allowance { id: self.id(), limits: vec![Limit::Budget(self.cap)] }]
    }

    fn instrument(&self) -> Option<&Instrument> {
        self.token.0.payment_instrument.as_ref()
    }

    fn may_predate(&self, seconds: i64) -> bool {
        self.token.0.iat < Some(NumericDate(seconds))
    }
}
