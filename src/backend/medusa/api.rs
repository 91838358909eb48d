//! The HTTP client for Medusa's store and admin APIs.

use std::time::Duration;

use counterfoil_verify::text::clipped;
use parking_lot::Mutex;
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::wire::Region;
use crate::backend::remote::holds;
use crate::config::{Environment, Secret};
use crate::http::client;
use crate::model::Refusal;
use crate::util::base_url::BaseUrl;

/// Phrases in Medusa's error messages that mean insufficient stock. The text is matched because Medusa has an error
/// code for only one of these errors.
const SHORTAGES: [&str; 4] =
    ["required inventory", "Not enough stock", "is not stocked at", "not associated with any stock location"];
const SIZE_LIMIT: usize = 32 << 20;

pub(crate) struct Api {
    url: BaseUrl,
    client: reqwest::Client,
    secret_key: Option<Secret>,
    publishable_key: Option<Secret>,
    /// The last call's error, if Medusa was unavailable or rejected the API key.
    outage: Mutex<Option<String>>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// Medusa returned no usable response, so the request may or may not have been carried out.
    #[error("Medusa is not answering: {0}")]
    Unavailable(String),
    #[error("Medusa does not take {0}; set it to a key from Medusa's settings")]
    Key(&'static str),
    #[error("Medusa has no such thing: {0}")]
    NotFound(String),
    #[error("Medusa lacks the stock")]
    Shortage,
    #[error("Medusa refused: {0}")]
    Refused(String),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        holds::unavailable(error)
    }
}

/// The body of a Medusa error response.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Complaint {
    message: String,
}

impl Api {
    pub fn new(url: &BaseUrl, environment: &Environment, time_limit: Duration) -> anyhow::Result<Self> {
        Ok(Self {
            client: client::client_for(url.as_str(), time_limit)?,
            url: url.clone(),
            secret_key: environment.medusa_secret_key.clone(),
            publishable_key: environment.medusa_publishable_key.clone(),
            outage: Mutex::default(),
        })
    }

    pub(super) fn outage(&self) -> Option<String> {
        self.outage.lock().clone()
    }

    /// Returns Medusa's regions. Calls both the admin and the store API, so that both API keys are checked.
    pub async fn regions(&self) -> Result<Vec<Region>, Error> {
        #[derive(Deserialize)]
        struct Regions {
            regions: Vec<Region>,
        }
        let regions = self.get::<Regions>("/admin/regions", &[("limit", "500")]).await?.regions;
        self.get::<serde::de::IgnoredAny>("/store/regions", &[("limit", "1")]).await.map(|_| regions)
    }

    pub(super) async fn get<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<T, Error> {
        self.send(Method::GET, path, |request| request.query(query)).await
    }

    pub(super) async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, Error> {
        self.send(Method::POST, path, |request| request.json(body)).await
    }

    pub(super) async fn act(&self, path: &str, body: &impl Serialize) -> Result<(), Error> {
        self.post::<serde::de::IgnoredAny>(path, body).await.map(drop)
    }

    pub(super) async fn delete(&self, path: &str) -> Result<(), Error> {
        self.send::<serde::de::IgnoredAny>(Method::DELETE, path, |request| request).await.map(drop)
    }

    pub(super) async fn delete_with(&self, path: &str, body: &impl Serialize) -> Result<(), Error> {
        self.send::<serde::de::IgnoredAny>(Method::DELETE, path, |request| request.json(body)).await.map(drop)
    }

    async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        fill: impl FnOnce(reqwest::RequestBuilder) -> reqwest::RequestBuilder,
    ) -> Result<T, Error> {
        let (variable, header, key) = match path.starts_with("/store") {
            true => (
                "MEDUSA_PUBLISHABLE_KEY",
                "x-publishable-api-key",
                self.publishable_key.as_ref().map(|key| key.0.clone()),
            ),
            false => (
                "MEDUSA_SECRET_KEY",
                "authorization",
                self.secret_key.as_ref().map(|key| format!("Basic {}", key.0)),
            ),
        };
        let request = self.client.request(method, format!("{}{path}", self.url));
        let request = fill(request).header(header, key.ok_or(Error::Key(variable))?);
        let reply =
            client::send(request, SIZE_LIMIT).await.map_err(|error| Error::Unavailable(error.to_string()));
        let outcome = reply.and_then(|reply| read(&reply, variable));
        let is_out = |error: &&Error| matches!(error, Error::Unavailable(_) | Error::Key(_));
        *self.outage.lock() = outcome.as_ref().err().filter(is_out).map(Error::to_string);
        outcome
    }
}

fn read<T: DeserializeOwned>(reply: &client::Reply, key: &'static str) -> Result<T, Error> {
    if reply.status.is_success() {
        let unreadable = |error: serde_json::Error| {
            tracing::warn!(%error, "cannot read an answer of Medusa's");
            Error::Unavailable(
                "its answer is not as expected; check backend.url, and that it is Medusa 2".into(),
            )
        };
        return serde_json::from_slice(&reply.body).map_err(unreadable);
    }
    let message = clipped(&serde_json::from_slice::<Complaint>(&reply.body).unwrap_or_default().message, 300);
    Err(match reply.status {
        StatusCode::UNAUTHORIZED => Error::Key(key),
        StatusCode::BAD_REQUEST if message.contains("publishable key is required") => Error::Key(key),

        StatusCode::BAD_REQUEST if SHORTAGES.iter().any(|words| message.contains(words)) => Error::Shortage,
        // A 404 from a proxy has no message, and must not be mistaken for a deleted order.
        StatusCode::NOT_FOUND if !message.is_empty() => Error::NotFound(message),
        StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY => Error::Refused(message),
        status => Error::Unavailable(format!("it answered {status}")),
    })
}
