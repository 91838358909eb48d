//! Finding the trusted authority or platform that signed the root (first) token of an AP2 mandate chain.

use counterfoil_verify::ap2::{StatusReference, UnverifiedChain};
use counterfoil_verify::evidence::SignedToken;
use counterfoil_verify::id::MandateId;
use counterfoil_verify::jose::{Anchor, KeyReference, KeySet, PublicKey};
use counterfoil_verify::text::quoted;
use futures_util::stream::{FuturesUnordered, StreamExt as _};
use url::Url;

use super::verified::{keys_unavailable, signer_of_mandates, untrusted};
use crate::authorize::Authorizer;
use crate::authorize::trust::{Authority, Conventions, Trust};
use crate::model::{Code, Refusal, Revocable};

/// The profile URL and public keys of an agent platform that the merchant trusts to sign mandates (permissions to buy)
/// for its own checkouts.
#[derive(Clone, Copy)]
pub(crate) struct PlatformKeys<'a> {
    pub profile_url: &'a Url,
    pub keys: &'a KeySet,
}

/// The trusted signer of the first (root) token of an AP2 mandate, which is a chain of signed tokens that delegates
/// permission to buy.
pub(super) struct Root<'a> {
    pub issuer: &'a str,
    pub conventions: &'a Conventions,
    pub key: PublicKey,
    pub credential_type: Option<String>,
    /// The trusted issuer that signed the mandate's first (root) token. `None` if an agent platform signed it: a
    /// platform is never asked about revocation, because it is making this request itself.
    authority: Option<&'a Authority>,
    anchor: Option<Anchor>,
    jti: Option<String>,
    status: Option<StatusReference>,
}

impl<'a> Root<'a> {
    pub async fn find(
        authorizer: &'a Authorizer,
        platform: Option<PlatformKeys<'a>>,
        chain: &mut UnverifiedChain<'_>,
    ) -> Result<Self, Refusal> {
        let trust = &authorizer.trust;
        if let Some(credential) = chain.credential() {
            let signer = credential.signer()?;
            let vct = credential.vct.clone();
            let candidates = issuers_of(trust, credential.issuer.as_deref(), &vct)?;
            let root = match signer {
                KeyReference::Kid(kid) => Self::by_kid(trust, &candidates, &kid, chain).await?,
                KeyReference::Certificates(path) => {
                    let now = authorizer.clock.now();
                    let mut refusal = String::new();
                    let found = candidates.into_iter().find_map(|authority| {
                        let anchor =
                            authority.anchors.certify(&path, now).map_err(|why| refusal = why.to_string());
                        Some(Self {
                            anchor: Some(anchor.ok()?.clone()),
                            ..Self::of(authority, path.key.clone())
                        })
                    });
                    found.ok_or_else(|| {
                        Code::IssuerUntrusted.because(format!("The credential is refused: {refusal}."))
                    })?
                }
            };
            return Ok(Self { credential_type: Some(vct), status: chain.status()?, ..root });
        }

        let kid = chain.kid()?.to_owned();
        let jti = chain.root_claim("jti")?.map(str::to_owned);
        let claimed = chain.root_claim("iss")?.map(str::to_owned);
        // UCP defines no `iss` for a platform's mandates, so accept any, except that of an authority at another origin.
        let may_be_platforms = |platform: &PlatformKeys| {
            claimed.as_deref().and_then(|claimed| trust.authority(claimed)).is_none_or(|authority| {
                authority.issuer.origin() == platform.profile_url.origin().ascii_serialization()
            })
        };
        let own =
            platform.filter(may_be_platforms).and_then(|platform| Self::of_platform(trust, platform, &kid));
        let mut unsound = None;
        if let Some(root) = own {
            match chain.check_root(&root.key) {
                Ok(()) => return Ok(root),
                Err(error) => unsound = Some(Refusal::from(error)),
            }
        }
        let found = async {
            let candidates = match &claimed {
                Some(issuer) => {
                    vec![signer_of_mandates(trust.authority(issuer).ok_or_else(|| untrusted(issuer))?)?]
                }
                None => {
                    trust.authorities.iter().map(AsRef::as_ref).filter(|each| each.signs_mandates).collect()
                }
            };
            Self::by_kid(trust, &candidates, &kid, chain).await
        };
        let root = found.await.map_err(|refusal| {
            unsound.filter(|_| refusal.code == Code::IssuerUntrusted).unwrap_or(refusal)
        })?;
        Ok(Self { jti, status: chain.status()?, ..root })
    }

