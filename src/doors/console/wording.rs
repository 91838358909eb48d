//! Orders in the console's words.

use jiff::Timestamp;

use crate::model::{Order, OrderState, Receiver, Reversal, ReversalKind, ReversalState};

pub(super) fn minute(at: &Timestamp) -> String {
    at.strftime("%F %H:%M").to_string()
}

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
    /// The recipient's name, or else the buyer's.
    pub(super) fn recipient(&self) -> String {
        let Some(cart) = self.session.as_ref().map(|session| &session.cart) else { return String::new() };
        let names = cart.destination.iter().map(|to| [&to.first_name, &to.last_name]);
        let names = names.chain(cart.buyer.iter().map(|buyer| [&buyer.first_name, &buyer.last_name]));
        let joined = names
            .map(|parts| parts.into_iter().flatten().map(|part| part.0.trim()).collect::<Vec<_>>().join(" "));
        joined.into_iter().find(|name| !name.is_empty()).unwrap_or_default()
    }

    pub(super) fn email(&self) -> &str {
        self.session.as_ref().and_then(|session| session.cart.email()).unwrap_or_default()
    }

    /// Its first line, and how many more it has.
    pub(super) fn contents(&self) -> String {
        match self.session.as_ref().map(|session| session.priced.lines.as_slice()) {
            Some([only]) => format!("{} × {}", only.quantity, only.title),
            Some([first, rest @ ..]) => {
                format!("{} × {}, and {} more", first.quantity, first.title, rest.len())
            }
            _ => "A flight".into(),
        }
    }

    /// The end of its id, which is the part that differs.
    pub(super) fn short_id(&self) -> String {
        self.sale.order_id().as_str().rsplit('-').next().unwrap_or_default().into()
    }

    pub(super) fn deadline(&self) -> Option<String> {
        self.open_dispute()?.due_by.as_ref().map(minute)
    }
}

impl Reversal {
    pub(super) fn label(&self) -> &'static str {
        match (self.kind, self.state) {
            (ReversalKind::Refund, ReversalState::Done) => "Refunded",
            (ReversalKind::Refund, ReversalState::Pending) => "Refund pending",
            (ReversalKind::Refund, ReversalState::Void) => "Refund failed",
            (ReversalKind::Dispute, ReversalState::Pending) => "Chargeback open",
            (ReversalKind::Dispute, ReversalState::Done) => "Chargeback lost",
            (ReversalKind::Dispute, ReversalState::Void) => "Chargeback won",
            (ReversalKind::Inquiry, ReversalState::Pending) => "Bank's inquiry open",
            (ReversalKind::Inquiry, _) => "Bank's inquiry closed",
        }
    }
}

impl Receiver {
    /// A platform's URL can hold a secret.
    pub(super) fn label(&self) -> String {
        match self {
            Self::Merchant => "Your order webhook".into(),
            Self::Platform(url) => format!("The webhook at {}", url.host_str().unwrap_or_default()),
            Self::Buyer => "An email to the buyer".into(),
            Self::Staff => "An email to you".into(),
        }
    }
}
