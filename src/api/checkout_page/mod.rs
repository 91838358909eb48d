//! The shop's face: a checkout's page, the payer's return, and an order's page. None needs a script.
//!
//! `checkout.rs` is the place to start.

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
