//! Stripe. `payments.rs` implements the rail, and `http.rs` makes every call, within the limits of `budget.rs`.

mod account;
mod adjustments;
mod amount;
mod budget;
mod checkout;
mod errors;
mod events;
mod http;
mod labels;
mod objects;
mod payments;
mod rehearsal;
mod tokens;

pub(crate) use events::StripeEvents;
pub(crate) use http::Stripe;
pub(crate) use rehearsal::Rehearsal;
