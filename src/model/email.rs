//! What is sent by email.

use serde::{Deserialize, Serialize};

use super::id::OrderId;
use super::{Adjustment, Alert, Order};

/// Each holds the order as it stood, so a late delivery still says what happened then.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Email {
    Confirmation(Box<Order>),
    /// This and the next have their parcel's position.
    Shipment(Box<Order>, usize),
    Tracking(Box<Order>, usize),
    Delivery(Box<Order>),
    Cancellation(Box<Order>),
    Refund(Box<Order>, Adjustment),
    /// This and the rest go to `mail.notify`.
    Sale(Box<Order>),
    /// A dispute has begun, moved on or ended.
    Dispute(OrderId, Adjustment),
    /// New alerts, and how many more there are than fit in one email.
    Alerts(Vec<Alert>, usize),
}

impl Email {
    /// The order whose buyer gets this email. `None` for an email to the merchant.
    pub fn to_buyer_of(&self) -> Option<&Order> {
        match self {
            Self::Confirmation(order)
            | Self::Shipment(order, _)
            | Self::Tracking(order, _)
            | Self::Delivery(order)
            | Self::Cancellation(order)
            | Self::Refund(order, _) => Some(order),
            Self::Sale(_) | Self::Dispute(..) | Self::Alerts(..) => None,
        }
    }
}
