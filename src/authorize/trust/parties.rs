//! The merchant's trusted authorities, platforms and buyers, and the lookups of their keys and revocations.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::Context as _;
use counterfoil_verify::ap2::StatusReference;
use counterfoil_verify::jose::{Digest, KeySet, PublicKey};
use jiff::Timestamp;
use serde::Deserialize;
use url::Url;

use super::authority::{Authority, Conventions};
use super::guests::Guests;
use super::keys::KeySource;
use super::status_list::StatusLists;
use crate::config;
use crate::http::{Fetcher, Unavailable, UrlTrust};
use crate::util::base_url::BaseUrl;

pub(crate) struct TrustSettings<'a> {
    pub authorities: &'a [config::Authority],
    /// More issuers that the merchant trusts to sign mandates (permissions to buy), each configured by its URL alone.
    pub mandate_issuers: &'a [BaseUrl],
    pub platforms: &'a [config::Platform],
    pub buyers: &'a [config::Buyer],
    pub guests: &'a config::Guests,
    /// The folder that relative paths to key files are resolved against.
    pub folder: &'a Path,
}

/// The mandate issuers (authorities), agent platforms and buyers that the merchant trusts, with their keys.
pub(crate) struct Trust {
    pub authorities: Vec<Arc<Authority>>,
    pub buyers: HashMap<String, KeySource>,
    pub fetcher: Arc<Fetcher>,
    /// The receipt and audience settings of each agent platform that may sign mandates (permissions to buy), keyed by
    /// its profile URL. The platform's keys are not here: the shop's API fetches them from that profile.
    platforms: HashMap<String, Conventions>,
    guests: Option<Guests>,
    revoked_keys: HashSet<Digest>,
    status_lists: StatusLists,
}

impl Trust {
    pub fn load(settings: &TrustSettings, fetcher: Arc<Fetcher>) -> anyhow::Result<Self> {
        let mut authorities = Vec::new();
        for table in settings.authorities {
            let authority = Authority::listed(table, settings.folder);
            authorities.push(Arc::new(
                authority.with_context(|| format!("the keys of the authority {}", table.issuer))?,
            ));
        }
        for issuer in settings.mandate_issuers {
            if authorities.iter().all(|listed| listed.issuer != *issuer) {
                authorities.push(Arc::new(Authority::known_by_url(issuer)?));
            }
        }

        let mut buyers = HashMap::new();
        for config::Buyer { domain, jwks_file, jwks_url, .. } in settings.buyers {
            let keys = KeySource::configured(jwks_file, jwks_url, settings.folder);
            let keys = match keys.with_context(|| format!("the keys of the buyer {domain}"))? {
                Some(keys) => keys,
                None => KeySource::url(
                    format!("https://{domain}/.well-known/agent-keys.json").parse()?,
                    UrlTrust::Untrusted,
                ),
            };
            buyers.insert(domain.clone(), keys);
        }
        let platforms =
            settings.platforms.iter().filter(|platform| platform.signs_mandates).map(|platform| {
                let receipt_reference = platform.receipt_reference;
                let payment_audiences = platform.payment_audiences.clone();
                (platform.profile_url.to_string(), Conventions { receipt_reference, payment_audiences })
            });
        Ok(Self {
            authorities,
            buyers,
            platforms: platforms.collect(),
            status_lists: StatusLists::new(),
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

    /// Returns the settings for mandates signed by `issuer`: how receipts cite them, and which audiences they may name.
    /// `None` unless `issuer` is a trusted authority, or an agent platform that may sign mandates.
    pub fn conventions(&self, issuer: &str) -> Option<&Conventions> {
        self.platforms.get(issuer).or_else(|| Some(&self.authority(issuer)?.conventions))
    }

    pub fn accepts_mandates(&self) -> bool {
        !self.authorities.is_empty() || !self.platforms.is_empty()
    }

    /// Looks up the public keys that an unregistered buyer (guest) publishes in DNS. Returns `None` if guests are not
    /// accepted, or the domain belongs to a trusted mandate issuer.
    pub async fn guest_keys(&self, domain: &str) -> Result<Option<KeySet>, Unavailable> {
        // A guest issues its mandates as https://<domain>, which must never be mistaken for an authority's issuer.
        match self
            .guests
            .as_ref()
            .filter(|_| self.authorities.iter().all(|authority| authority.issuer.host() != domain))
        {
            Some(guests) => guests.keys(domain).await.map(Some),
            None => Ok(None),
        }
    }

    /// Whether the merchant has revoked this key. A key revoked for one buyer is revoked for every caller.
    pub fn is_revoked(&self, key: &PublicKey) -> bool {
        !self.revoked_keys.is_empty() && self.revoked_keys.contains(&key.thumbprint())
    }

    pub async fn lists_as_valid(
        &self,
        authority: &Authority,
        entry: &StatusReference,
        now: Timestamp,
    ) -> Result<bool, Unavailable> {
        self.status_lists.is_valid(authority, entry, &self.fetcher, now).await
    }

    /// Asks a mandate's issuer (`authority`) over HTTP whether the mandate with this id is still active, rather than
    /// revoked. The answer is never cached.
    pub async fn stands_by(&self, authority: &Authority, mandate: &str) -> Result<bool, Unavailable> {
        // An id of "", "." or ".." would change the URL's path, and so ask about a different resource.
        let mut url =
            Url::parse(authority.issuer.as_str()).ok().filter(|_| !matches!(mandate, "" | "." | ".."));
        if let Some(Ok(mut path)) = url.as_mut().map(Url::path_segments_mut) {
            path.pop_if_empty().extend(["mandates", mandate]);
        }
        let url = url.ok_or_else(|| Unavailable("the mandate's jti cannot be put in a URL".into()))?;
        #[derive(Deserialize)]
        struct Reply<'a> {
            status: &'a str,
        }
        let reply = self.fetcher.json(&url, authority.url_trust).await?;
        match Reply::deserialize(&reply).ok().filter(|_| reply.is_object()).map(|reply| reply.status) {
            Some("active") => Ok(true),
            Some("revoked") => Ok(false),
            _ => Err(Unavailable("its status is neither active nor revoked".into())),
        }
    }
}
