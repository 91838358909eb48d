//! The buyer's web pages: checkout, return from payment, and order status. None needs JavaScript.
//!
//! Start with `checkout.rs`.

mod bill;
mod checkout;
mod checkout_view;
mod form;
mod layout;
mod masking;
mod order;
mod payment;
mod routes;
mod visit;
mod wording;

pub(super) use layout::{is_page, sorry};
pub(super) use routes::routes;
