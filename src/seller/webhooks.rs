//! Delivering the outbox. A webhook is sent at least once, under the same id each time.

use std::sync::Arc;

use futures_util::future::try_join_all;
use jiff::SignedDuration;
use reqwest::Method;
use url::Url;

use super::Seller;
use crate::clock;
use crate::store::{self, Webhook};
use crate::trust::Chosen;
use crate::ucp::signature;

/// How many are sent at once to the merchant, and to one platform.
const AT_ONCE: [u64; 2] = [64, 8];
const PLATFORM_LANES: usize = 32;
/// While one instance is sending, the others leave it alone. It is longer than the fetcher's time limit.
const CLAIM: SignedDuration = SignedDuration::from_secs(10);
/// About three days. The merchant's own system is tried for ever, since a sale must not go unheard.
const TRIES_FOR_A_PLATFORM: u64 = 84;

impl Seller {
    /// Gives each receiver a lane of its own, so that none waits for another.
    pub(super) async fn deliver_webhooks(self: &Arc<Self>) -> store::Result<()> {
        let now = self.clock.now();
        let platforms = self.store.read(move |db| db.due_receivers(now, 2 * PLATFORM_LANES as u64)).await?;
        for url in std::iter::once(None).chain(platforms.into_iter().map(Some)) {
            if (url.is_none() || self.lanes.len() <= PLATFORM_LANES)
                && let Some(lane) = self.lanes.enter(&url)
            {
                let seller = self.clone();
                tokio::spawn(async move {
                    // A lane that fails gives its place up. The writer logs a failure of the store.
                    while seller.deliver_some(url.clone()).await.unwrap_or(false) {}
                    drop(lane);
                });
            }
        }
        Ok(())
    }

    /// Returns whether any was delivered.
    async fn deliver_some(&self, url: Option<Url>) -> store::Result<bool> {
        let (now, limit) = (self.clock.now(), AT_ONCE[usize::from(url.is_some())]);
        let due = self.store.read(move |db| db.due_webhooks(now, url.as_ref(), limit)).await?;
        Ok(try_join_all(due.into_iter().map(|webhook| self.deliver(webhook))).await?.contains(&true))
    }

    async fn deliver(&self, webhook: Webhook) -> store::Result<bool> {
        let id = webhook.id.clone();
        let claim =
            move |tx: &mut store::Tx| tx.claim_webhook(&id, tx.now.saturating_add(CLAIM).unwrap_or(tx.now));
        if !self.store.write(claim).await? {
            return Ok(false);
        }
        let (outcome, tries) = (self.post(&webhook).await, webhook.tries + 1);
        let is_over = outcome.is_ok() || (webhook.url.is_some() && tries >= TRIES_FOR_A_PLATFORM);
        if let Err(why) = &outcome {
            tracing::warn!(webhook = %webhook.id, to_merchant = webhook.url.is_none(), tries, given_up = is_over, %why, "a webhook was not delivered");
        }
        let pause = SignedDuration::from_secs((1 << webhook.tries.min(12)).min(3600));
        let record = move |tx: &mut store::Tx| match is_over {
            true => tx.drop_webhook(&webhook.id),
            false => tx.postpone_webhook(
                &webhook.id,
                tries,
                clock::after_about(tx.now, pause, webhook.id.as_str(), tries),
            ),
        };
        self.store.write(record).await.map(|()| outcome.is_ok())
    }

    async fn post(&self, webhook: &Webhook) -> anyhow::Result<()> {
        let (url, chosen) = match (&webhook.url, &self.config.merchant.order_webhook) {
            (Some(url), _) => (url, Chosen::ByOthers),
            (None, Some(url)) => (url, Chosen::ByOperator),
            (None, None) => anyhow::bail!("merchant.order_webhook is no longer set"),
        };
        let (now, mut fields) = (self.clock.now(), signature::post_to(url));
        fields.extend([
            ("webhook-id", webhook.id.to_string()),
            ("webhook-timestamp", now.as_second().to_string()),
            ("ucp-agent", format!("profile=\"{}/.well-known/ucp\"", self.config.public_url)),
        ]);
        let mut request = self.trust.fetcher.request(Method::POST, url, chosen)?.body(webhook.body.clone());
        for (name, value) in signature::sign(fields, webhook.body.as_bytes(), &self.instance().key, now)? {
            request = request.header(name, value);
        }
        let status = request.send().await.map_err(crate::http::Error::from)?.status();
        anyhow::ensure!(status.is_success(), "it answered {status}");
        Ok(())
    }
}
