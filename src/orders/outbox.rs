//! Delivering queued webhooks and emails. Each is sent at least once, with the same id on every retry.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::try_join_all;
use jiff::{SignedDuration, Timestamp};

use super::mail::Mailer;
use crate::model::id::WebhookId;
use crate::model::{Alert, Notice, Order, Outgoing, Receiver};
use crate::store::{self, Command, Store, Tx};
use crate::util::busy::Busy;
use crate::util::clock::{self, Clock};

/// The limit on concurrent delivery tasks, one per receiver, at which webhooks to further agent platforms must wait.
/// The tasks for the merchant's webhook, buyer emails and staff emails start regardless.
const MAX_LANES: usize = 33;

/// How many times a webhook or email is tried before giving up, which takes about three days. The merchant's order
/// webhook is retried forever, so that no sale is missed.
const TRIES: u64 = 84;

/// The error for a webhook that its receiver rejected permanently, so that a retry is pointless. The value is the HTTP
/// status.
#[derive(Debug, thiserror::Error)]
#[error("it answered {0}")]
pub(crate) struct Rejected(pub u16);

/// A transport for queued webhooks or emails. It formats a message for its receiver, and makes one attempt to send it.
#[async_trait]
pub(crate) trait Sender: Send + Sync {
    async fn deliver(&self, message: &Outgoing) -> anyhow::Result<()>;
}

#[async_trait]
impl Sender for Mailer {
    async fn deliver(&self, message: &Outgoing) -> anyhow::Result<()> {
        let Notice::Email(email) = &message.notice else { anyhow::bail!("it is not an email") };
        self.send(&message.id, email).await
    }
}

pub(crate) struct Senders {
    pub webhooks: Arc<dyn Sender>,
    /// The email sender. Without one, emails stay queued.
    pub mail: Option<Arc<dyn Sender>>,
}

pub(crate) struct Outbox {
    store: Arc<Store>,
    clock: Clock,
    senders: Senders,
    /// The webhook and email receivers for which this process has a delivery task running.
    lanes: Busy<Receiver>,
}

impl Outbox {
    pub fn new(store: Arc<Store>, clock: Clock, senders: Senders) -> Self {
        Self { store, clock, senders, lanes: Busy::new() }
    }

    /// Starts one task per receiver to deliver its due webhooks or emails, unless that task is already running. With
    /// separate tasks, a slow receiver delays only its own messages.
    pub async fn tick(self: &Arc<Self>, now: Timestamp) -> store::Result<()> {
        let platforms = self.store.read(move |db| db.due_platforms(now, 2 * MAX_LANES as u64)).await?;
        let ours = [Receiver::Merchant, Receiver::Buyer, Receiver::Staff];
        for to in ours.into_iter().chain(platforms.into_iter().map(Receiver::Platform)) {
            let sender =
                if to.is_mailed() { self.senders.mail.as_ref() } else { Some(&self.senders.webhooks) };
            if (!matches!(to, Receiver::Platform(_)) || self.lanes.count() < MAX_LANES)
                && let Some(sender) = sender.cloned()
                && let Some(lane) = self.lanes.enter(&to)
            {
                let outbox = self.clone();
                tokio::spawn(async move {
                    // On a store error the task ends and frees its slot. The store's writer logs the error.
                    while outbox.deliver_some(&*sender, to.clone()).await.unwrap_or(false) {}
                    drop(lane);
                });
            }
        }
        Ok(())
    }

    /// Sends one batch of a receiver's due messages. Returns whether any was delivered or finally rejected, in which
    /// case the next message for the same order may be ready.
    async fn deliver_some(&self, sender: &dyn Sender, to: Receiver) -> store::Result<bool> {
        let at_once = match to {
            Receiver::Merchant => 64,
            Receiver::Platform(_) => 8,
            Receiver::Buyer | Receiver::Staff => 4,
        };
        let now = self.clock.now();
        let due = self.store.read(move |db| db.due_outgoing(now, &to, at_once)).await?;
        Ok(try_join_all(due.into_iter().map(|message| self.deliver(sender, message))).await?.contains(&true))
    }

