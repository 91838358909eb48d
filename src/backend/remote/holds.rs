//! What holding goods has in common in every shop system: how long it may take, and why it is refused.

use std::fmt::Display;

use jiff::SignedDuration;

use crate::model::{Code, Refusal};

/// Returns how long one step on an order may take, given the timeout of one request. A step makes several requests.
pub(in crate::backend) fn longest_call(timeout: SignedDuration) -> SignedDuration {
    timeout * 4
}

/// The details concern the merchant's system, so they are logged, and the buyer is not told them.
pub(in crate::backend) fn unavailable(error: impl Display) -> Refusal {
    tracing::warn!(%error, "a checkout could not go on");
    Code::BackendUnavailable.because("The shop's own system cannot take this checkout now.")
}

pub(in crate::backend) fn terms_changed() -> Refusal {
    Code::PriceChanged.because("The shop's terms have just changed.")
}

pub(in crate::backend) fn sold_out() -> Refusal {
    Code::OutOfStock.because("The shop cannot supply all of these now.")
}

/// For a cart that the system priced, and will not order at that price. Only the merchant can mend that.
pub(in crate::backend) fn not_at_these_terms() -> Refusal {
    Code::ItemUnavailable.because("The shop's own system cannot take this order at these terms.")
}
