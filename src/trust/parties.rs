use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, ensure};
use url::Url;

use super::guests::Guests;
use super::keys::KeySource;
use crate::base_url::BaseUrl;
use crate::config::{self, ReceiptReference, Revocation};
use crate::files;
use crate::jose::{Digest, KeySet, PublicKey};
use crate::outbound::{Fetcher, Unavailable, UrlTrust};

pub(crate) struct TrustSettings<'a> {
    pub authorities: &'a [config::Authority],
    /// Further authorities, known only by their URL.
    pub mandate_issuers: &'a [BaseUrl],
    pub buyers: &'a [config::Buyer],
    pub guests: &'a config::Guests,
    /// Where the paths of key files start.
    pub folder: &'a Path,
}

pub(crate) struct Trust {
    pub authorities: Vec<Arc<Authority>>,
    pub buyers: HashMap<String, KeySource>,
    pub fetcher: Arc<Fetcher>,
    guests: Option<Guests>,
    revoked_keys: HashSet<Digest>,
}

/// Someone who may say that a person authorized a purchase.
pub(crate) struct Authority {
    pub issuer: BaseUrl,
    pub keys: KeySource,
    receipt_reference: ReceiptReference,
    revocation: Revocation,
    url_trust: UrlTrust,
}

impl Authority {
    /// Whether check 10 asks it about each mandate.
    pub fn is_asked(&self) -> bool {
        self.revocation == Revocation::Live
    }

    /// The form of receipt reference that this authority's agents look for.
    pub fn cite(&self, references: crate::ap2::References) -> Digest {
        match self.receipt_reference {
            ReceiptReference::Spec => references.spec,
            ReceiptReference::Sdk => references.sdk,
        }
    }
}

impl Trust {
    pub fn load(settings: &TrustSettings, fetcher: Arc<Fetcher>) -> anyhow::Result<Self> {
        let source = |file: &Option<PathBuf>, url: &Option<Url>, default: String, url_trust| match (file, url)
        {
            (Some(file), _) => {
                let keys: KeySet = files::read_json(&settings.folder.join(file))?;
                ensure!(keys.keys().next().is_some(), "{} has no P-256 signing key", file.display());
                Ok(KeySource::File(keys))
            }
            (None, Some(url)) => Ok(KeySource::url(url.clone(), UrlTrust::Configured)),
            (None, None) => Ok(KeySource::url(default.parse()?, url_trust)),
        };
        let well_known = |issuer: &BaseUrl| format!("{issuer}/.well-known/jwks.json");

        let mut authorities = Vec::new();
        for listed in settings.authorities {
            let (issuer, url_trust) = (listed.issuer.clone(), UrlTrust::Configured);
            let keys = source(&listed.jwks_file, &listed.jwks_url, well_known(&issuer), url_trust)
                .with_context(|| format!("the keys of the authority {issuer}"))?;
            let (receipt_reference, revocation) = (listed.receipt_reference, listed.revocation);
            authorities.push(Arc::new(Authority { issuer, keys, receipt_reference, revocation, url_trust }));
        }
        for issuer in settings.mandate_issuers {
            if authorities.iter().all(|listed| listed.issuer != *issuer) {
                authorities.push(Arc::new(Authority {
                    issuer: issuer.clone(),
                    keys: source(&None, &None, well_known(issuer), UrlTrust::Untrusted)?,
                    receipt_reference: ReceiptReference::default(),
                    revocation: Revocation::Live,
                    url_trust: UrlTrust::Untrusted,
                }));
            }
        }

        let mut buyers = HashMap::new();
        for buyer in settings.buyers {
            let default = format!("https://{}/.well-known/agent-keys.json", buyer.domain);
            let keys = source(&buyer.jwks_file, &buyer.jwks_url, default, UrlTrust::Untrusted);
            buyers.insert(
                buyer.domain.clone(),
                keys.with_context(|| format!("the keys of the buyer {}", buyer.domain))?,
            );
        }
        Ok(Self {
            authorities,
            buyers,
            guests: settings
                .guests
                .accepted
                .then(|| Guests::new(settings.guests, settings.folder))
                .transpose()?,
            fetcher,
            revoked_keys: settings.buyers.iter().flat_map(|buyer| buyer.revoked_kids.clone()).collect(),
        })
    }

    pub fn authority(&self, issuer: &str) -> Option<&Arc<Authority>> {
        self.authorities.iter().find(|authority| authority.issuer.is(issuer))
    }

    /// The keys of a domain that is not a listed buyer; `None` if it cannot be a guest.
    pub async fn guest_keys(&self, domain: &str) -> Result<Option<KeySet>, Unavailable> {
        // A guest's mandates are issued as https://<domain>, which must never read as an authority's.
        match self
            .guests
            .as_ref()
            .filter(|_| self.authorities.iter().all(|authority| authority.issuer.host() != domain))
        {
            Some(guests) => guests.keys(domain).await.map(Some),
            None => Ok(None),
        }
    }

    /// A revoked key is revoked whoever presents it.
    pub fn is_revoked(&self, key: &PublicKey) -> bool {
        !self.revoked_keys.is_empty() && self.revoked_keys.contains(&key.thumbprint())
    }

    /// Whether the authority still stands by a mandate. The answer is never cached.
    pub async fn stands_by(&self, authority: &Authority, mandate: &str) -> Result<bool, Unavailable> {
        if !authority.is_asked() {
            return Ok(true);
        }
        // These would be read as steps along the path, and so ask about something else.
        let mut url =
            Url::parse(authority.issuer.as_str()).ok().filter(|_| !matches!(mandate, "" | "." | ".."));
        if let Some(Ok(mut path)) = url.as_mut().map(Url::path_segments_mut) {
            path.pop_if_empty().extend(["mandates", mandate]);
        }
        let url = url.ok_or_else(|| Unavailable("the mandate's jti cannot be put in a URL".into()))?;
        match self.fetcher.json(&url, authority.url_trust).await?["status"].as_str() {
            Some("active") => Ok(true),
            Some("revoked") => Ok(false),
            _ => Err(Unavailable("its status is neither active nor revoked".into())),
        }
    }
}
