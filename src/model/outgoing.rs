//! The webhooks and emails that are queued in the outbox.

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

/// One webhook or email that is queued in the outbox for delivery.
pub(crate) struct Outgoing {
    pub id: WebhookId,
    pub to: Receiver,
    pub tries: u64,
    pub notice: Notice,
}

/// The content of a queued webhook or email.
pub(crate) enum Notice {
    /// An order webhook: the event, and a snapshot of the order just after it.
    Order(OrderEvent, Box<Order>),
    /// A ready-made webhook body to send unchanged, as queued by Counterfoil 0.1.
    Rendered(String),
    Email(Box<Email>),
}
