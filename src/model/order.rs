use serde::{Deserialize, Serialize};
use url::Url;

use super::{Reversal, Sale, Session};
use crate::id::WebhookId;

/// A sale, and all that has become of it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Order {
    pub sale: Sale,
    /// A flight has none.
    pub session: Option<Session>,
    /// Those that the rail has acknowledged, oldest first.
    pub reversals: Vec<Reversal>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum OrderEvent {
    #[serde(rename = "order.created")]
    Created,
    #[serde(rename = "order.updated")]
    Updated,
}

/// One message in the outbox.
pub(crate) struct Webhook {
    pub id: WebhookId,
    /// `None` is the merchant's own system, wherever the configuration now says that is.
    pub url: Option<Url>,
    pub tries: u64,
    pub notice: Notice,
}

pub(crate) enum Notice {
    /// The order as that event left it.
    Order(OrderEvent, Box<Order>),
    /// A body that release 0.1 queued.
    Rendered(String),
}
