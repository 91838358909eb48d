//! The HTTP client for WooCommerce's REST API, its Store API and our plugin. It explains why a shop cannot be reached.

use std::time::Duration;

use anyhow::Context as _;
use counterfoil_verify::text::clipped;
use parking_lot::Mutex;
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::wire::{Complaint, label};
use crate::backend::remote::holds;
use crate::config::{Environment, Secret};
use crate::http::client::{self, Reply};
use crate::model::Refusal;
use crate::util::base_url::BaseUrl;

/// The most rows that WooCommerce returns in one page.
const PAGE: usize = 100;
const SIZE_LIMIT: usize = 32 << 20;
const CART_TOKEN: &str = "cart-token";

pub(super) struct Api {
    pub url: BaseUrl,
    client: reqwest::Client,
    key: Secret,
    secret: Secret,
    /// The last call's error, unless WooCommerce understood that call.
    outage: Mutex<Option<String>>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    /// There was no usable response, so the request may or may not have been carried out.
    #[error("WooCommerce is not answering: {0}")]
    Unavailable(String),
    /// Something in front of WooCommerce stopped or changed the request.
    #[error("WooCommerce's API cannot be reached: {0}")]
    Blocked(String),
    #[error("WooCommerce does not take WOOCOMMERCE_KEY and WOOCOMMERCE_SECRET: {0}")]
    Key(String),
    #[error("WooCommerce refused: {}", .0.message)]
    Refused(Complaint),
}

impl Error {
    pub fn code(&self) -> &str {
        if let Self::Refused(complaint) = self { &complaint.code } else { "" }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        holds::unavailable(error)
    }
}

impl Api {
    pub fn new(url: &BaseUrl, environment: &Environment, time_limit: Duration) -> anyhow::Result<Self> {
        let keys = environment.woocommerce_key.clone().zip(environment.woocommerce_secret.clone());
        let (key, secret) = keys.context(
            "set WOOCOMMERCE_KEY and WOOCOMMERCE_SECRET. Make them in WooCommerce, under Settings, Advanced, REST API",
        )?;
        let client = client::client_for(url.as_str(), time_limit)?;
        Ok(Self { url: url.clone(), client, key, secret, outage: Mutex::default() })
    }

    pub fn outage(&self) -> Option<String> {
        self.outage.lock().clone()
    }

    fn request(&self, method: Method, route: &str) -> RequestBuilder {
        self.client.request(method, format!("{}/wp-json/{route}", self.url))
    }

    fn with_key(&self, request: RequestBuilder) -> RequestBuilder {
        request.basic_auth(&self.key.0, Some(&self.secret.0))
    }

    pub async fn get<T: DeserializeOwned>(&self, route: &str, query: &[(&str, &str)]) -> Result<T, Error> {
        Ok(self.send(self.with_key(self.request(Method::GET, route).query(query))).await?.0)
    }

    /// Reads every page of a list.
    pub async fn list<T: DeserializeOwned>(
        &self,
        route: &str,
        query: &[(&str, &str)],
    ) -> Result<Vec<T>, Error> {
        let mut all = Vec::new();
        loop {
            let (size, offset) = (PAGE.to_string(), all.len().to_string());
            let page: Vec<T> =
                self.get(route, &[query, &[("per_page", &size), ("offset", &offset)]].concat()).await?;
            let is_last = page.len() != PAGE;
            all.extend(page);
            if is_last {
                return Ok(all);
            }
        }
    }

    pub async fn post<T: DeserializeOwned>(&self, route: &str, body: &impl Serialize) -> Result<T, Error> {
        Ok(self.send(self.with_key(self.request(Method::POST, route).json(body))).await?.0)
    }

    /// Starts an empty cart, and returns its token. Carts are priced without the key, as a guest's would be.
    pub async fn new_cart(&self) -> Result<String, Error> {
        // The unique query stops a page cache from giving everyone the same cart.
        let unique = uuid::Uuid::new_v4().simple().to_string();
        let request = self.request(Method::GET, "wc/store/v1/cart").query(&[("new", unique)]);
        let (serde::de::IgnoredAny, reply) = self.send(request).await?;
        client::field(&reply.headers, CART_TOKEN).ok_or_else(|| {
            Error::Blocked("a proxy or a cache removes the Cart-Token header; let it through".into())
        })
    }

