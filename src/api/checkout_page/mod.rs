//! The buyer's web pages: checkout, return from payment, order status and withdrawal. None needs JavaScript.
//!
//! Start with `checkout.rs`.

mod checkout;
mod checkout_view;
mod download;
mod form;
mod inputs;
mod layout;
mod memory;
mod order;
mod payment;
mod routes;
mod visit;
mod withdrawal;
mod wording;

pub(super) use layout::{is_page, sorry};
pub(super) use routes::routes;