    async fn deliver(&self, sender: &dyn Sender, message: Outgoing) -> store::Result<bool> {
        // Lease the message, so that other instances skip it. Each lease is longer than the sender's time limit.
        let claim = SignedDuration::from_secs(if message.to.is_mailed() { 30 } else { 10 });
        if !self.store.run(Claim(message.id.clone(), claim)).await? {
            return Ok(false);
        }
        let sent_at = self.clock.now();
        let outcome = sender.deliver(&message).await;
        let tries = message.tries + 1;
        let to_merchant = message.to == Receiver::Merchant;
        let is_rejected = outcome.as_ref().is_err_and(|error| error.is::<Rejected>());
        let is_over = outcome.is_ok() || (!to_merchant && (is_rejected || tries >= TRIES));
        match &outcome {
            Ok(()) => {}
            Err(why) if message.to.is_mailed() => {
                tracing::warn!(mail = %message.id, tries, given_up = is_over, %why, "an email was not delivered");
            }
            Err(why) => {
                tracing::warn!(webhook = %message.id, to_merchant, tries, given_up = is_over, %why, "a webhook was not delivered");
            }
        }
        let failure = outcome.err().map(|error| error.to_string());
        let has_left = failure.is_none() || (is_rejected && is_over);
        self.store.run(RecordTry { message, sent_at, tries, is_over, failure }).await.map(|()| has_left)
    }
}

/// Store command that leases a queued message for the given duration, and returns whether it got the lease.
struct Claim(WebhookId, SignedDuration);

impl Command for Claim {
    type Output = bool;

    fn run(&self, tx: &mut Tx) -> store::Result<bool> {
        tx.claim_outgoing(&self.0, clock::after(tx.now, self.1))
    }
}

/// Store command that records a delivery attempt, and either removes the message or schedules its retry.
struct RecordTry {
    message: Outgoing,
    sent_at: Timestamp,
    tries: u64,
    is_over: bool,
    failure: Option<String>,
}

impl Command for RecordTry {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> store::Result<()> {
        let Self { message: Outgoing { id, to, notice, .. }, sent_at, tries, is_over, failure } = self;
        if let (Receiver::Merchant, Notice::Order(_, order), true) = (to, notice, is_over) {
            // Use the time of sending: the merchant's system may export new stock counts before it replies.
            tx.merchant_heard(&order.sale.attempt.quote_id, *sent_at)?;
        }
        if *is_over {
            match (order_to_follow(to, notice), failure) {
                (Some(order), Some(why)) => {
                    tx.raise_fault(&Alert::given_up(to, order.sale.order_id(), tx.now, why), 1)?
                }
                // Each webhook carries the whole order, so a later delivery makes up for a lost one.
                (Some(order), None) if !to.is_mailed() => {
                    tx.clear_fault(&Alert::given_up_id(to, &order.sale.order_id()))?
                }
                _ => {}
            }
            return tx.drop_outgoing(id);
        }
        let pause = SignedDuration::from_secs((1 << (tries - 1).min(12)).min(3600));
        tx.postpone_outgoing(id, *tries, clock::after_about(tx.now, pause, id.as_str(), *tries))
    }
}

/// Returns the order to raise an alert about if this email to a buyer or webhook to an agent platform cannot be
/// delivered. Returns `None` for other messages, and for free orders, which anyone can place with any address.
fn order_to_follow<'a>(to: &Receiver, notice: &'a Notice) -> Option<&'a Order> {
    let order = match (to, notice) {
        (Receiver::Platform(_), Notice::Order(_, order)) => order,
        (_, Notice::Email(email)) => email.to_buyer_of()?,
        _ => return None,
    };
    Some(order).filter(|order| order.sale.amount().minor() > 0)
}
