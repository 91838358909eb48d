//! Loading public key sets from a file or a URL.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use counterfoil_verify::jose::{KeySet, PublicKey};
use moka::future::Cache;
use url::Url;

use crate::http::{Fetcher, Unavailable, UrlTrust};
use crate::util::files;

/// How long a fetched key set is cached, and so the longest that a withdrawn key stays trusted.
const KEEP: Duration = Duration::from_secs(300);
/// The shortest time between refetches of a key set for an unknown `kid`, so that made-up ids cannot flood its server.
const REFETCH_PAUSE: Duration = Duration::from_secs(5);

pub(crate) enum KeySource {
    File(KeySet),
    Url(Box<Remote>),
}

/// A key set that is fetched from a URL and cached. Each cache holds one value, and concurrent callers share one fetch.
pub(crate) struct Remote {
    url: Url,
    url_trust: UrlTrust,
    current: Cache<(), Arc<KeySet>>,
    refetched: Cache<(), Result<Arc<KeySet>, Unavailable>>,
}

impl KeySource {
    /// Returns the key source for a configured file or URL, or `None` if neither is set.
    pub(super) fn configured(
        file: &Option<PathBuf>,
        url: &Option<Url>,
        folder: &Path,
    ) -> anyhow::Result<Option<Self>> {
        let Some(file) = file else { return Ok(url.clone().map(|url| Self::url(url, UrlTrust::Configured))) };
        let keys: KeySet = files::read_json(&folder.join(file))?;
        anyhow::ensure!(keys.keys().next().is_some(), "{} has no P-256 signing key", file.display());
        Ok(Some(Self::File(keys)))
    }

    pub(super) fn url(url: Url, url_trust: UrlTrust) -> Self {
        let current = Cache::builder().time_to_live(KEEP).build();
        let refetched = Cache::builder().time_to_live(REFETCH_PAUSE).build();
        Self::Url(Box::new(Remote { url, url_trust, current, refetched }))
    }

    /// Returns the key with this `kid` from the key file or the cache, without any network request.
    pub async fn at_hand(&self, kid: &str) -> Option<PublicKey> {
        match self {
            Self::File(keys) => keys.get(kid).cloned(),
            Self::Url(remote) => remote.current.get(&()).await?.get(kid).cloned(),
        }
    }

    pub async fn find(&self, kid: &str, fetcher: &Fetcher) -> Result<Option<PublicKey>, Unavailable> {
        let remote = match (self, self.at_hand(kid).await) {
            (Self::Url(remote), None) => remote,
            (_, found) => return Ok(found),
        };
        let keys = if remote.current.contains_key(&()) {
            remote.refetched.get_with((), remote.refetch(fetcher)).await?
        } else {
            remote.current.try_get_with((), remote.fetch(fetcher)).await.map_err(Arc::unwrap_or_clone)?
        };
        Ok(keys.get(kid).cloned())
    }
}

impl Remote {
    async fn refetch(&self, fetcher: &Fetcher) -> Result<Arc<KeySet>, Unavailable> {
        let keys = self.fetch(fetcher).await?;
        self.current.insert((), keys.clone()).await;
        Ok(keys)
    }

    async fn fetch(&self, fetcher: &Fetcher) -> Result<Arc<KeySet>, Unavailable> {
        let jwks = fetcher.json(&self.url, self.url_trust).await?;
        let keys = KeySet::from_jwks(&jwks).ok().filter(|keys| keys.keys().next().is_some());
        keys.map(Arc::new).ok_or_else(|| Unavailable("its answer is not a set of P-256 signing keys".into()))
    }
}
