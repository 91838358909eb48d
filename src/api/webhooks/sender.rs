//! Signs and delivers order webhooks to the merchant and to platforms.

use std::sync::Arc;

use anyhow::Context as _;
use arc_swap::ArcSwap;
use async_trait::async_trait;
use counterfoil_verify::ledger::timestamp;
use reqwest::Method;
use url::Url;

use super::MerchantOrder;
use crate::api::ucp::{OrderView, Release, signature};
use crate::config::{Config, Platform, Secret, TimestampForm};
use crate::http::{Fetcher, UrlTrust, client};
use crate::keys::Keyring;
use crate::model::{Notice, Outgoing, Receiver};
use crate::orders::{Rejected, Sender};
use crate::util::base_url::BaseUrl;
use crate::util::clock::Clock;

/// The webhook settings of an agent platform that is listed in the configuration.
#[derive(Clone)]
pub(crate) struct ListedWebhook {
    platform: Url,
    /// The webhook URL that the merchant configured for the agent platform. It is trusted, so it may point to any host.
    /// The platform's webhook API key (`key`) is sent only to this URL.
    url: Option<Url>,
    key: Option<Secret>,
    timestamp: TimestampForm,
}

impl ListedWebhook {
    pub fn all(config: &Config) -> Vec<Self> {
        let listed = |platform: &Platform| {
            let key = platform
                .webhook_secret_env
                .as_ref()
                .and_then(|name| config.environment.webhook_secrets.get(name));
            Self {
                platform: platform.profile_url.clone(),
                url: platform.webhook_url.clone(),
                key: key.cloned(),
                timestamp: platform.webhook_timestamp,
            }
        };
        config.platforms.iter().map(listed).collect()
    }
}

pub(crate) struct WebhookSender {
    pub listed: Arc<ArcSwap<Vec<ListedWebhook>>>,
    pub public_url: BaseUrl,
    pub merchant_webhook: Option<Url>,
    pub keyring: Arc<Keyring>,
    pub fetcher: Arc<Fetcher>,
    pub clock: Clock,
}

impl WebhookSender {
    /// Returns the configured webhook settings of the agent platform that placed the order. They are matched by the
    /// order's owner instead of by webhook URL, because an untrusted caller can claim the same URL.
    fn listed_webhook(&self, Outgoing { to, notice, .. }: &Outgoing) -> Option<ListedWebhook> {
        let (Receiver::Platform(_), Notice::Order(_, order)) = (to, notice) else { return None };
        let owner = order.session.as_ref()?.owner.as_ref()?;
        self.listed.load().iter().find(|listed| listed.platform == *owner).cloned()
    }

    fn body(&self, webhook: &Outgoing) -> anyhow::Result<String> {
        Ok(match &webhook.notice {
            Notice::Rendered(body) => body.clone(),
            Notice::Email(_) => anyhow::bail!("it is not a webhook"),
            Notice::Order(event, order) if webhook.to == Receiver::Merchant => {
                serde_json::to_string(&MerchantOrder::of(order, Some(*event), &self.public_url))?
            }
            Notice::Order(_, order) => {
                let session = order
                    .session
                    .as_ref()
                    .map(|session| session.for_its_agent(self.listed_webhook(webhook).is_some()));
                let view = session.as_ref().and_then(|session| {
                    let release = Release::parse(&session.order.as_ref()?.channel.protocol_version)?;
                    OrderView::of(session, release, &self.public_url)
                });
                serde_json::to_string(&view.context("its platform's version of UCP is not spoken here")?)?
            }
        })
    }
}

#[async_trait]
impl Sender for WebhookSender {
    async fn deliver(&self, webhook: &Outgoing) -> anyhow::Result<()> {
        let listed_webhook = self.listed_webhook(webhook);
        let timestamp_form = listed_webhook.as_ref().map(|listed| listed.timestamp).unwrap_or_default();
        let listed_webhook = listed_webhook
            .filter(|listed| listed.url.clone().map(Receiver::Platform).as_ref() == Some(&webhook.to));
        let (url, trust) = match (&webhook.to, &self.merchant_webhook) {
            (Receiver::Platform(url), _) if listed_webhook.is_some() => (url, UrlTrust::Configured),
            (Receiver::Platform(url), _) => (url, UrlTrust::Untrusted),
            (Receiver::Merchant, Some(url)) => (url, UrlTrust::Configured),
            _ => anyhow::bail!("merchant.order_webhook is no longer set"),
        };
        let now = self.clock.now();
        let body = self.body(webhook)?;
        let mut fields = signature::post_to(url);
        let made_at = webhook.id.made_at().unwrap_or(now);
        let made_at = match timestamp_form {
            TimestampForm::Unix => made_at.as_second().to_string(),
            TimestampForm::Rfc3339 => timestamp(made_at),
        };
        fields.extend([
            ("webhook-id", webhook.id.to_string()),
            ("webhook-timestamp", made_at),
            ("ucp-agent", format!("profile=\"{}/.well-known/ucp\"", self.public_url)),
        ]);
        let mut request = self.fetcher.request(Method::POST, url, trust)?;
        for (name, value) in signature::sign(fields, body.as_bytes(), &self.keyring.instance().key, now)? {
            request = request.header(name, value);
        }
        if let Some(Secret(key)) = listed_webhook.as_ref().and_then(|listed| listed.key.as_ref()) {
            // Google reads the key from `x-goog-api-key`.
            request = request.header("x-api-key", key).header("x-goog-api-key", key);
        }
        let status = request.body(body).send().await.map_err(client::Error::from)?.status();
        // A client error is permanent, except for authentication failures, timeouts and rate limits.
        if status.is_client_error() && !matches!(status.as_u16(), 401 | 403 | 408 | 429) {
            return Err(Rejected(status.as_u16()).into());
        }
        anyhow::ensure!(status.is_success(), "it answered {status}");
        Ok(())
    }
}
