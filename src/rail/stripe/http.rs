//! HTTP requests to Stripe: authentication, API versions, retries and pagination.

use std::time::Duration;

use anyhow::Context as _;
use jiff::Timestamp;
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::budget::{Budget, Exhausted};
use super::errors::StripeError;
use crate::config::{self, Secret};
use crate::http::client;
use crate::model::RailMode;
use crate::model::id::AccountId;
use crate::rail::{Page, Priority};

const API_VERSION: &str = "2026-12-16.endive";
/// The default Stripe API version for requests that use an agent's shared payment token. Stripe offers those tokens
/// only in preview versions.
const PREVIEW_VERSION: &str = "2026-09-30.preview";
pub(super) const MAX_REPLY_BYTES: usize = 8 << 20;
const SHORT_LIST_PAGES: usize = 10;
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_millis(750)];

pub(crate) struct Stripe {
    client: reqwest::Client,
    base_url: String,
    budget: Budget,
    pub(super) key: Secret,
    pub(super) account: OnceCell<AccountId>,
    pub(super) api_version: String,
    pub(super) mode: RailMode,
    pub(super) takes_card_tokens: bool,
}

pub(super) struct Post<'a> {
    pub path: &'a str,
    pub body: &'a str,
    /// The request's idempotency key. With `None`, each call gets a random key, so that Stripe does not replay a
    /// failure.
    pub key: Option<&'a str>,
    /// The `Stripe-Version` for this request. `None` sends the configured version.
    pub version: Option<&'a str>,
    pub priority: Priority,
}

impl<'a> Post<'a> {
    pub fn new(path: &'a str, body: &'a str, priority: Priority) -> Self {
        Self { path, body, key: None, version: None, priority }
    }

    pub fn keyed(self, key: &'a str) -> Self {
        Self { key: Some(key), ..self }
    }
}

/// A parsed HTTP response from Stripe.
pub(super) struct Answer {
    pub status: u16,
    pub body: Value,
    pub error: StripeError,
    should_retry: Option<bool>,
}

impl Answer {
    pub fn describe(&self) -> String {
        let status = format!("Stripe answered {}", self.status);
        if self.error.kind.is_empty() { status } else { format!("{status}. {}", self.error.describe()) }
    }
}

/// The result of a POST request to Stripe.
pub(super) enum Posted<T> {
    Made(T),
    /// Stripe definitely refused the request, with this 4xx error.
    Refused(StripeError),
    NotTaken(String),
    /// The request was never sent to Stripe, because this server's own rate limiter had no room for it.
    OverBudget,
    Unknown {
        why: String,
        resend: bool,
    },
}

impl<T> Posted<T> {
    /// Returns the object that Stripe sent back, or any failure as a message. Use this only where an unknown outcome
    /// can safely be treated as a failure.
    pub fn made(self) -> Result<T, String> {
        match self {
            Self::Made(made) => Ok(made),
            Self::Refused(error) => Err(error.describe()),
            Self::OverBudget => Err(Exhausted.to_string()),
            Self::NotTaken(why) | Self::Unknown { why, .. } => Err(why),
        }
    }
}

impl Stripe {
    pub fn new(settings: &config::Rail, key: Option<Secret>) -> anyhow::Result<Self> {
        let key = key.context("rail.kind is \"stripe\", so set STRIPE_SECRET_KEY")?;
        let mode = Self::mode_of(&key).context(
            "STRIPE_SECRET_KEY must start with sk_test_, sk_live_, rk_test_, rk_live_ or rkcs_test_",
        )?;
        let base_url =
            settings.base_url.as_ref().map_or("https://api.stripe.com".into(), ToString::to_string);
        let client =
            client::client_for(&base_url, Duration::from_secs(settings.timeout_seconds.get().into()))?;
        Ok(Self {
            client,
            base_url,
            budget: Budget::new(mode),
            account: OnceCell::new(),
            key,
            mode,
            takes_card_tokens: settings.google_pay.is_some(),
            api_version: settings.api_version.clone().unwrap_or(API_VERSION.into()),
        })
    }

    pub fn mode_of(key: &Secret) -> Option<RailMode> {
        match key.0.splitn(3, '_').collect::<Vec<_>>()[..] {
            ["sk" | "rk" | "rkcs", "test", _] => Some(RailMode::StripeTest),
            ["sk" | "rk", "live", _] => Some(RailMode::Stripe),
            _ => None,
        }
    }

    /// Returns the Stripe API version for preview-only features: the configured version if it is a preview, or else the
    /// default preview version.
    pub(super) fn preview_version(&self) -> &str {
        if self.api_version.ends_with(".preview") { &self.api_version } else { PREVIEW_VERSION }
    }

    pub(super) fn request(&self, method: Method, path: &str, version: &str) -> RequestBuilder {
        self.client
            .request(method, format!("{}/v1/{path}", self.base_url))
            .bearer_auth(&self.key.0)
            .header("stripe-version", version)
    }

    async fn send(&self, request: RequestBuilder) -> Result<Answer, client::Error> {
        let reply = client::send(request, MAX_REPLY_BYTES).await?;
        let status = reply.status.as_u16();
        if status == 429 {
            self.budget.note_rate_limit();
        }
        let mut body = serde_json::from_slice(&reply.body).unwrap_or_default();
        drop_nulls(&mut body);
        let mut error = StripeError::deserialize(&body["error"]).unwrap_or_default();
        let header = |name| client::field(&reply.headers, name);
        error.is_replayed = header("idempotent-replayed").is_some_and(|value| value == "true");
        error.request_id = header("request-id");
        Ok(Answer {
            status,
            body,
            error,
            should_retry: header("stripe-should-retry").map(|value| value == "true"),
        })
    }

