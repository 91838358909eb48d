//! The UCP platforms listed in the configuration, and the fetching and caching of any platform's profile.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, ensure};
use counterfoil_verify::id::DocumentHash;
use counterfoil_verify::jose::json;
use counterfoil_verify::money::Money;
use moka::Entry;
use moka::future::Cache;
use moka::ops::compute::Op;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use url::Url;

use super::profile::Profile;
use super::release::{Capability, Release};
use crate::config::Config;
use crate::http::{Fetcher, Unavailable, UrlTrust};
use crate::util::files;

pub(super) const GUEST_PATH: &str = "/ucp/guest-profile";

/// Returns two ready-made UCP profiles (documents that list a caller's features) for agents that publish none, as (URL
/// path, JSON text). Neither has keys. Only the second offers signed purchase authorizations (AP2 mandates).
pub(super) fn guest_profiles() -> [(String, String); 2] {
    let plain = include_str!("../../../fixtures/platform.json");
    let list = "\"capabilities\": {";
    let ap2 = format!(
        "{list}\n      \"{}\": [{{\"version\": \"{}\"}}],",
        Release::LATEST.name(Capability::Ap2),
        Release::LATEST.version()
    );
    [(GUEST_PATH.into(), plain.into()), (format!("{GUEST_PATH}/ap2"), plain.replacen(list, &ap2, 1))]
}

const KEEP: Duration = Duration::from_secs(300);
/// The minimum time between fetches of an agent platform's profile, which lists its public keys, when a request names a
/// key id that the cached copy lacks.
const REFETCH_AFTER: Duration = Duration::from_secs(60);
const CACHED_STRANGERS: u64 = 256;
const STRANGERS_AT_ONCE: usize = 16;

/// An agent platform (a service whose AI agents shop for buyers) that the merchant lists in the configuration.
pub(crate) struct Platform {
    pub profile_url: Url,
    pub api_key: Option<DocumentHash>,
    pub cap_without_ap2: Option<Money>,
    pub signs_mandates: bool,
    pub webhook: Option<Url>,
    pinned: Option<Arc<Profile>>,
}

#[derive(Clone)]
pub(crate) enum ProfileFault {
    Forbidden(Unavailable),
    Unreachable(Unavailable),
    Malformed(&'static str),
    Busy,
}

/// A cache of the profiles that agent platforms publish, from URL to (time of the last fetch attempt, profile). The
/// time is updated in place, because inserting the entry again would extend its lifetime.
type Profiles = Cache<Url, (Arc<Mutex<Instant>>, Arc<Profile>)>;

/// The agent platforms listed in the configuration, and caches of the profiles (features and keys) that platforms
/// publish. Unlisted platforms have a separate cache, so that they cannot evict a listed platform's profile.
pub(crate) struct Platforms {
    listed: Vec<Arc<Platform>>,
    guests: Vec<(Url, Arc<Profile>)>,
    of_listed: Profiles,
    of_strangers: Profiles,
    fetches: Semaphore,
    fetcher: Arc<Fetcher>,
}

impl Platforms {
    pub fn load(config: &Config, fetcher: Arc<Fetcher>) -> anyhow::Result<Self> {
        let tables = &config.platforms;
        let folder = &config.folder;
        let currency = config.merchant.currency;
        let guest = |(path, text): (String, String)| {
            let profile = Profile::read(&json::parse(text.as_bytes())?).map_err(anyhow::Error::msg)?;
            Ok((format!("{}{path}", config.public_url).parse()?, profile.into()))
        };
        let mut listed = Vec::<Arc<Platform>>::new();
        for platform in tables {
            let url = &platform.profile_url;
            ensure!(
                listed.iter().all(|other| other.profile_url != *url),
                "the platform {url} is listed twice"
            );
            let pinned = platform.profile_file.as_ref().map(|file| {
                Profile::read(&files::read_json(&folder.join(file))?)
                    .map(Arc::new)
                    .map_err(anyhow::Error::msg)
            });
            listed.push(Arc::new(Platform {
                profile_url: url.clone(),
                api_key: platform.api_key_sha256,
                signs_mandates: platform.signs_mandates,
                webhook: platform.webhook_url.clone(),
                cap_without_ap2: platform.cap_without_ap2(currency),
                pinned: pinned
                    .transpose()
                    .with_context(|| format!("the profile_file of the platform {url}"))?,
            }));
        }
        Ok(Self {
            listed,
            guests: guest_profiles().into_iter().map(guest).collect::<anyhow::Result<_>>()?,
            of_listed: Cache::builder().time_to_live(KEEP).build(),
            of_strangers: Cache::builder().time_to_live(KEEP).max_capacity(CACHED_STRANGERS).build(),
            fetches: Semaphore::new(STRANGERS_AT_ONCE),
            fetcher,
        })
    }

    pub fn listed(&self, profile_url: &Url) -> Option<&Arc<Platform>> {
        self.listed.iter().find(|platform| platform.profile_url == *profile_url)
    }

    /// Returns the profile (features and keys) that an agent platform publishes at `url`, fetching it unless it is
    /// configured as a file, built in or cached. With `again`, a cached profile is fetched again if the last attempt
    /// was more than `REFETCH_AFTER` ago.
    pub async fn profile(&self, url: &Url, again: bool) -> Result<Arc<Profile>, ProfileFault> {
        let (cache, url_trust) = match self.listed(url).map(|platform| &platform.pinned) {
            Some(Some(pinned)) => return Ok(pinned.clone()),
            Some(None) => (&self.of_listed, UrlTrust::Configured),
            None if let Some((_, guest)) = self.guests.iter().find(|(ours, _)| ours == url) => {
                return Ok(guest.clone());
            }
            None => self
                .fetcher
                .check(url)
                .map(|()| (&self.of_strangers, UrlTrust::Untrusted))
                .map_err(ProfileFault::Forbidden)?,
        };
        let fetch = async {
            let _turn = (url_trust == UrlTrust::Untrusted)
                .then(|| self.fetches.try_acquire())
                .transpose()
                .map_err(|_| ProfileFault::Busy)?;
            let body = self.fetcher.get(url, url_trust).await.map_err(ProfileFault::Unreachable)?;
            let profile = json::parse(&body)
                .map_err(|_| "it is not JSON")
                .and_then(|document| Profile::read(&document));
            Ok((Arc::new(Mutex::new(Instant::now())), Arc::new(profile.map_err(ProfileFault::Malformed)?)))
        };
        if !again {
            let found = cache.try_get_with_by_ref(url, fetch).await;
            return found.map(|(_, profile)| profile).map_err(Arc::unwrap_or_clone);
        }
        // Anyone can trigger a refetch with an unknown key id, so a failed fetch must not evict the cached profile.
        let renewed = cache.entry_by_ref(url).and_try_compute_with(|held| async {
            if let Some((tried, _)) = held.map(Entry::into_value) {
                let mut tried = tried.lock();
                if tried.elapsed() <= REFETCH_AFTER {
                    return Ok(Op::Nop);
                }
                *tried = Instant::now();
            }
            fetch.await.map(Op::Put)
        });
        renewed.await?.into_entry().map(|held| held.into_value().1).ok_or(ProfileFault::Busy)
    }
}
