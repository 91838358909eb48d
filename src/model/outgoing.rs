//! What the outbox holds.

use serde::{Deserialize, Serialize};

use super::id::WebhookId;
use super::{Email, Order, Receiver};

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

pub(crate) enum Notice {
    /// The order as that event left it.
    Order(OrderEvent, Box<Order>),
    /// A webhook body to send as it is. Release 0.1 queued these, and the order that one shows cannot be rebuilt.
    Rendered(String),
    Email(Box<Email>),
}
