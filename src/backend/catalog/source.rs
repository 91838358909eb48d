//! Reads the catalog's text from a file or a feed URL.

use std::io::{Read as _, Write as _};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context as _, anyhow, ensure};
use counterfoil_verify::jose::Digest;
use jiff::Timestamp;
use reqwest::header::{ETAG, HeaderMap, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED};
use reqwest::{StatusCode, redirect};
use url::Url;

use crate::http::client;
use crate::util::base_url::is_loopback;
use crate::util::files;

const MAX_BYTES: usize = 256 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub(crate) enum Source {
    File(PathBuf),
    Feed(Url),
}

/// The catalog's text as read from its source, with its modification time.
pub(crate) struct Version {
    pub text: String,
    pub written_at: Timestamp,
    /// The conditional request headers that make the next fetch return the feed only if it has changed.
    pub conditions: HeaderMap,
}

impl Source {
    /// Parses `place` as a feed URL, or else as a file path relative to `folder`. A URL must be HTTPS or loopback.
    pub fn new(place: &Path, folder: &Path) -> anyhow::Result<Self> {
        let is_web = |url: &Url| matches!(url.scheme(), "http" | "https");
        let Some(url) = place.to_str().and_then(|text| text.trim().parse().ok()).filter(is_web) else {
            return Ok(Self::File(folder.join(place)));
        };
        ensure!(
            url.scheme() == "https" || is_loopback(&url),
            "a catalog's URL must start with https://, or anyone on the way could set your prices"
        );
        Ok(Self::Feed(url))
    }

    /// Returns the source's name for messages. A feed's path and query are omitted, because they often contain a
    /// secret.
    pub fn name(&self) -> String {
        match self {
            Self::File(path) => path.display().to_string(),
            Self::Feed(url) => format!("the feed at {}", url.host_str().unwrap_or_default()),
        }
    }

    pub async fn read(&self, now: Timestamp) -> anyhow::Result<Version> {
        let changed = self.read_if_changed(HeaderMap::new(), now).await?;
        changed.with_context(|| format!("{} answered 304, though it was asked for all of it", self.name()))
    }

    /// Reads the catalog, or returns `None` if a feed responds with 304 Not Modified. A file is always read, which
    /// blocks the thread.
    pub async fn read_if_changed(
        &self,
        conditions: HeaderMap,
        now: Timestamp,
    ) -> anyhow::Result<Option<Version>> {
        match self {
            Self::File(path) => Version::of_file(path, now).map(Some),
            Self::Feed(url) => {
                fetch(url, conditions, now).await.with_context(|| format!("cannot read {}", self.name()))
            }
        }
    }

    /// Returns the path where a feed's last good version is saved, so that the shop can start while the feed is down.
    /// `None` for a file source.
    pub fn copy_in(&self, data: &Path) -> Option<PathBuf> {
        let Self::Feed(url) = self else { return None };
        Some(data.join(format!("catalog-{}", Digest::of(url.as_str()))))
    }
}

impl Version {
    pub fn of_file(path: &Path, now: Timestamp) -> anyhow::Result<Self> {
        let name = path.display();
        let has_extension = |kinds: &[&str]| {
            path.extension().is_some_and(|kind| kinds.iter().any(|known| kind.eq_ignore_ascii_case(known)))
        };
        ensure!(
            !has_extension(&["xlsx", "xls", "ods", "numbers"]),
            "{name} is a workbook; save its sheet as CSV UTF-8"
        );
        ensure!(!has_extension(&["gz", "zip"]), "{name} is compressed; unpack it");
        let unreadable = |error| anyhow!("cannot read {name}: {error}");
        // Take the time and the text from one open handle, so that they match even if the file is replaced.
        let file = std::fs::File::open(path).map_err(unreadable)?;
        let about = file.metadata().map_err(unreadable)?;
        let mut bytes = Vec::new();
        let too_large = || format!("{name} is larger than the limit of {} MiB", MAX_BYTES >> 20);
        ensure!(about.len() <= MAX_BYTES as u64, too_large());
        bytes.reserve_exact(about.len() as usize + 1);
        file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        ensure!(bytes.len() <= MAX_BYTES, too_large());
        let written_at = Timestamp::try_from(about.modified()?)?.min(now);
        Ok(Self { text: files::decode_feed(&bytes, None, &name)?, written_at, conditions: HeaderMap::new() })
    }

    pub fn keep_at(&self, path: &Path) -> anyhow::Result<()> {
        let written_at = SystemTime::try_from(self.written_at)?;
        Ok(crate::util::durable::replace(path, |file| {
            file.write_all(self.text.as_bytes())?;
            file.set_modified(written_at)
        })?)
    }
}

async fn fetch(url: &Url, conditions: HeaderMap, now: Timestamp) -> anyhow::Result<Option<Version>> {
    // Follow redirects, which published spreadsheets and object stores use.
    let builder = client::builder(TIME_LIMIT)
        .redirect(redirect::Policy::limited(5))
        .connect_timeout(Duration::from_secs(10));
    let client = if is_loopback(url) { builder.no_proxy() } else { builder.https_only(true) }.build()?;
    let reply = client::send(client.get(url.clone()).headers(conditions), MAX_BYTES).await?;
    if reply.status == StatusCode::NOT_MODIFIED {
        return Ok(None);
    }
    ensure!(reply.status == StatusCode::OK, "it answered {}", reply.status);
    // These are the magic bytes of gzip and zip files.
    let is_packed = reply.body.starts_with(b"\x1f\x8b") || reply.body.starts_with(b"PK\x03\x04");
    ensure!(!is_packed, "it is compressed; give the URL of the unpacked feed");
    let modified = client::field(&reply.headers, LAST_MODIFIED.as_str());
    let modified =
        modified.and_then(|date| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok());
    let conditions = [(ETAG, IF_NONE_MATCH), (LAST_MODIFIED, IF_MODIFIED_SINCE)].into_iter();
    Ok(Some(Version {
        text: files::decode_feed(
            &reply.body,
            client::field(&reply.headers, "content-type").as_deref(),
            "it",
        )?,
        written_at: modified.unwrap_or(now).min(now),
        conditions: conditions
            .filter_map(|(told, asked)| Some((asked, reply.headers.get(told)?.clone())))
            .collect(),
    }))
}
