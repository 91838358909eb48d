//! Check 3 for a signed request envelope: finding the buyer's key, and verifying the envelope with it.

use counterfoil_verify::envelope::{self, Call, Envelope};
use counterfoil_verify::jose::json::Object;
use counterfoil_verify::jose::{Jws, KeySet, PublicKey};
use counterfoil_verify::text::quoted;
use serde_json::Value;

use super::Authorizer;
use crate::model::{Code, Refusal};

/// A request's `Authorization` header, with the request's operation and input. A buyer's bearer token (envelope) is
/// signed for one request, so it must match both.
pub(crate) struct Bearer<'a> {
    pub header: Option<&'a str>,
    pub operation: &'static str,
    /// The request's JSON input. It is only hashed, to check that the buyer's bearer token was signed for this input.
    pub input: &'a Value,
}

/// A buyer agent, identified by the domain and key that signed its per-request bearer token (envelope).
pub(crate) struct Buyer {
    pub domain: String,
    pub key: PublicKey,
    /// All the keys that the buyer publishes in DNS, if it is unregistered (a guest). `None` for a buyer in the
    /// merchant's configuration.
    pub guest_keys: Option<KeySet>,
}

impl Buyer {
    pub(super) async fn from_envelope(
        authorizer: &Authorizer,
        jws: &Jws<'_>,
        claims: &Object,
        call: &Bearer<'_>,
    ) -> Result<Self, Refusal> {
        let envelope = Envelope::new(jws, claims);
        let buyer = Self::find(authorizer, &envelope, jws.kid()).await?;
        if authorizer.trust.is_revoked(&buyer.key) {
            return Err(
                Code::IdentityRevoked.stating(format!("The key {} is revoked.", buyer.key.thumbprint()))
            );
        }
        let call = Call {
            seller_url: authorizer.seller.public_url.as_str(),
            operation: call.operation,
            input: call.input,
        };
        envelope.verify(&buyer.key, call, authorizer.clock.now()).map_err(|error| match error {
            envelope::Error::Signature(why) => {
                Code::SignatureInvalid.because(format!("The envelope is refused: {why}."))
            }
            envelope::Error::Claims(why) => Code::EnvelopeInvalid.because(format!("The envelope {why}.")),
        })?;
        Ok(buyer)
    }

    async fn find(
        authorizer: &Authorizer,
        envelope: &Envelope<'_>,
        kid: Option<&str>,
    ) -> Result<Self, Refusal> {
        let unknown = |why: String| Code::SignerUnknown.because(why);
        let domain = envelope.trust_domain().ok_or_else(|| {
            Code::SignerUnknown
                .because("The envelope's iss is not spiffe://<lower-case domain>/<path>.")
                .remedied("Set iss to the agent's SPIFFE ID, such as spiffe://buyer.example/agent.")
        })?;
        let kid = kid.ok_or_else(|| {
            Code::SignerUnknown
                .because("The envelope's header has no kid.")
                .remedied("Put the signing key's kid in the header.")
        })?;

        let unavailable =
            |why| Code::KeysUnavailable.because(format!("The keys of {domain} could not be fetched: {why}."));

        if let Some(keys) = authorizer.trust.buyers.get(domain) {
            let key = keys.find(kid, &authorizer.trust.fetcher).await.map_err(unavailable)?;
            let key = key.ok_or_else(|| {
                unknown(format!("{domain} has no key with the kid {}.", quoted(kid)))
                    .caused(format!("{domain} has no key with the envelope's kid."))
            })?;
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
