//! The HTTP client for URLs that a caller or the settings name. It follows no redirects, uses no proxy, limits size and time, and lets
//! untrusted URLs reach only public addresses.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use counterfoil_verify::jose::json;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use serde_json::Value;
use url::{Host, Url};

use super::{address, client};

pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(5);
const SIZE_LIMIT: usize = 256 * 1024;

/// Whether a URL came from the configuration or from an untrusted source, which decides the addresses it may reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum UrlTrust {
    /// The URL is from the configuration file, and may point to any address.
    Configured,
    Untrusted,
}

/// The error for an outbound HTTP request that got no usable response, with the reason. The request can be retried.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Unavailable(pub String);

impl From<counterfoil_verify::jose::Error> for Unavailable {
    fn from(error: counterfoil_verify::jose::Error) -> Self {
        Self(error.to_string())
    }
}

/// Fetches documents from other servers, guarding against server-side request forgery.
pub(crate) struct Fetcher {
    /// Whether untrusted URLs may use loopback addresses and plain HTTP. True when the seller itself is on loopback.
    loopback_allowed: bool,
    // Built on first use, since loading the system's certificates slows every command's start.
    open: OnceLock<reqwest::Result<Client>>,
    guarded: OnceLock<reqwest::Result<Client>>,
}

impl Fetcher {
    pub fn new(loopback_allowed: bool) -> Self {
        Self { loopback_allowed, open: OnceLock::new(), guarded: OnceLock::new() }
    }

    pub fn request(
        &self,
        method: Method,
        url: &Url,
        url_trust: UrlTrust,
    ) -> Result<RequestBuilder, Unavailable> {
        let builder = || client::builder(TIME_LIMIT).no_proxy();
        let client = match url_trust {
            UrlTrust::Configured => self.open.get_or_init(|| builder().build()),
            UrlTrust::Untrusted => {
                self.check(url)?;
                self.guarded
                    .get_or_init(|| builder().dns_resolver(Arc::new(Guard(self.loopback_allowed))).build())
            }
        };
        let client = client.as_ref().map_err(|error| Unavailable(format!("no HTTP client: {error}")))?;
        Ok(client.request(method, url.clone()))
    }

    /// Checks an untrusted URL's scheme, user name and literal IP address. Host names are checked later, by [`Guard`],
    /// when they are resolved.
    pub fn check(&self, url: &Url) -> Result<(), Unavailable> {
        if url.scheme() != "https" && !(url.scheme() == "http" && self.loopback_allowed) {
            return Err(Unavailable("the URL must use https".into()));
        }
        let literal = match url.host() {
            Some(Host::Ipv4(address)) => Some(IpAddr::from(address)),
            Some(Host::Ipv6(address)) => Some(IpAddr::from(address)),
            _ => None,
        };
        if !url.username().is_empty()
            || literal.is_some_and(|address| !address::is_allowed(address, self.loopback_allowed))
        {
            return Err(Unavailable("the URL must lead to a public address, with no user name".into()));
        }
        Ok(())
    }

    pub async fn json(&self, url: &Url, url_trust: UrlTrust) -> Result<Value, Unavailable> {
        json::parse(&self.get(url, url_trust).await?)
            .map_err(|_| Unavailable("its answer is not JSON".into()))
    }

    pub async fn get(&self, url: &Url, url_trust: UrlTrust) -> Result<Vec<u8>, Unavailable> {
        self.get_as(url, url_trust, "application/json", SIZE_LIMIT).await
    }

    /// Sends a GET request that accepts `media_type`, and returns the body. Any status but 200 is an error.
    pub async fn get_as(
        &self,
        url: &Url,
        url_trust: UrlTrust,
        media_type: &str,
        size_limit: usize,
    ) -> Result<Vec<u8>, Unavailable> {
        let request = self.request(Method::GET, url, url_trust)?.header("accept", media_type);
        let reply =
            client::send(request, size_limit).await.map_err(|error| Unavailable(error.to_string()))?;
        if reply.status != StatusCode::OK {
            return Err(Unavailable(format!("it answered {}", reply.status)));
        }
        Ok(reply.body)
    }
}

/// A DNS resolver that rejects names with non-public addresses. Its field says whether loopback is allowed. The
/// connection uses exactly the addresses that were checked, which prevents DNS rebinding.
struct Guard(bool);

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let loopback_allowed = self.0;
        Box::pin(async move {
            let found: Vec<SocketAddr> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            if !found.iter().all(|found| address::is_allowed(found.ip(), loopback_allowed)) {
                return Err("the name does not lead to a public address".into());
            }
            Ok(Box::new(found.into_iter()) as Addrs)
        })
    }
}
