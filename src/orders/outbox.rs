//! Delivering the outbox. A webhook is sent at least once, under the same id each time.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use url::Url;

use crate::busy::Busy;
use crate::clock::{self, Clock};
use crate::id::WebhookId;
use crate::model::Webhook;
use crate::store::{self, Command, Store, Tx};

/// How many are sent at once to the merchant, and to one platform.
const AT_ONCE: [u64; 2] = [64, 8];
const PLATFORM_LANES: usize = 32;
/// While one instance is sending, the others leave it alone. It is longer than the fetcher's time limit.
const CLAIM: SignedDuration = SignedDuration::from_secs(10);
/// About three days. The merchant's own system is tried for ever, since a sale must not go unheard.
const TRIES_FOR_A_PLATFORM: u64 = 84;

/// Renders a webhook in its receiver's protocol, and sends it once.
#[async_trait]
pub(crate) trait Courier: Send + Sync {
    async fn deliver(&self, webhook: &Webhook) -> anyhow::Result<()>;
}

pub(crate) struct Outbox {
    store: Arc<Store>,
    clock: Clock,
    courier: Arc<dyn Courier>,
    /// The receivers that this process is sending to.
    lanes: Busy<Option<Url>>,
}

impl Outbox {
    pub fn new(store: Arc<Store>, clock: Clock, courier: Arc<dyn Courier>) -> Self {
        Self { store, clock, courier, lanes: Busy::new() }
    }

    /// Gives each receiver a lane of its own, so that none waits for another.
    pub async fn tick(self: &Arc<Self>, now: Timestamp) -> store::Result<()> {
        let platforms = self.store.read(move |db| db.due_receivers(now, 2 * PLATFORM_LANES as u64)).await?;
        for url in std::iter::once(None).chain(platforms.into_iter().map(Some)) {
            if (url.is_none() || self.lanes.count() <= PLATFORM_LANES)
                && let Some(lane) = self.lanes.enter(&url)
            {
                let outbox = self.clone();
                tokio::spawn(async move {
                    // A lane that fails gives its place up. The writer logs a failure of the store.
                    while outbox.deliver_some(url.clone()).await.unwrap_or(false) {}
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
        if !self.store.run(ClaimWebhook(webhook.id.clone())).await? {
            return Ok(false);
        }
        let (outcome, tries) = (self.courier.deliver(&webhook).await, webhook.tries + 1);
        let is_over = outcome.is_ok() || (webhook.url.is_some() && tries >= TRIES_FOR_A_PLATFORM);
        if let Err(why) = &outcome {
            tracing::warn!(webhook = %webhook.id, to_merchant = webhook.url.is_none(), tries, given_up = is_over, %why, "a webhook was not delivered");
        }
        self.store.run(RecordTry { id: webhook.id, tries, is_over }).await.map(|()| outcome.is_ok())
    }
}

struct ClaimWebhook(WebhookId);

impl Command for ClaimWebhook {
    type Output = bool;

    fn run(&self, tx: &mut Tx) -> store::Result<bool> {
        tx.claim_webhook(&self.0, clock::after(tx.now, CLAIM))
    }
}

struct RecordTry {
    id: WebhookId,
    tries: u64,
    is_over: bool,
}

impl Command for RecordTry {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> store::Result<()> {
        let Self { id, tries, is_over } = self;
        let pause = SignedDuration::from_secs((1 << (tries - 1).min(12)).min(3600));
        if *is_over {
            tx.drop_webhook(id)
        } else {
            tx.postpone_webhook(id, *tries, clock::after_about(tx.now, pause, id.as_str(), *tries))
        }
    }
}