    pub async fn change_cart<T: DeserializeOwned>(
        &self,
        token: &str,
        route: &str,
        body: &impl Serialize,
    ) -> Result<T, Error> {
        let request = self.request(Method::POST, &format!("wc/store/v1/{route}"));
        Ok(self.send(request.header(CART_TOKEN, token).json(body)).await?.0)
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<(T, Reply), Error> {
        let outcome = match client::send(request, SIZE_LIMIT).await {
            Ok(reply) => self.read(reply).await,
            Err(error) => Err(Error::Unavailable(error.to_string())),
        };
        let outage = outcome.as_ref().err().filter(|error| !matches!(error, Error::Refused(_)));
        *self.outage.lock() = outage.map(Error::to_string);
        outcome
    }

    async fn read<T: DeserializeOwned>(&self, reply: Reply) -> Result<(T, Reply), Error> {
        let status = reply.status;
        if status.is_success() {
            match serde_json::from_slice(&reply.body) {
                Ok(value) => return Ok((value, reply)),
                Err(error) => tracing::warn!(%error, "cannot read an answer of WooCommerce's"),
            }
        }
        if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
            return Err(Error::Unavailable(format!("it answered {status}")));
        }
        let Ok(mut complaint) = serde_json::from_slice::<Complaint>(&reply.body) else {
            return Err(self.why_not_the_api(&reply).await);
        };
        complaint.message = clipped(&label(&complaint.message), 300);
        let is_woocommerces =
            complaint.code.starts_with("woocommerce_") || complaint.code.starts_with("counterfoil_");
        Err(match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN
                if !is_woocommerces && !complaint.is_about_the_login() =>
            {
                Error::Blocked(format!(
                    "a security plugin answers {:?}; allow /wp-json/wc/ and /wp-json/wc-counterfoil/ in it",
                    complaint.message
                ))
            }
            _ if complaint.code == "woocommerce_rest_missing_nonce" => {
                Error::Blocked("a proxy removes the Cart-Token header; let it through".into())
            }
            StatusCode::UNAUTHORIZED => self.why_not_let_in(complaint).await,
            _ => Error::Refused(complaint),
        })
    }

    /// Explains a reply that is not the API's JSON.
    async fn why_not_the_api(&self, reply: &Reply) -> Error {
        let status = reply.status;
        let plain = self.client.get(format!("{}/", self.url)).query(&[("rest_route", "/wc/v3/products")]);
        let is_json = serde_json::from_slice::<serde::de::IgnoredAny>(&reply.body).is_ok();
        let is_turned_away = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
        Error::Blocked(match client::field(&reply.headers, "location") {
            _ if is_turned_away => format!(
                "a firewall or a password answers {status}; let this server's address reach {}/wp-json/",
                self.url
            ),
            _ if is_json => "its answer is not as expected; check that WooCommerce is up to date".into(),
            _ if complaint_about(plain).await.is_some() => {
                "the shop has no pretty permalinks. In WordPress, under Settings, Permalinks, choose any but Plain".into()
            }
            Some(to) => format!("it redirects to {}; use the shop's final address", clipped(&to, 200)),
            None => format!("it answered {status} with no JSON; check that {} is a WordPress site", self.url),
        })
    }

    /// Explains a 401. WooCommerce answers a wrong key and a missing one alike, but complains of an incomplete OAuth
    /// header, which shows whether that header arrives.
    async fn why_not_let_in(&self, complaint: Complaint) -> Error {
        let probe = self.request(Method::GET, "wc/v3/products");
        let probe = probe.header("authorization", "OAuth oauth_consumer_key=\"none\"");
        match complaint_about(probe).await {
            None => Error::Unavailable("it answered 401".into()),
            Some(ignored) if ignored.code == "woocommerce_rest_cannot_view" => Error::Blocked(
                "its web server removes the Authorization header. On Apache, add `CGIPassAuth On` to .htaccess, or ask your host".into(),
            ),
            _ if self.key.0.starts_with("ck_") && self.url.as_str().starts_with("http:") => Error::Key(
                "a consumer key works only over https. For a local shop, use a user's name and an application password".into(),
            ),
            _ if complaint.code == "woocommerce_rest_authentication_error" => Error::Key(complaint.message),
            _ => Error::Key("make a new key under Settings, Advanced, REST API".into()),
        }
    }
}

async fn complaint_about(request: RequestBuilder) -> Option<Complaint> {
    serde_json::from_slice(&client::send(request, SIZE_LIMIT).await.ok()?.body).ok()
}
