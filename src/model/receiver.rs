//! The recipients of the webhooks and emails in the outbox.

use url::Url;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Receiver {
    /// The merchant's own system receives the message, at the webhook URL that is configured at the time of delivery.
    Merchant,
    Platform(Url),
    /// The buyer receives the message, by email to the address on the order.
    Buyer,
    /// The merchant's staff receive the message, by email to the `mail.notify` address.
    Staff,
}

impl Receiver {
    pub fn is_mailed(&self) -> bool {
        matches!(self, Self::Buyer | Self::Staff)
    }
}
