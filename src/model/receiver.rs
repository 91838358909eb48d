//! Whom a message in the outbox is for.

use url::Url;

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
