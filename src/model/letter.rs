//! What is sent by email.

use serde::{Deserialize, Serialize};

use super::{Order, Reversal};
use crate::id::{AttemptId, OrderId, PaymentId};
use crate::money::Money;

/// Each holds the order as it stood, so a late delivery still says what happened then.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Letter {
    Confirmation(Box<Order>),
    /// This and the next have their parcel's position.
    Shipment(Box<Order>, usize),
    Tracking(Box<Order>, usize),
    Delivery(Box<Order>),
    Cancellation(Box<Order>),
    Refund(Box<Order>, Reversal),
    /// This and the rest go to `mail.notify`.
    Sale(Box<Order>),
    Alert(Alert),
}

/// Something that needs a person at the shop.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Alert {
    Dispute(OrderId, Reversal),
    RefundFailed(OrderId, Reversal),
    PaymentUnresolved(AttemptId, Money),
    CapturedWithoutOrder(PaymentId, Money),
    RailRefusing(String),
    WebhookUndelivered(OrderId),
    CatalogRefused(String),
}
