//! What the outbox holds.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Letter, Order};
use crate::id::{OrderId, WebhookId};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum OrderEvent {
    #[serde(rename = "order.created")]
    Created,
    #[serde(rename = "order.updated")]
    Updated,
}

/// One message in the outbox.
pub(crate) struct Outgoing {
    pub id: WebhookId,
    pub to: Receiver,
    pub tries: u64,
    pub notice: Notice,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Receiver {
    /// The merchant's own system, wherever the configuration now says that is.
    Merchant,
    Platform(Url),
    /// By email, at the order's address.
    Buyer,
    /// By email, at `mail.notify`.
    Staff,
}

impl Receiver {
    pub fn is_mailed(&self) -> bool {
        matches!(self, Self::Buyer | Self::Staff)
    }
}

pub(crate) enum Notice {
    /// The order as that event left it.
    Order(OrderEvent, Box<Order>),
    /// A body that release 0.1 queued.
    Rendered(String),
    Letter(Box<Letter>),
}

/// A message that has been tried, and is still waiting.
pub(crate) struct Undelivered {
    pub to: Receiver,
    pub order: Option<OrderId>,
    pub tries: u64,
    pub next_try: Timestamp,
}
