//! Request envelopes: a buyer's signature over one call, sent as the request's bearer token.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::jose::json::{self, Object};
use crate::jose::{self, Audience, Digest, Jws, NumericDate, PublicKey, Validity};
use crate::spiffe::is_trust_domain;
use crate::text::quoted;

/// The `typ` in the header of a request envelope, the JWT that a buyer signs for one API call.
pub const TYPE: &str = "request+jwt";
const MAX_SECONDS: i64 = 300;

/// A decoded request envelope: the JWT that a buyer signs for one API call. Its signature has not been verified yet.
pub struct Envelope<'a> {
    jws: &'a Jws<'a>,
    claims: &'a Object,
}

/// The API call that the seller received, which the buyer's signed request token (envelope) must match.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// The seller's public URL, without a final slash.
    pub seller_url: &'a str,
    /// The name of the API operation that was called, such as `create_checkout`.
    pub operation: &'a str,
    /// The JSON input of the API call. Its hash must equal the `input_hash` that the buyer signed.
    pub input: &'a Value,
}

/// Why a buyer's signed request token (envelope) was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The header is not allowed, or the signature does not verify.
    #[error("the envelope is refused: {0}")]
    Signature(#[from] jose::Error),
    /// The buyer's signed request token is for another API call, or is not valid at this time.
    #[error("the envelope {0}")]
    Claims(String),
}

#[derive(Deserialize)]
pub(crate) struct Claims {
    aud: Audience,
    iat: NumericDate,
    exp: NumericDate,
    nbf: Option<NumericDate>,
    jti: String,
    operation: String,
    input_hash: String,
}

/// Checks that a bearer token uses ES256, and that its header has only `alg`, `typ` and `kid`.
pub fn check_header(jws: &Jws) -> Result<(), jose::Error> {
    jws.check_header()?;
    match jws.header.keys().find(|name| !matches!(name.as_str(), "alg" | "typ" | "kid")) {
        Some(name) => Err(jose::Error(format!("its header has the member {}", quoted(name)))),
        None => Ok(()),
    }
}

impl<'a> Envelope<'a> {
    /// Treats a decoded bearer token and its claims as a buyer's signed request (envelope). Nothing is verified yet.
    pub fn new(jws: &'a Jws<'a>, claims: &'a Object) -> Self {
        Self { jws, claims }
    }

    /// The buyer's domain, from an `iss` of the form `spiffe://<domain>/<path>`. Use it to find the buyer's keys.
    pub fn trust_domain(&self) -> Option<&'a str> {
        let id = self.claims.get("iss")?.as_str()?.strip_prefix("spiffe://")?;
        id.split('/').next().filter(|domain| is_trust_domain(domain))
    }

    /// Checks that `buyer_key` signed this request token, that it is valid at `now`, and that it is for the API call
    /// `call`.
    pub fn verify(&self, buyer_key: &PublicKey, call: Call, now: Timestamp) -> Result<(), Error> {
        self.check_signature(buyer_key)?;
        let claims = self.claims()?;
        claims.check_audience(call.seller_url)?;
        claims.check_times(now)?;
        claims.check_call(call.operation, call.input)
    }

    pub(crate) fn check_signature(&self, buyer_key: &PublicKey) -> Result<(), Error> {
        check_header(self.jws)?;
        if self.jws.typ() != Some(TYPE) {
            return Err(jose::Error(format!("its typ is not {TYPE}")).into());
        }
        Ok(self.jws.verify(buyer_key)?)
    }

    pub(crate) fn claims(&self) -> Result<Claims, Error> {
        json::typed(self.claims).map_err(|error| Error::Claims(format!("has unusable claims: {error}")))
    }
}

impl Claims {
    pub fn check_audience(&self, seller_url: &str) -> Result<(), Error> {
        let is_ours = self.aud.any(|name| name.strip_suffix('/').unwrap_or(name) == seller_url);
        is_ours.then_some(()).ok_or_else(|| Error::Claims(format!("must have the aud {seller_url}")))
    }

    pub fn check_times(&self, now: Timestamp) -> Result<(), Error> {
        let Self { iat: NumericDate(iat), exp: NumericDate(exp), .. } = *self;
        if self.jti.is_empty() || !(1..=MAX_SECONDS).contains(&exp.saturating_sub(iat)) {
            return Err(Error::Claims(format!(
                "needs a jti, and an exp at most {MAX_SECONDS} s after its iat"
            )));
        }
        let validity = Validity { iat: Some(iat), nbf: self.nbf.map(i64::from), exp: Some(exp) };
        validity.check(now).map_err(|untimely| Error::Claims(untimely.to_string()))
    }

    pub fn check_call(&self, operation: &str, input: &Value) -> Result<(), Error> {
        if self.operation != operation {
            return Err(Error::Claims(format!("must have the operation {operation}")));
        }
        let expected = Digest::of(json::canonical(input).map_err(|error| Error::Claims(error.to_string()))?);
        if !expected.is(&self.input_hash) {
            return Err(Error::Claims(format!(
                "is for another input; the RFC 8785 form of this one has the input_hash {expected}"
            )));
        }
        Ok(())
    }
}

impl crate::report::Failure for Error {}