    fn of(authority: &'a Authority, key: PublicKey) -> Self {
        Self {
            authority: Some(authority),
            ..Self::new(authority.issuer.as_str(), &authority.conventions, key)
        }
    }

    fn of_platform(
        trust: &'a Trust,
        PlatformKeys { profile_url, keys }: PlatformKeys<'a>,
        kid: &str,
    ) -> Option<Self> {
        Some(Self::new(
            profile_url.as_str(),
            trust.conventions(profile_url.as_str())?,
            keys.get(kid)?.clone(),
        ))
    }

    fn new(issuer: &'a str, conventions: &'a Conventions, key: PublicKey) -> Self {
        Self {
            issuer,
            conventions,
            key,
            credential_type: None,
            authority: None,
            anchor: None,
            jti: None,
            status: None,
        }
    }

    async fn by_kid(
        trust: &Trust,
        candidates: &[&'a Authority],
        kid: &str,
        chain: &mut UnverifiedChain<'_>,
    ) -> Result<Self, Refusal> {
        // Try cached keys first, so that one authority's outage does not slow another's mandates.
        for authority in candidates {
            if let Some(key) = authority.keys.at_hand(kid).await.filter(|key| chain.check_root(key).is_ok()) {
                return Ok(Self::of(authority, key));
            }
        }
        let mut asked = FuturesUnordered::new();
        for &authority in candidates {
            asked.push(async move { (authority, authority.keys.find(kid, &trust.fetcher).await) });
        }
        let mut refusal = Code::IssuerUntrusted
            .because(format!("No trusted authority has a key with the kid {}.", quoted(kid)));
        while let Some((authority, found)) = asked.next().await {
            match found.map(|key| key.map(|key| chain.check_root(&key).map(|()| key))) {
                Ok(Some(Ok(key))) => return Ok(Self::of(authority, key)),
                Ok(Some(Err(unsound))) if refusal.code != Code::KeysUnavailable => refusal = unsound.into(),
                Err(why) => refusal = keys_unavailable(authority, why),
                Ok(_) => {}
            }
        }
        Err(refusal)
    }

    pub fn signed(&self, chain: &str) -> SignedToken {
        SignedToken {
            anchor: self.anchor.clone(),
            issuer: self.issuer.into(),
            key: self.key.clone(),
            text: chain.into(),
        }
    }

    /// Returns the items to check for revocation, as (issuer, item): the mandate itself, and any status list entry of
    /// its first (root) token. A credential's own `jti` is never used as the mandate's id.
    pub fn revocable(&self, id: &MandateId) -> impl Iterator<Item = (String, Revocable)> {
        let mandate =
            self.authority.map(|_| Revocable::Mandate(self.jti.clone().unwrap_or_else(|| id.to_string())));
        mandate
            .into_iter()
            .chain(self.status.clone().map(Revocable::Listed))
            .map(|asked| (self.issuer.into(), asked))
    }
}

/// Returns the trusted issuers that may issue wallet credentials of type `vct`, narrowed to the `claimed` issuer if one
/// is named. Refuses if there are none.
fn issuers_of<'a>(trust: &'a Trust, claimed: Option<&str>, vct: &str) -> Result<Vec<&'a Authority>, Refusal> {
    let may_have = |authority: &&Authority| {
        authority.credential_types.iter().any(|listed| listed == vct)
            && claimed.is_none_or(|issuer| authority.issuer.is(issuer))
    };
    let candidates: Vec<_> = trust.authorities.iter().map(AsRef::as_ref).filter(may_have).collect();
    if candidates.is_empty() {
        return Err(Code::IssuerUntrusted.because(
            "The chain starts from a user's credential, and this merchant does not list its type in its issuer's credential_types.",
        ));
    }
    Ok(candidates)
}