    /// Sends a POST to Stripe. If Stripe asks for a retry, it is retried up to twice with the same body and idempotency
    /// key.
    pub(super) async fn post<T: DeserializeOwned>(&self, post: Post<'_>) -> Posted<T> {
        if self.budget.wait_for_turn(post.priority).await.is_err() {
            return Posted::OverBudget;
        }
        let key = post.key.map_or_else(|| uuid::Uuid::new_v4().to_string(), Into::into);
        let mut pauses = PAUSES.into_iter();
        let mut in_doubt = false;
        loop {
            let request = self
                .request(Method::POST, post.path, post.version.unwrap_or(&self.api_version))
                .header("idempotency-key", &key)
                .header("content-type", "application/x-www-form-urlencoded")
                .body(post.body.to_owned());
            let answer = match self.send(request).await {
                Ok(answer) => answer,
                Err(error @ client::Error::Unreachable) if !in_doubt => {
                    return Posted::NotTaken(error.to_string());
                }
                Err(error) => return Posted::Unknown { why: error.to_string(), resend: true },
            };
            let status = answer.status;
            in_doubt |= !matches!(status, 400..=404 | 429);
            // A visitor's request is not retried after a 429, so that the remaining rate limit is left for charges.
            let may_retry = status != 200 && !(status == 429 && post.priority == Priority::Visitor);
            if may_retry
                && answer.should_retry.unwrap_or(matches!(status, 409 | 429))
                && let Some(pause) = pauses.next()
            {
                tokio::time::sleep(pause).await;
                continue;
            }
            let why = answer.describe();
            let Answer { body, error, should_retry, .. } = answer;
            return match status {
                200 if let Ok(made) = T::deserialize(&body) => Posted::Made(made),
                402 if error.payment_intent.is_some() || !(in_doubt || error.kind.is_empty()) => {
                    Posted::Refused(error)
                }
                400 | 404
                    if !in_doubt && matches!(&*error.kind, "invalid_request_error" | "idempotency_error") =>
                {
                    Posted::Refused(error)
                }
                429 if !in_doubt && post.priority == Priority::Visitor => Posted::OverBudget,
                401 | 403 | 429 if !in_doubt => Posted::NotTaken(why),
                _ => Posted::Unknown { why, resend: should_retry != Some(false) },
            };
        }
    }

    /// Sends a request that changes nothing at Stripe, and returns the response whatever its status.
    pub(super) async fn ask(&self, request: RequestBuilder, priority: Priority) -> Result<Answer, String> {
        self.budget.wait_for_turn(priority).await.map_err(|error| error.to_string())?;
        self.send(request).await.map_err(|error| format!("Stripe: {error}"))
    }

    pub(super) async fn get<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &[(&str, String)],
        priority: Priority,
    ) -> Result<T, String> {
        let answer =
            self.ask(self.request(Method::GET, path, &self.api_version).query(query), priority).await?;
        if answer.status != 200 {
            return Err(format!("GET /v1/{path} failed. {}", answer.describe()));
        }
        T::deserialize(answer.body).map_err(|_| format!("Stripe's answer to GET /v1/{path} cannot be read"))
    }

    /// Fetches one page of a Stripe list. Lists are read-after-write consistent, which Stripe's search is not.
    ///
    /// Other programs on the account can create objects of any shape, so an object that cannot be parsed is skipped.
    pub(super) async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        filters: &[(&str, String)],
        after: Option<&str>,
    ) -> Result<Page<T>, String> {
        #[derive(Deserialize)]
        struct List {
            data: Vec<Value>,
            has_more: bool,
        }
        #[derive(Deserialize)]
        struct Position {
            id: String,
            created: i64,
        }
        let mut query = filters.to_vec();
        query.push(("limit", "100".into()));
        query.extend(after.map(|id| ("starting_after", id.into())));
        let List { data, has_more } = self.get(path, &query, Priority::Background).await?;

        let last = data.last().and_then(|last| Position::deserialize(last).ok());
        let next = match last.filter(|last| Some(last.id.as_str()) != after) {
            _ if !has_more => None,
            Some(last) => Some((last.id, Timestamp::from_second(last.created).unwrap_or_default())),
            None => return Err(format!("Stripe's list of {path} has no usable cursor")),
        };
        let read = |object: &Value| {
            let skip =
                |_: &_| tracing::info!(path, id = object["id"].as_str(), "an object at Stripe is skipped");
            T::deserialize(object).inspect_err(skip).ok()
        };
        Ok(Page { items: data.iter().filter_map(read).collect(), next })
    }

    /// Fetches every page of a Stripe list that is expected to be short, such as one payment's refunds.
    pub(super) async fn short_list<T: DeserializeOwned>(
        &self,
        path: &str,
        filters: &[(&str, String)],
    ) -> Result<Vec<T>, String> {
        let mut all = Vec::new();
        let mut after = None;
        for _ in 0..SHORT_LIST_PAGES {
            let Page { items, next } = self.list(path, filters, after.as_deref()).await?;
            all.extend(items);
            let Some((cursor, _)) = next else { return Ok(all) };
            after = Some(cursor);
        }
        Err(format!("Stripe's list of {path} is longer than {SHORT_LIST_PAGES} pages"))
    }
}

pub(super) fn created_since(since: Timestamp) -> (&'static str, String) {
    ("created[gte]", since.as_second().max(0).to_string())
}

/// Removes the null members from a JSON value, so that they parse as missing. Stripe writes null for nearly any member
/// that has no value.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
