//! Display text for orders, refunds and disputes in the console.

use jiff::Timestamp;

use crate::model::{Adjustment, AdjustmentKind, AdjustmentState, Order, OrderState};

impl OrderState {
    pub(super) fn label(self) -> &'static str {
        match self {
            Self::Exercise => "Exercise",
            Self::Disputed => "Disputed",
            Self::ChargedBack => "Charged back",
            Self::RefundDue => "Refund due",
            Self::Canceled => "Canceled",
            Self::Refunded => "Refunded",
            Self::ToShip => "To ship",
            Self::Shipped => "Shipped",
            Self::Delivered => "Delivered",
            Self::Paid => "Paid",
        }
    }

    pub(super) fn tone(self) -> &'static str {
        match self {
            Self::Disputed | Self::ChargedBack | Self::RefundDue => "bad",
            Self::ToShip => "due",
            Self::Shipped | Self::Delivered | Self::Paid => "good",
            Self::Exercise | Self::Canceled | Self::Refunded => "soft",
        }
    }

    pub(super) fn name(self) -> &'static str {
        self.into()
    }
}

impl Order {
    /// Returns the shipping recipient's name, or else the buyer's.
    pub(super) fn recipient(&self) -> String {
        self.session.as_ref().map(|session| session.cart.recipient()).unwrap_or_default()
    }

    pub(super) fn email(&self) -> &str {
        self.session.as_ref().and_then(|session| session.cart.email()).unwrap_or_default()
    }

    /// Summarizes the order as its first line item and the number of other lines, such as "2 × Mug, and 3 more".
    pub(super) fn contents(&self) -> String {
        match self.session.as_ref().map(|session| session.priced.lines.as_slice()) {
            Some([only]) => format!("{} × {}", only.quantity, only.title),
            Some([first, rest @ ..]) => {
                format!("{} × {}, and {} more", first.quantity, first.title, rest.len())
            }
            _ => "A flight".into(),
        }
    }

    /// Returns the last segment of the order id, which is the part that tells orders apart at a glance.
    pub(super) fn short_id(&self) -> String {
        self.sale.order_id().as_str().rsplit('-').next().unwrap_or_default().into()
    }

    pub(super) fn deadline(&self) -> Option<Timestamp> {
        self.open_dispute().filter(|dispute| dispute.awaits_evidence())?.due_by
    }
}

impl Adjustment {
    /// Returns the bank's reason for a dispute, such as "product not received".
    pub(super) fn reason(&self) -> Option<String> {
        Some(self.stage.as_ref()?.reason.as_ref()?.replace('_', " "))
    }

    pub(super) fn label(&self) -> &'static str {
        match (self.kind, self.state) {
            _ if self.is_appeal() => "Chargeback lost, and open to appeal",
            (AdjustmentKind::Refund, AdjustmentState::Done) => "Refunded",
            (AdjustmentKind::Refund, AdjustmentState::Pending) => "Refund pending",
            (AdjustmentKind::Refund, AdjustmentState::FailedOrWon) => "Refund failed",
            (AdjustmentKind::Dispute, AdjustmentState::Pending) => "Chargeback open",
            (AdjustmentKind::Dispute, AdjustmentState::Done) => "Chargeback lost",
            (AdjustmentKind::Dispute, AdjustmentState::FailedOrWon) => "Chargeback won",
            (AdjustmentKind::Inquiry, AdjustmentState::Pending) => "Bank's inquiry open",
            (AdjustmentKind::Inquiry, _) => "Bank's inquiry closed",
        }
    }
}
