//! What becomes of a sale: finding, shipping, canceling and erasing it, telling others of it, and proving it in a dispute.
//!
//! `actions.rs` is the place to start.

mod action_key;
mod actions;
mod bookings;
mod change;
mod customer;
pub(crate) mod dispute;
mod erasure;
mod outbox;
mod report;
mod service;

pub(crate) use actions::{Acted, Action};
pub(crate) use change::Change;
pub(crate) use customer::{CustomerData, CustomerErased};
pub(crate) use erasure::Erasure;
pub(crate) use outbox::{Courier, Couriers, Outbox};
pub(crate) use report::ReportRow;
pub(crate) use service::{OrderPage, Orders};
