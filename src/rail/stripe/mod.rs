//! The Stripe client. `payments.rs` implements `Rail`, and `http.rs` makes every request, within the rate limits of
//! `budget.rs`.

mod account;
mod adjustments;
mod amount;
mod budget;
mod checkout;
pub(crate) mod doctor;
mod errors;
mod events;
pub(crate) mod handlers;
mod http;
mod labels;
mod objects;
mod payments;
mod rehearsal;
mod tokens;

pub(crate) use events::StripeEvents;
pub(crate) use http::Stripe;

/// How long Stripe remembers an idempotency key.
pub(crate) const IDEMPOTENCY_KEY_LIFE: jiff::SignedDuration = jiff::SignedDuration::from_hours(24);

/// Returns the URL of a dispute in Stripe's dashboard.
pub(crate) fn dispute_url(mode: crate::model::RailMode, dispute: &str) -> String {
    format!("https://dashboard.stripe.com{}/disputes/{dispute}", if mode.is_live() { "" } else { "/test" })
}
