//! Authenticates the calling UCP platform, and negotiates capabilities with it. Naming a profile URL does not prove
//! identity; that takes an API key or a request signature.

use counterfoil_verify::id::DocumentHash;
use counterfoil_verify::jose::json::canonical;
use counterfoil_verify::jose::{Digest, Jws};
use counterfoil_verify::text::quoted;
use url::Url;

use super::offering::Agreement;
use super::operation::UcpCall;
use super::platforms::{GUEST_PATH, Platform, ProfileFault};
use super::profile::{Profile, profile_url};
use super::release::{Capability, Release};
use super::signature::{self, Fault};
use crate::api::Services;
use crate::api::common::calls::Inbound;
use crate::http::client::field;
use crate::model::{Actor, Code, IdempotencyKey, OrderChannel, Refusal};
use crate::shop::{ListedPlatform, Shopper};

/// The identity and permissions of the calling agent platform, and the protocol features that it shares with this shop.
pub(super) struct PlatformContext {
    pub agreement: Agreement,
    pub shopper: Shopper,
}

/// How a caller proved that it is the agent platform that it claims to be.
enum Proof {
    ApiKey,
    Signature(Digest),
}

/// Authenticates the agent platform behind a UCP call: loads the profile that it publishes, verifies any API key or
/// signature, and works out which protocol features both sides support. For UCP, this is the third of the ten
/// authorization checks (who signed the call).
pub(super) async fn receive(
    services: &Services,
    call: &UcpCall,
    inbound: &mut Inbound,
) -> Result<PlatformContext, Refusal> {
    let url = profile_url(
        field(&call.http.headers, "ucp-agent").as_deref(),
        call.meta["ucp-agent"]["profile"].as_str(),
    );
    let url = url.map_err(|why| {
        let guest = format!("{}{GUEST_PATH}", services.site.seller.public_url);
        Code::InvalidProfileUrl.because(format!("{why} An agent that has none may name {guest}."))
    })?;
    let platforms = services.platforms.load_full();
    let listed = platforms.listed(&url).map(AsRef::as_ref);
    services.check_capacity()?;
    if listed.is_none() && call.operation.is_write() {
        services.admit_anonymous(inbound)?;
    }
    let mut profile = platforms.profile(&url, false).await?;
    let mut proof = authenticate(services, call, listed, &profile);
    let signs_mandates = listed.is_some_and(|platform| platform.signs_mandates);
    let lacks_a_key = match &proof {
        Ok(_) => {
            signs_mandates && mandate_kid(call).is_some_and(|kid| profile.signing_keys().get(&kid).is_none())
        }
        Err(refusal) => refusal.code == Code::KeyNotFound,
    };
    if lacks_a_key {
        profile = match platforms.profile(&url, true).await {
            // Keep the cached profile: the mandate's key may belong to a trusted authority instead of the platform.
            Err(_) if proof.is_ok() => profile,
            renewed => renewed?,
        };
        proof = authenticate(services, call, listed, &profile);
    }
    let proof = proof?;
    let kid = if let Some(Proof::Signature(kid)) = proof { Some(kid) } else { None };
    inbound.call.facts.actor = listed.map(|_| Actor { domain: url.host_str().map(str::to_owned), kid });
    let host = url.host_str().map(str::to_owned);
    if listed.is_none() && kid.is_some() {
        (inbound.call.facts.unlisted_platform, inbound.call.facts.agent_key) = (host.clone(), kid);
    }
    let identity = proof.map(|_| url);

    let agreement = services.offering.load().negotiate(&profile).ok_or_else(|| {
        let ours = Release::ALL.map(Release::version).join(" and ");
        Code::VersionUnsupported
            .because(format!("The profile is for UCP {}; this shop speaks {ours}.", quoted(&profile.version)))
    })?;
    let configured = listed.and_then(|platform| platform.webhook.clone());
    let webhook = configured.or_else(|| profile.webhook.clone().filter(|_| agreement.has(Capability::Order)));
    let shopper = Shopper {
        key: if call.operation.is_write() { idempotency_key(call, identity.as_ref())? } else { None },
        cap_without_ap2: listed.and_then(|platform| platform.cap_without_ap2),
        listed_platform: listed.map(|_| ListedPlatform {
            signing_key: kid,
            mandate_keys: signs_mandates.then(|| profile.signing_keys()),
        }),
        uses_ap2: agreement.has(Capability::Ap2),
        channel: OrderChannel { protocol_version: agreement.release.version().into(), webhook },
        identity,
        host,
    };
    Ok(PlatformContext { agreement, shopper })
}

