//! Delivering the outbox. A webhook is sent at least once, under the same id each time.

use jiff::{SignedDuration, Timestamp};
use reqwest::Method;

use super::Seller;
use crate::store::{self, Webhook};
use crate::trust::Chosen;
use crate::ucp::signature;

const AT_ONCE: u64 = 64;
/// While one instance is sending, the others leave it alone. It is longer than the fetcher's time limit.
const CLAIM: SignedDuration = SignedDuration::from_secs(10);
/// About three days. The merchant's own system is tried for ever, since a sale must not go unheard.
const TRIES_FOR_A_PLATFORM: u64 = 84;

fn later(now: Timestamp, by: SignedDuration) -> Timestamp {
    now.saturating_add(by).unwrap_or(now)
}

impl Seller {
    pub(super) async fn deliver_webhooks(&self) -> store::Result<()> {
        loop {
            let now = self.clock.now();
            if self.store.read(move |db| db.due_webhooks(now, 1)).await?.is_empty() {
                return Ok(());
            }
            let claim = |tx: &mut store::Tx| {
                let now = tx.now;
                let due = tx.due_webhooks(now, AT_ONCE)?;
                due.iter().try_for_each(|webhook| {
                    tx.postpone_webhook(&webhook.id, webhook.tries, later(now, CLAIM))
                })?;
                Ok(due)
            };
            let deliveries = self.store.write(claim).await?.into_iter().map(|webhook| self.deliver(webhook));
            futures_util::future::try_join_all(deliveries).await?;
        }
    }

    async fn deliver(&self, webhook: Webhook) -> store::Result<()> {
        let (outcome, tries) = (self.post(&webhook).await, webhook.tries + 1);
        let is_over = outcome.is_ok() || (webhook.url.is_some() && tries >= TRIES_FOR_A_PLATFORM);
        if let Err(why) = outcome {
            tracing::warn!(webhook = %webhook.id, to_merchant = webhook.url.is_none(), tries, given_up = is_over, %why, "a webhook was not delivered");
        }
        let pause = SignedDuration::from_secs((1 << webhook.tries.min(12)).min(3600));
        let record = move |tx: &mut store::Tx| match is_over {
            true => tx.drop_webhook(&webhook.id),
            false => tx.postpone_webhook(&webhook.id, tries, later(tx.now, pause)),
        };
        self.store.write(record).await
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
