//! The way out: an order as the merchant's own system and its platform get it.

use std::sync::Arc;

use anyhow::Context as _;
use arc_swap::ArcSwap;
use async_trait::async_trait;
use counterfoil_verify::ledger::timestamp;
use counterfoil_verify::money::Currency;
use jiff::Timestamp;
use reqwest::Method;
use serde::Serialize;
use url::Url;

use super::flights::Purchased;
use super::ucp::{OrderView, Release, signature};
use crate::config::{Config, Platform, Secret, TimestampForm};
use crate::http::{Fetcher, UrlTrust, client};
use crate::keys::Keyring;
use crate::model::id::{OrderId, PaymentId, QuoteId};
use crate::model::{
    Adjustment, AdjustmentKind, AdjustmentState, LineUnits, Notice, Order, OrderEvent, OrderState, Outgoing,
    Person, RailMode, Receiver, TaxAtRate, tax_by_rate,
};
use crate::orders::{Acted, Rejected, Sender};
use crate::util::base_url::BaseUrl;
use crate::util::clock::Clock;

/// The body of the merchant's webhook, which `orders show` prints too.
#[derive(Serialize)]
pub(crate) struct MerchantOrder<'a> {
    amount: u64,
    at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    buyer: Option<&'a Person>,
    currency: Currency,
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<OrderEvent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    flight: Option<Purchased<'a>>,
    livemode: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    order: Option<OrderView<'a>>,
    order_id: OrderId,
    payment_intent: &'a PaymentId,
    quote_id: &'a QuoteId,
    rail: RailMode,
    receipt_jws: &'a str,
    #[serde(rename = "reversals")]
    adjustments: Vec<AdjustmentView<'a>>,
    state: OrderState,
    #[serde(skip_serializing_if = "Option::is_none")]
    tax: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    taxes: Vec<TaxAtRate>,
}

#[derive(Serialize)]
struct AdjustmentView<'a> {
    amount: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    due_by: Option<Timestamp>,
    id: &'a str,
    kind: AdjustmentKind,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    lines: &'a [LineUnits],
    state: AdjustmentState,
    tax: u64,
}

impl<'a> AdjustmentView<'a> {
    fn of(each: &'a Adjustment, order: &Order) -> Self {
        let Adjustment { id, kind, state, due_by, purpose, amount, .. } = each;
        let tax = order.portions_of(each).iter().map(|portion| portion.tax).sum();
        Self {
            amount: amount.minor(),
            due_by: *due_by,
            id,
            kind: *kind,
            lines: &purpose.lines,
            state: *state,
            tax,
        }
    }
}

/// The answer to an action.
#[derive(Serialize)]
pub(crate) struct ActedOn<'a> {
    changed: bool,
    #[serde(flatten)]
    order: MerchantOrder<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    refund: Option<AdjustmentView<'a>>,
}

impl<'a> MerchantOrder<'a> {
    pub fn after(self, Acted { order, is_new, refund }: &'a Acted) -> ActedOn<'a> {
        ActedOn {
            changed: *is_new,
            order: self,
            refund: refund.as_ref().map(|refund| AdjustmentView::of(refund, order)),
        }
    }

    pub fn of(
        order @ Order { sale, session, adjustments, .. }: &'a Order,
        event: Option<OrderEvent>,
        url: &BaseUrl,
    ) -> Self {
        let (session, rail) = (session.as_ref(), sale.attempt.details.rail);
        Self {
            amount: sale.amount().minor(),
            at: timestamp(sale.attempt.at),
            buyer: session.and_then(|session| session.cart.buyer.as_ref()),
            currency: sale.amount().currency(),
            event,
            flight: session.is_none().then(|| Purchased::of(sale)),
            livemode: rail.is_live(),
            order: session.and_then(|session| OrderView::of(session, Release::LATEST, url)),
            order_id: sale.order_id(),
            payment_intent: &sale.proof.payment,
            quote_id: &sale.attempt.quote_id,
            rail,
            receipt_jws: &sale.proof.receipt_jws,
            adjustments: adjustments.iter().map(|each| AdjustmentView::of(each, order)).collect(),
            state: order.state(),
            tax: session.and_then(|session| session.priced.tax),
            taxes: session.map(|session| tax_by_rate(&session.priced.shares)).unwrap_or_default(),
        }
    }
}

/// What the merchant has set for a listed platform's webhooks.
#[derive(Clone)]
pub(crate) struct ListedWebhook {
    platform: Url,
    /// A URL that the merchant has written down may lead anywhere, and gets the key.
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
    /// The order must be that platform's own, since a stranger's profile can name the same URL.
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
        let (now, body, mut fields) = (self.clock.now(), self.body(webhook)?, signature::post_to(url));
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
            // Google reads the second.
            request = request.header("x-api-key", key).header("x-goog-api-key", key);
        }
        let status = request.body(body).send().await.map_err(client::Error::from)?.status();
        // These four are about the key or the moment, so the same body can succeed later.
        if status.is_client_error() && !matches!(status.as_u16(), 401 | 403 | 408 | 429) {
            return Err(Rejected(status.as_u16()).into());
        }
        anyhow::ensure!(status.is_success(), "it answered {status}");
        Ok(())
    }
}
