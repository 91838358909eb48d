//! The kinds of email that are sent to buyers and to the merchant.

use serde::{Deserialize, Serialize};

use super::id::OrderId;
use super::{Adjustment, Alert, Order};

/// An email to send. Order emails carry a snapshot of the order, so a delayed email still describes the original event.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Email {
    Confirmation(Box<Order>),
    /// The email that tells the buyer that a parcel has shipped. The number is the parcel's index in the order.
    Shipment(Box<Order>, usize),
    Tracking(Box<Order>, usize),
    /// Tells the buyer that a parcel which they were told of has not left yet.
    ShipmentUndone(Box<Order>),
    Delivery(Box<Order>),
    Cancellation(Box<Order>),
    Refund(Box<Order>, Adjustment),
    /// Acknowledges the order's latest withdrawal to the buyer.
    Withdrawal(Box<Order>),
    /// Tells the merchant of the order's latest withdrawal.
    WithdrawalForStaff(Box<Order>),
    /// The email that tells the merchant about a sale, sent to the `mail.notify` address.
    Sale(Box<Order>),
    /// Tells the merchant that a dispute has opened, changed stage or closed.
    Dispute(OrderId, Adjustment),
    /// Tells the merchant about new alerts. The number counts the further alerts that did not fit in the email.
    Alerts(Vec<Alert>, usize),
}

impl Email {
    /// Returns the order whose buyer receives this email, or `None` for an email to the merchant.
    pub fn to_buyer_of(&self) -> Option<&Order> {
        match self {
            Self::Confirmation(order)
            | Self::Shipment(order, _)
            | Self::Tracking(order, _)
            | Self::ShipmentUndone(order)
            | Self::Delivery(order)
            | Self::Cancellation(order)
            | Self::Withdrawal(order)
            | Self::Refund(order, _) => Some(order),
            Self::Sale(_) | Self::WithdrawalForStaff(_) | Self::Dispute(..) | Self::Alerts(..) => None,
        }
    }
}
