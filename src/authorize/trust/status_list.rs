//! Fetching and caching Token Status Lists, in which an issuer marks the tokens that it has revoked or suspended.
//!
//! A list's URL and an entry's index are claims from a credential, so no error message here includes either.

use std::sync::Arc;
use std::time::{Duration, Instant};

use counterfoil_verify::ap2::StatusReference;
use counterfoil_verify::jose::{self, Jws, KeyReference, NumericDate, PublicKey, Validity, json};
use jiff::Timestamp;
use miniz_oxide::inflate::{TINFLStatus, decompress_to_vec_zlib_with_limit};
use moka::future::Cache;
use serde::Deserialize;
use url::Url;

use super::authority::Authority;
use crate::http::{Fetcher, Unavailable};

const MAX_RECEIVED_BYTES: usize = 1 << 20;
const MAX_INFLATED_BYTES: usize = 16 << 20;
const MAX_CACHED_BYTES: u64 = 64 << 20;
/// The longest that a status list is cached, and so the longest that a revoked token is still accepted.
const KEEP: Duration = Duration::from_secs(300);

/// A cache of Token Status Lists, in which issuers publish which of their tokens are revoked. It is keyed by (issuer,
/// list URL), so that issuers never share an entry.
pub(super) struct StatusLists(Cache<(String, String), Arc<StatusList>>);

struct StatusList {
    bits: u8,
    statuses: Vec<u8>,
    keep: Duration,
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
    iat: NumericDate,
    nbf: Option<NumericDate>,
    exp: Option<NumericDate>,
    ttl: Option<f64>,
    status_list: Packed,
}

#[derive(Deserialize)]
struct Packed {
    bits: u8,
    lst: String,
}

struct UntilStale;

impl<K> moka::Expiry<K, Arc<StatusList>> for UntilStale {
    fn expire_after_create(&self, _: &K, list: &Arc<StatusList>, _: Instant) -> Option<Duration> {
        Some(list.keep)
    }
}

impl StatusLists {
    pub fn new() -> Self {
        let weight = |(_, uri): &(String, String), list: &Arc<StatusList>| {
            u32::try_from(uri.len() + list.statuses.len()).unwrap_or(u32::MAX)
        };
        Self(Cache::builder().max_capacity(MAX_CACHED_BYTES).weigher(weight).expire_after(UntilStale).build())
    }

    /// Whether the issuer's status list marks `entry` as valid. The list is fetched unless a fresh copy is cached.
    pub async fn is_valid(
        &self,
        authority: &Authority,
        entry: &StatusReference,
        fetcher: &Fetcher,
        now: Timestamp,
    ) -> Result<bool, Unavailable> {
        let key = (authority.issuer.to_string(), entry.uri().to_owned());
        let fetched = async { StatusList::fetch(authority, entry.uri(), fetcher, now).await.map(Arc::new) };
        let list = self.0.try_get_with(key, fetched).await;
        let status = list
            .map_err(|why| Unavailable(format!("its status list is not to be had: {why}")))?
            .at(entry.index());
        status
            .map(|status| status == 0)
            .ok_or_else(|| Unavailable("its status list is too short to have the entry".into()))
    }
}

impl StatusList {
    async fn fetch(
        authority: &Authority,
        uri: &str,
        fetcher: &Fetcher,
        now: Timestamp,
    ) -> Result<Self, Unavailable> {
        let is_listed = |url: &Url| {
            let origin = url.origin().ascii_serialization();
            url.scheme().starts_with("http")
                && url.username().is_empty()
                && url.password().is_none()
                && authority.status_origins.iter().any(|listed| listed.origin() == origin)
        };
        let url = Url::parse(uri).ok().filter(is_listed);
        let url = url.ok_or_else(|| {
            Unavailable("it is not at one of the status_origins that the merchant lists".into())
        })?;
        let body = fetcher
            .get_as(&url, authority.url_trust, "application/statuslist+jwt", MAX_RECEIVED_BYTES)
            .await?;
        let text = String::from_utf8_lossy(body.trim_ascii_end());
        let key = signing_key(authority, &Jws::parse(&text)?, fetcher, now).await?;
        let claims: Claims = json::typed(&Jws::open(&text, "statuslist+jwt", &key)?)?;
        if claims.sub != uri {
            return Err(Unavailable("its sub is not its own address".into()));
        }
        let inflated = tokio::task::spawn_blocking(move || Self::read(&claims, now)).await;
        inflated.map_err(|_| Unavailable("the seller is stopping".into()))?
    }

    fn read(claims: &Claims, now: Timestamp) -> Result<Self, Unavailable> {
        let Packed { bits, lst } = &claims.status_list;
        let exp = claims.exp.map(i64::from);
        let validity = Validity { iat: Some(claims.iat.0), nbf: claims.nbf.map(i64::from), exp };
        validity.check(now).map_err(|untimely| Unavailable(format!("it {untimely}")))?;
        if ![1, 2, 4, 8].contains(bits) {
            return Err(Unavailable("its bits is not 1, 2, 4 or 8".into()));
        }
        let inflated = decompress_to_vec_zlib_with_limit(&jose::decode(lst)?, MAX_INFLATED_BYTES);
        let mut statuses = inflated.map_err(|error| match error.status {
            TINFLStatus::HasMoreOutput => {
                Unavailable(format!("it inflates past the limit of {MAX_INFLATED_BYTES} bytes"))
            }
            _ => Unavailable("its lst is not zlib".into()),
        })?;
        statuses.shrink_to_fit();
        let until_expiry = exp.map(|exp| exp.saturating_sub(now.as_second()) as f64);
        let seconds = claims.ttl.into_iter().chain(until_expiry).fold(KEEP.as_secs_f64(), f64::min);
        Ok(Self { bits: *bits, statuses, keep: Duration::try_from_secs_f64(seconds).unwrap_or_default() })
    }

    /// Returns the status at `index`, or `None` if the list is too short. Entries are packed from each byte's lowest
    /// bit.
    fn at(&self, index: u64) -> Option<u8> {
        let bit = index.checked_mul(self.bits.into())?;
        let byte = self.statuses.get(usize::try_from(bit / 8).ok()?)?;
        Some((byte >> (bit % 8)) & (u8::MAX >> (8 - self.bits)))
    }
}

async fn signing_key(
    authority: &Authority,
    list: &Jws<'_>,
    fetcher: &Fetcher,
    now: Timestamp,
) -> Result<PublicKey, Unavailable> {
    match KeyReference::of(list)? {
        KeyReference::Kid(kid) => authority
            .keys
            .find(&kid, fetcher)
            .await?
            .ok_or_else(|| Unavailable("the issuer has no key with its kid".into())),
        KeyReference::Certificates(path) => {
            Ok(authority.anchors.certify(&path, now).map(|_| path.key.clone())?)
        }
    }
}
