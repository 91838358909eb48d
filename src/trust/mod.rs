//! Whose keys we believe, and what they have revoked.

mod address;
mod fetcher;
mod guests;
mod keys;
mod platforms;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, ensure};
use url::Url;

pub(crate) use fetcher::{Chosen, Fetcher, Unavailable};
pub(crate) use keys::KeySource;
pub(crate) use platforms::{Platform, Platforms, ProfileFault};

use crate::config::{BaseUrl, Config, ReceiptReference, Revocation};
use crate::files;
use crate::jose::{Digest, KeySet, PublicKey};

pub(crate) struct Trust {
    pub authorities: Vec<Arc<Authority>>,
    pub buyers: HashMap<String, KeySource>,
    pub platforms: Platforms,
    pub fetcher: Fetcher,
    guests: Option<guests::Guests>,
    revoked_keys: HashSet<Digest>,
}

/// Someone who may say that a person authorized a purchase.
pub(crate) struct Authority {
    pub issuer: BaseUrl,
    pub keys: KeySource,
    receipt_reference: ReceiptReference,
    revocation: Revocation,
    chosen: Chosen,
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
    pub fn load(config: &Config) -> anyhow::Result<Self> {
        let source = |file: &Option<PathBuf>, url: &Option<Url>, default: String, chosen| match (file, url) {
            (Some(file), _) => {
                let keys: KeySet = files::read_json(&config.path(file))?;
                ensure!(keys.keys().next().is_some(), "{} has no P-256 signing key", file.display());
                Ok(KeySource::File(keys))
            }
            (None, Some(url)) => Ok(KeySource::url(url.clone(), Chosen::ByOperator)),
            (None, None) => Ok(KeySource::url(default.parse()?, chosen)),
        };
        let well_known = |issuer: &BaseUrl| format!("{issuer}/.well-known/jwks.json");

        let mut authorities = Vec::new();
        for listed in &config.authorities {
            let (issuer, chosen) = (listed.issuer.clone(), Chosen::ByOperator);
            let keys = source(&listed.jwks_file, &listed.jwks_url, well_known(&issuer), chosen)
                .with_context(|| format!("the keys of the authority {issuer}"))?;
            let (receipt_reference, revocation) = (listed.receipt_reference, listed.revocation);
            authorities.push(Arc::new(Authority { issuer, keys, receipt_reference, revocation, chosen }));
        }
        for issuer in &config.environment.mandate_issuers {
            if authorities.iter().all(|listed| listed.issuer != *issuer) {
                authorities.push(Arc::new(Authority {
                    issuer: issuer.clone(),
                    keys: source(&None, &None, well_known(issuer), Chosen::ByOthers)?,
                    receipt_reference: ReceiptReference::default(),
                    revocation: Revocation::Live,
                    chosen: Chosen::ByOthers,
                }));
            }
        }

        let mut buyers = HashMap::new();
        for buyer in &config.buyers {
            let default = format!("https://{}/.well-known/agent-keys.json", buyer.domain);
            let keys = source(&buyer.jwks_file, &buyer.jwks_url, default, Chosen::ByOthers);
            buyers.insert(
                buyer.domain.clone(),
                keys.with_context(|| format!("the keys of the buyer {}", buyer.domain))?,
            );
        }
        Ok(Self {
            authorities,
            buyers,
            guests: config.guests.accepted.then(|| guests::Guests::new(config)).transpose()?,
            platforms: Platforms::load(config)?,
            fetcher: Fetcher::new(config.public_url.is_loopback()),
            revoked_keys: config.buyers.iter().flat_map(|buyer| buyer.revoked_kids.clone()).collect(),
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
        match self.fetcher.json(&url, authority.chosen).await?["status"].as_str() {
            Some("active") => Ok(true),
            Some("revoked") => Ok(false),
            _ => Err(Unavailable("its status is neither active nor revoked".into())),
        }
    }
}
