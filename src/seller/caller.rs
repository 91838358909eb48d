//! Who is calling: the holder of a request envelope or of an operator token.

use serde::Deserialize;
use serde_json::{Value, json};

use super::checks::Bearer;
use super::mandate::OperatorToken;
use super::{Code, Refusal, Seller};
use crate::identity;
use crate::jose::json::{self, Object};
use crate::jose::{Digest, Jws, KeySet, PublicKey, Validity};
use crate::text::quoted;

const ENVELOPE_MAX_SECONDS: i64 = 300;

pub(crate) enum Caller {
    Anonymous,
    Buyer(Buyer),
    Operator(Box<OperatorToken>),
}

pub(crate) struct Buyer {
    pub domain: String,
    pub key: PublicKey,
    /// All that a guest publishes. A listed buyer has `None`.
    pub guest_keys: Option<KeySet>,
}

impl Caller {
    /// The domain, if the caller is a guest.
    pub fn guest(&self) -> Option<&str> {
        match self {
            Self::Buyer(Buyer { domain, guest_keys: Some(_), .. }) => Some(domain),
            _ => None,
        }
    }

    /// The name that ties a quote to whoever searched for it.
    pub fn owner(&self) -> Option<String> {
        match self {
            Self::Anonymous => None,
            Self::Buyer(buyer) => Some(format!("buyer:{}", buyer.domain)),
            Self::Operator(token) => Some(format!("token:{}", Digest::of(&token.claims.sub))),
        }
    }

    /// How the ledger names the caller.
    pub fn actor(&self, seller: &Seller) -> Value {
        match self {
            Self::Anonymous => Value::Null,
            Self::Buyer(buyer) => json!({"domain": buyer.domain, "kid": buyer.key.thumbprint()}),
            Self::Operator(_) => {
                json!({"domain": seller.config.trust_domain(), "kid": seller.identity.operator.kid()})
            }
        }
    }
}

#[derive(Deserialize)]
struct Envelope {
    aud: Audience,
    iat: i64,
    exp: i64,
    nbf: Option<i64>,
    jti: String,
    operation: String,
    input_hash: String,
}

/// A JWT's `aud` is one name or a list of them.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "expected a string or an array of strings")]
pub(crate) enum Audience {
    One(String),
    Many(Vec<String>),
}

impl Audience {
    pub fn any(&self, accept: impl Fn(&str) -> bool) -> bool {
        match self {
            Self::One(name) => accept(name),
            Self::Many(names) => names.iter().any(|name| accept(name)),
        }
    }
}

impl Buyer {
    pub(super) async fn from_envelope(
        seller: &Seller,
        jws: &Jws<'_>,
        claims: &Object,
        call: &Bearer<'_>,
    ) -> Result<Self, Refusal> {
        let buyer = Self::find(seller, jws, claims).await?;
        if seller.trust.is_revoked(&buyer.key) {
            return Err(
                Code::IdentityRevoked.because(format!("The key {} is revoked.", buyer.key.thumbprint()))
            );
        }
        jws.verify(&buyer.key)
            .map_err(|error| Code::SignatureInvalid.because(format!("The envelope is refused: {error}.")))?;
        check_envelope(seller, claims, call)
            .map_err(|why| Code::EnvelopeInvalid.because(format!("The envelope {why}.")))?;
        Ok(buyer)
    }

    async fn find(seller: &Seller, jws: &Jws<'_>, claims: &Object) -> Result<Self, Refusal> {
        let unknown = |why: String| Code::SignerUnknown.because(why);
        let id = claims.get("iss").and_then(Value::as_str).and_then(|iss| iss.strip_prefix("spiffe://"));
        let domain =
            id.and_then(|id| id.split('/').next()).filter(|domain| identity::is_trust_domain(domain));
        let domain = domain.ok_or_else(|| {
            unknown("The envelope's iss is not spiffe://<lower-case domain>/<path>.".into())
        })?;
        let kid = jws.kid().ok_or_else(|| unknown("The envelope's header has no kid.".into()))?;

        let unavailable =
            |why| Code::KeysUnavailable.because(format!("The keys of {domain} could not be fetched: {why}."));

        if let Some(keys) = seller.trust.buyers.get(domain) {
            let key = keys.find(kid, &seller.trust.fetcher).await.map_err(unavailable)?;
            let key =
                key.ok_or_else(|| unknown(format!("{domain} has no key with the kid {}.", quoted(kid))))?;
            return Ok(Self { domain: domain.into(), key, guest_keys: None });
        }
        let keys = seller.trust.guest_keys(domain).await.map_err(unavailable)?;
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

fn check_envelope(seller: &Seller, claims: &Object, call: &Bearer) -> Result<(), String> {
    let envelope: Envelope = json::typed(claims).map_err(|error| format!("has unusable claims: {error}"))?;
    let Envelope { iat, exp, nbf, .. } = envelope;
    let url = &seller.config.public_url;
    if !envelope.aud.any(|name| url.is(name)) {
        return Err(format!("must have the aud {url}"));
    }
    if envelope.jti.is_empty() || !(1..=ENVELOPE_MAX_SECONDS).contains(&exp.saturating_sub(iat)) {
        return Err(format!("needs a jti, and an exp at most {ENVELOPE_MAX_SECONDS} s after its iat"));
    }
    Validity { iat: Some(iat), nbf, exp: Some(exp) }
        .check(seller.clock.now())
        .map_err(|untimely| untimely.to_string())?;
    if envelope.operation != call.operation.name() {
        return Err(format!("must have the operation {}", call.operation.name()));
    }
    let expected = Digest::of(json::canonical(call.input).map_err(|error| error.to_string())?);
    if !expected.is(&envelope.input_hash) {
        return Err(format!(
            "is for another input; the RFC 8785 form of this one has the input_hash {expected}"
        ));
    }
    Ok(())
}
