//! A validated base URL, to which paths are appended.

use std::fmt;
use std::str::FromStr;

use anyhow::ensure;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

/// An http or https URL that paths are appended to. It has no trailing slash.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct BaseUrl(String, Option<Url>);

impl BaseUrl {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn url(&self) -> Option<&Url> {
        self.1.as_ref()
    }

    pub fn host(&self) -> String {
        self.url().and_then(|url| url.host_str().map(str::to_owned)).unwrap_or_default()
    }

    pub fn origin(&self) -> String {
        self.url().map(|url| url.origin().ascii_serialization()).unwrap_or_default()
    }

    /// Returns the URL's path prefix, which a reverse proxy strips from each request. It is empty for most sellers.
    pub fn path(&self) -> String {
        self.url().map(|url| url.path().trim_end_matches('/').to_owned()).unwrap_or_default()
    }

    pub fn is_https(&self) -> bool {
        self.as_str().starts_with("https:")
    }

    pub fn is_loopback(&self) -> bool {
        self.url().is_some_and(is_loopback)
    }

    /// Whether `claimed`, such as a token's audience, is this URL. A trailing slash is ignored.
    pub fn is(&self, claimed: &str) -> bool {
        claimed.strip_suffix('/').unwrap_or(claimed) == self.0
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    // Parse the host again, because `Url` recognizes IPv4 addresses only in web schemes such as http.
    match url.host_str().map(Host::parse) {
        Some(Ok(Host::Ipv4(address))) => address.is_loopback(),
        Some(Ok(Host::Ipv6(address))) => address.is_loopback(),
        other => other == Some(Ok(Host::Domain("localhost".into()))),
    }
}

impl FromStr for BaseUrl {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or_else(|| anyhow::anyhow!("{text:?} is not a URL that starts with https:// or http://"))?;
        let bare = url.query().is_none()
            && url.fragment().is_none()
            && url.username().is_empty()
            && url.password().is_none();
        ensure!(bare, "this URL may not have a user name, a query or a fragment");
        Ok(Self(url.as_str().trim_end_matches('/').into(), Some(url)))
    }
}

impl TryFrom<String> for BaseUrl {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        text.parse()
    }
}

impl Serialize for BaseUrl {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

impl PartialEq for BaseUrl {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
