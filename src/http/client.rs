//! Shared helpers for outbound HTTP: building clients, sending with time and size limits, and reading headers.

use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{ClientBuilder, RequestBuilder, StatusCode, redirect};

pub(crate) fn builder(time_limit: Duration) -> ClientBuilder {
    let agent = concat!("counterfoil/", env!("CARGO_PKG_VERSION"));
    reqwest::Client::builder().redirect(redirect::Policy::none()).timeout(time_limit).user_agent(agent)
}

/// Builds an HTTP client for the service at `url`. It uses the environment's proxy, unless the service is on loopback.
pub(crate) fn client_for(url: &str, time_limit: Duration) -> anyhow::Result<reqwest::Client> {
    let builder =
        builder(time_limit).pool_idle_timeout(Duration::from_secs(5)).connect_timeout(time_limit / 2);
    Ok(if url.parse::<crate::util::base_url::BaseUrl>()?.is_loopback() {
        builder.no_proxy()
    } else {
        builder
    }
    .build()?)
}

pub(crate) struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// Why an outbound HTTP request failed. No variant includes the URL, whose query can carry an API key.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// No connection could be made, so the request was not sent.
    #[error("no connection could be made")]
    Unreachable,
    #[error("it did not answer within the time limit")]
    TimedOut,
    #[error("its answer is larger than the limit of {0} bytes")]
    TooLarge(usize),
    #[error("the connection broke")]
    Broken,
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        match (error.is_connect(), error.is_timeout()) {
            (true, _) => Self::Unreachable,
            (_, true) => Self::TimedOut,
            _ => Self::Broken,
        }
    }
}

pub(crate) async fn send(request: RequestBuilder, size_limit: usize) -> Result<Reply, Error> {
    let mut response = request.send().await?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > size_limit {
            return Err(Error::TooLarge(size_limit));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Reply { status: response.status(), headers: std::mem::take(response.headers_mut()), body })
}

/// Returns all values of the header `name`, joined with commas, or `None` if the header is absent.
pub(crate) fn field(headers: &HeaderMap, name: &str) -> Option<String> {
    let values =
        headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes().trim_ascii()));
    values.reduce(|joined, value| joined + ", " + value).map(Into::into)
}