/// Returns the id of the key that signed the request's purchase authorization (AP2 checkout mandate), without verifying
/// it. An unknown id may mean that the cached copy of the agent platform's keys is out of date.
fn mandate_kid(call: &UcpCall) -> Option<String> {
    let root = call.input["ap2"]["checkout_mandate"].as_str()?.split('~').next()?;
    Jws::parse(root).ok()?.kid().map(str::to_owned)
}

/// Verifies the request's API key or HTTP signature, and returns which of them proved the caller's identity. Returns
/// `None` for an anonymous caller: an agent platform that offers no proof and is not listed in the configuration.
fn authenticate(
    services: &Services,
    call: &UcpCall,
    listed: Option<&Platform>,
    profile: &Profile,
) -> Result<Option<Proof>, Refusal> {
    let headers = &call.http.headers;
    if let Some(key) = field(headers, "x-api-key") {
        let is_right = listed.is_some_and(|platform| platform.api_key == Some(DocumentHash::of(key)));
        return is_right
            .then_some(Some(Proof::ApiKey))
            .ok_or_else(|| Code::ApiKeyInvalid.because("That API key is not this profile's."));
    }
    if listed.is_none() && !headers.contains_key("signature-input") {
        return Ok(None);
    }
    // Verify against the public URL instead of `Host`, so that a signature made for another seller fails here.
    let target = call.http.uri.path_and_query().map_or("", |target| target.as_str());
    let url = format!("{}{target}", services.site.seller.public_url).parse().map_err(Refusal::invalid)?;
    let request =
        signature::Request { method: call.http.method.as_str(), url: &url, headers, body: &call.body };
    match request.verify(&profile.keys, services.clock.now()) {
        Ok(key) => Ok(Some(Proof::Signature(key.thumbprint()))),
        Err(Fault::Missing(_)) if listed.is_none() => Ok(None),
        Err(fault) => Err(fault.into()),
    }
}

/// Returns the request's idempotency key, with a hash of the request. The key is scoped to the authenticated agent
/// platform. For an anonymous caller, it is scoped to the cart or checkout whose secret id the caller sent.
fn idempotency_key(call: &UcpCall, identity: Option<&Url>) -> Result<Option<IdempotencyKey>, Refusal> {
    let header = field(&call.http.headers, "idempotency-key");
    let meta = call.meta["idempotency-key"].as_str();
    if header.as_deref().zip(meta).is_some_and(|(header, meta)| header != meta) {
        return Err(Refusal::invalid("the Idempotency-Key header and meta give different keys"));
    }
    let Some(key) = header.as_deref().or(meta).filter(|key| !key.is_empty()) else {
        let is_needed = call.operation.needs_key();
        return if is_needed {
            Err(Refusal::invalid(
                "this operation needs an idempotency key: a new UUID in Idempotency-Key, or in meta.idempotency-key",
            ))
        } else {
            Ok(None)
        };
    };
    // An anonymous create has no scope, so its key is ignored: a replay could reveal another caller's secret id.
    let Some(scope) = identity.map(Url::as_str).or((!call.operation.is_creation()).then_some(&call.id))
    else {
        return Ok(None);
    };
    // The JSON-RPC id changes on a retry, so over MCP the arguments are hashed instead of the raw body.
    let request =
        if call.meta.is_null() { Digest::of(&call.body) } else { Digest::of(canonical(&call.input)?) };
    Ok(Some(IdempotencyKey {
        // Both digests are stored and compared later, so the way they are computed must never change.
        id: Digest::of_json(&(identity.is_some(), scope, call.operation.name(), key)),
        request: Digest::of(format!("{request} {}", call.id)),
    }))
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
