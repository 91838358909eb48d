//! Calling Stripe: the key, the API's version, sending again, and paging.

use std::time::Duration;

use anyhow::Context as _;
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::stripe_objects::Fault;
use crate::config::{self, Secret};
use crate::model::RailMode;
use crate::outbound::http;

const API_VERSION: &str = "2026-12-16.endive";
/// Shared payment tokens exist only in preview versions.
const PREVIEW_VERSION: &str = "2026-09-30.preview";
pub(super) const MAX_REPLY_BYTES: usize = 8 << 20;
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_millis(750)];

pub(crate) struct Stripe {
    client: reqwest::Client,
    base_url: String,
    key: Secret,
    pub(super) api_version: String,
    pub(super) mode: RailMode,
    pub(super) takes_card_tokens: bool,
}

/// How a POST ended.
pub(super) enum Posted<T> {
    Made(T),
    /// A 4xx that is this request's own answer.
    Refused(Fault),
    NotTaken(String),
    Unknown {
        why: String,
        resend: bool,
    },
}

impl<T> Posted<T> {
    /// For a request whose failure leaves nothing in doubt.
    pub fn made(self) -> Result<T, String> {
        match self {
            Self::Made(made) => Ok(made),
            Self::Refused(fault) => Err(fault.describe()),
            Self::NotTaken(why) | Self::Unknown { why, .. } => Err(why),
        }
    }
}

impl Stripe {
    pub fn new(settings: &config::Rail, key: Option<Secret>) -> anyhow::Result<Self> {
        let key = key.context("rail.kind is \"stripe\", so set STRIPE_SECRET_KEY")?;
        let mode = Self::mode_of(&key)
            .context("STRIPE_SECRET_KEY must start with sk_test_, sk_live_, rk_test_ or rk_live_")?;
        let base_url =
            settings.base_url.as_ref().map_or("https://api.stripe.com".into(), ToString::to_string);
        let client = http::client_for(&base_url, Duration::from_secs(settings.timeout_seconds.get().into()))?;
        Ok(Self {
            client,
            base_url,
            key,
            mode,
            takes_card_tokens: settings.google_pay.is_some(),
            api_version: settings.api_version.clone().unwrap_or(API_VERSION.into()),
        })
    }

    pub fn mode_of(key: &Secret) -> Option<RailMode> {
        match key.0.get(..8)? {
            "sk_test_" | "rk_test_" => Some(RailMode::StripeTest),
            "sk_live_" | "rk_live_" => Some(RailMode::Stripe),
            _ => None,
        }
    }

    /// The API version to use for shared payment tokens.
    pub(super) fn preview_version(&self) -> &str {
        if self.api_version.ends_with(".preview") { &self.api_version } else { PREVIEW_VERSION }
    }

    pub(super) fn request(&self, method: Method, path: &str, version: &str) -> RequestBuilder {
        self.client
            .request(method, format!("{}/v1/{path}", self.base_url))
            .bearer_auth(&self.key.0)
            .header("stripe-version", version)
    }

    /// Sends the same bytes under the same key, a few times if Stripe asks for that.
    pub(super) async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        key: &str,
        version: &str,
        body: &str,
    ) -> Posted<T> {
        let (mut pauses, mut in_doubt) = (PAUSES.into_iter(), false);
        loop {
            let request = self.request(Method::POST, path, version).header("idempotency-key", key);
            let request =
                request.header("content-type", "application/x-www-form-urlencoded").body(body.to_owned());
            let reply = match http::send(request, MAX_REPLY_BYTES).await {
                Ok(reply) => reply,
                Err(error @ http::Error::Unreachable) if !in_doubt => {
                    return Posted::NotTaken(error.to_string());
                }
                Err(error) => return Posted::Unknown { why: error.to_string(), resend: true },
            };
            let (status, advice) = (
                reply.status.as_u16(),
                reply.headers.get("stripe-should-retry").map(|value| value == "true"),
            );
            in_doubt |= !matches!(status, 400..=404 | 429);
            if status != 200
                && advice.unwrap_or(matches!(status, 409 | 429))
                && let Some(pause) = pauses.next()
            {
                tokio::time::sleep(pause).await;
                continue;
            }
            let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
            let mut fault = Fault::deserialize(&body["error"]).unwrap_or_default();
            fault.is_replayed = reply.headers.get("idempotent-replayed").is_some_and(|value| value == "true");
            let why = format!("Stripe answered {status} {}", fault.code());
            return match status {
                200 if let Ok(made) = T::deserialize(&body) => Posted::Made(made),
                402 if fault.payment_intent.is_some() || !(in_doubt || fault.kind.is_empty()) => {
                    Posted::Refused(fault)
                }
                400 | 404 if !in_doubt && fault.kind == "invalid_request_error" => Posted::Refused(fault),
                401 | 403 | 429 if !in_doubt => Posted::NotTaken(why),
                _ => Posted::Unknown { why, resend: advice != Some(false) },
            };
        }
    }

    pub(super) async fn get(&self, path: &str, query: &[(&str, String)]) -> Result<Value, String> {
        let request = self.request(Method::GET, path, &self.api_version).query(query);
        let reply = http::send(request, MAX_REPLY_BYTES).await.map_err(|error| format!("Stripe: {error}"))?;
        let body = serde_json::from_slice(&reply.body).ok().filter(|_| reply.status == 200);
        body.ok_or_else(|| format!("Stripe answered {} to GET /v1/{path}", reply.status))
    }

    /// Pages until `wanted` are kept. Lists are read-after-write consistent, which Stripe's search is not.
    pub(super) async fn list<T: DeserializeOwned, U>(
        &self,
        path: &str,
        mut query: Vec<(&str, String)>,
        wanted: usize,
        keep: impl Fn(T) -> Option<U>,
    ) -> Result<Vec<U>, String> {
        query.push(("limit", "100".into()));
        let (mut kept, filters) = (Vec::new(), query.len());
        loop {
            let page = self.get(path, &query).await?;
            let unreadable = || format!("Stripe's list of {path} cannot be read");
            let objects = page["data"].as_array().ok_or_else(unreadable)?;
            for object in objects {
                kept.extend(keep(T::deserialize(object).map_err(|_| unreadable())?));
            }
            match (page["has_more"].as_bool(), objects.last().and_then(|last| last["id"].as_str())) {
                (has_more, _) if has_more == Some(false) || kept.len() >= wanted => return Ok(kept),
                (Some(true), Some(last)) if query.last().is_none_or(|(_, previous)| previous != last) => {
                    query.truncate(filters);
                    query.push(("starting_after", last.into()));
                }
                _ => return Err(unreadable()),
            }
        }
    }
}
