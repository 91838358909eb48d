//! Which platform is calling, and what it and the shop both speak. Naming a profile proves nothing.

use std::sync::Arc;

use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use url::Url;

use super::UcpOperation;
use super::cart::invalid;
use crate::http::field;
use crate::id::DocumentHash;
use crate::jose::Digest;
use crate::jose::json::canonical;
use crate::money::Money;
use crate::seller::{Arrival, Code, Refusal, Seller, Trail};
use crate::store::ReplyKey;
use crate::text::quoted;
use crate::trust::{Platform, ProfileFault};
use crate::ucp::signature::{self, Fault};
use crate::ucp::{self, Agreement, Profile, Release};

/// A call at the UCP door, as it arrived.
pub(crate) struct UcpCall {
    pub arrival: Arrival,
    pub door: &'static str,
    pub operation: UcpOperation,
    /// Of the session or the order.
    pub id: String,
    pub input: Value,
    /// MCP's `meta`, or null over REST.
    pub meta: Value,
    pub method: String,
    /// The path and the query.
    pub target: String,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

#[derive(Clone)]
pub(super) struct Visit {
    pub agreement: Agreement,
    pub profile: Arc<Profile>,
    /// The profile's URL, if the caller proved that it is that platform.
    pub identity: Option<Url>,
    /// What the merchant lets this platform spend on its own word.
    pub cap_without_ap2: Option<Money>,
    pub key: Option<ReplyKey>,
}

impl From<ProfileFault> for Refusal {
    fn from(fault: ProfileFault) -> Self {
        match fault {
            ProfileFault::Forbidden(why) => {
                Code::InvalidProfileUrl.because(format!("The profile is not fetched: {why}."))
            }
            ProfileFault::Unreachable(why) => {
                Code::ProfileUnreachable.because(format!("The profile could not be fetched: {why}."))
            }
            ProfileFault::Malformed(why) => {
                Code::ProfileMalformed.because(format!("The profile is not usable: {why}."))
            }
            ProfileFault::Busy => Code::Overloaded.because("Too many profiles are being fetched."),
        }
    }
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Missing(why) => Code::SignatureMissing
                .because(format!("The request does not prove that it is from that platform: {why}.")),
            Fault::KeyNotFound => {
                Code::KeyNotFound.because("The profile has no key with the signature's keyid.")
            }
            Fault::AlgorithmUnsupported => Code::AlgorithmUnsupported.because("The signature is not ES256."),
            Fault::DigestMismatch => Code::DigestMismatch.because("Content-Digest does not match the body."),
            Fault::Invalid(why) => {
                Code::SignatureInvalid.because(format!("The request's signature is refused: {why}."))
            }
        }
    }
}

impl UcpCall {
    /// The key within its scope: the platform, or else the one session whose secret id the caller has.
    fn reply_key(&self, identity: Option<&Url>) -> Result<Option<ReplyKey>, Refusal> {
        let (header, meta) = (field(&self.headers, "idempotency-key"), self.meta["idempotency-key"].as_str());
        if header.as_deref().zip(meta).is_some_and(|(header, meta)| header != meta) {
            return Err(invalid("the Idempotency-Key header and meta give different keys"));
        }
        let Some(key) = header.as_deref().or(meta).filter(|key| !key.is_empty()) else {
            let is_needed = matches!(self.operation, UcpOperation::Complete | UcpOperation::Cancel);
            return if is_needed {
                Err(invalid("this operation needs an idempotency key"))
            } else {
                Ok(None)
            };
        };
        // A stranger's create has no scope, and a replay of it would hand out someone else's secret id.
        let Some(scope) =
            identity.map(Url::as_str).or((self.operation != UcpOperation::Create).then_some(&self.id))
        else {
            return Ok(None);
        };
        // A JSON-RPC id changes on a retry, so over MCP the arguments are compared and not the bytes.
        let request =
            if self.meta.is_null() { Digest::of(&self.body) } else { Digest::of(canonical(&self.input)?) };
        Ok(Some(ReplyKey {
            id: Digest::of(json!([identity.is_some(), scope, self.operation.name(), key]).to_string()),
            request: Digest::of(format!("{request} {}", self.id)),
        }))
    }
}

impl Seller {
    /// Check 3 at this door, and negotiation.
    pub(super) async fn receive(&self, call: &UcpCall, trail: &mut Trail) -> Result<Visit, Refusal> {
        let url = ucp::profile_url(
            field(&call.headers, "ucp-agent").as_deref(),
            call.meta["ucp-agent"]["profile"].as_str(),
        );
        let url = url.map_err(|why| Code::InvalidProfileUrl.because(why))?;
        let (platforms, fetcher) = (&self.trust.platforms, &self.trust.fetcher);
        let listed = platforms.listed(&url);
        self.check_capacity()?;
        if listed.is_none() && call.operation.is_write() {
            self.admit_anonymous(trail)?;
        }
        let mut profile = platforms.profile(&url, false, fetcher).await?;
        let mut proof = self.authenticate(call, listed, &profile);
        if proof.as_ref().is_err_and(|refusal| refusal.code == Code::KeyNotFound) {
            profile = platforms.profile(&url, true, fetcher).await?;
            proof = self.authenticate(call, listed, &profile);
        }
        let identity = proof?.map(|kid| {
            if listed.is_some() {
                trail.note("actor", json!({"domain": url.host_str(), "kid": kid}));
            }
            url
        });
        let agreement = Agreement::negotiate(&self.capabilities(), &profile).ok_or_else(|| {
            let ours = Release::ALL.map(Release::version).join(" and ");
            Code::VersionUnsupported.because(format!(
                "The profile is for UCP {}; this shop speaks {ours}.",
                quoted(&profile.version)
            ))
        })?;
        Ok(Visit {
            key: if call.operation.is_write() { call.reply_key(identity.as_ref())? } else { None },
            cap_without_ap2: listed.and_then(|platform| platform.cap_without_ap2),
            agreement,
            profile,
            identity,
        })
    }

    /// `None` for a stranger who proves nothing. Otherwise the signing key's thumbprint, or null for an API key.
    fn authenticate(
        &self,
        call: &UcpCall,
        listed: Option<&Arc<Platform>>,
        profile: &Profile,
    ) -> Result<Option<Value>, Refusal> {
        if let Some(key) = field(&call.headers, "x-api-key") {
            let is_right = listed.is_some_and(|platform| platform.api_key == Some(DocumentHash::of(key)));
            return is_right
                .then_some(Some(Value::Null))
                .ok_or_else(|| Code::ApiKeyInvalid.because("That API key is not this profile's."));
        }
        if listed.is_none() && !call.headers.contains_key("signature-input") {
            return Ok(None);
        }
        // The public URL counts, not Host, so a signature made for another seller is no use here.
        let url = format!("{}{}", self.config.public_url, call.target).parse().map_err(invalid)?;
        let request =
            signature::Request { method: &call.method, url: &url, headers: &call.headers, body: &call.body };
        match request.verify(&profile.keys, self.clock.now()) {
            Ok(key) => Ok(Some(json!(key.thumbprint()))),
            Err(Fault::Missing(_)) if listed.is_none() => Ok(None),
            Err(fault) => Err(fault.into()),
        }
    }
}
