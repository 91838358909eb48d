//! A request envelope: a buyer's signature over one call.

use serde::Deserialize;
use serde_json::Value;

use super::Authorizer;
use crate::identity;
use crate::jose::json::{self, Object};
use crate::jose::{Audience, Digest, Jws, KeySet, NumericDate, PublicKey, Validity};
use crate::model::{Code, Refusal};
use crate::text::quoted;

const ENVELOPE_MAX_SECONDS: i64 = 300;

/// A call's `Authorization` header, and what it must vouch for.
pub(crate) struct Bearer<'a> {
    pub header: Option<&'a str>,
    pub operation: &'static str,
    /// It is only hashed here.
    pub input: &'a Value,
}

pub(crate) struct Buyer {
    pub domain: String,
    pub key: PublicKey,
    /// All that a guest publishes. A listed buyer has `None`.
    pub guest_keys: Option<KeySet>,
}

#[derive(Deserialize)]
struct Issuer<'a> {
    iss: &'a str,
}

#[derive(Deserialize)]
struct Envelope {
    aud: Audience,
    iat: NumericDate,
    exp: NumericDate,
    nbf: Option<NumericDate>,
    jti: String,
    operation: String,
    input_hash: String,
}

impl Buyer {
    pub(super) async fn from_envelope(
        authorizer: &Authorizer,
        jws: &Jws<'_>,
        claims: &Object,
        call: &Bearer<'_>,
    ) -> Result<Self, Refusal> {
        let buyer = Self::find(authorizer, jws, claims).await?;
        if authorizer.trust.is_revoked(&buyer.key) {
            return Err(
                Code::IdentityRevoked.because(format!("The key {} is revoked.", buyer.key.thumbprint()))
            );
        }
        jws.verify(&buyer.key)
            .map_err(|error| Code::SignatureInvalid.because(format!("The envelope is refused: {error}.")))?;
        check_envelope(authorizer, claims, call)
            .map_err(|why| Code::EnvelopeInvalid.because(format!("The envelope {why}.")))?;
        Ok(buyer)
    }

    async fn find(authorizer: &Authorizer, jws: &Jws<'_>, claims: &Object) -> Result<Self, Refusal> {
        let unknown = |why: String| Code::SignerUnknown.because(why);
        let id = Issuer::deserialize(claims).ok().and_then(|Issuer { iss }| iss.strip_prefix("spiffe://"));
        let domain =
            id.and_then(|id| id.split('/').next()).filter(|domain| identity::is_trust_domain(domain));
        let domain = domain.ok_or_else(|| {
            unknown("The envelope's iss is not spiffe://<lower-case domain>/<path>.".into())
        })?;
        let kid = jws.kid().ok_or_else(|| unknown("The envelope's header has no kid.".into()))?;

        let unavailable =
            |why| Code::KeysUnavailable.because(format!("The keys of {domain} could not be fetched: {why}."));

        if let Some(keys) = authorizer.trust.buyers.get(domain) {
            let key = keys.find(kid, &authorizer.trust.fetcher).await.map_err(unavailable)?;
            let key =
                key.ok_or_else(|| unknown(format!("{domain} has no key with the kid {}.", quoted(kid))))?;
            return Ok(Self { domain: domain.into(), key, guest_keys: None });
        }
        let keys = authorizer.trust.guest_keys(domain).await.map_err(unavailable)?;
        let keys =
            keys.ok_or_else(|| unknown(format!("{domain} is not a buyer that this merchant lists.")))?;
        let key = keys.get(kid).cloned().ok_or_else(|| {
            unknown(format!(
                "No DNSSEC-signed TXT record at _agent-keys.{domain} has a key with the thumbprint {}.",
                quoted(kid)
            ))
        })?;
        Ok(Self { domain: domain.into(), key, guest_keys: Some(keys) })
    }
}

fn check_envelope(authorizer: &Authorizer, claims: &Object, call: &Bearer) -> Result<(), String> {
    let envelope: Envelope = json::typed(claims).map_err(|error| format!("has unusable claims: {error}"))?;
    let (iat, exp, nbf) = (envelope.iat.0, envelope.exp.0, envelope.nbf.map(i64::from));
    let url = &authorizer.seller.public_url;
    if !envelope.aud.any(|name| url.is(name)) {
        return Err(format!("must have the aud {url}"));
    }
    if envelope.jti.is_empty() || !(1..=ENVELOPE_MAX_SECONDS).contains(&exp.saturating_sub(iat)) {
        return Err(format!("needs a jti, and an exp at most {ENVELOPE_MAX_SECONDS} s after its iat"));
    }
    Validity { iat: Some(iat), nbf, exp: Some(exp) }
        .check(authorizer.clock.now())
        .map_err(|untimely| untimely.to_string())?;
    if envelope.operation != call.operation {
        return Err(format!("must have the operation {}", call.operation));
    }
    let expected = Digest::of(json::canonical(call.input).map_err(|error| error.to_string())?);
    if !expected.is(&envelope.input_hash) {
        return Err(format!(
            "is for another input; the RFC 8785 form of this one has the input_hash {expected}"
        ));
    }
    Ok(())
}
