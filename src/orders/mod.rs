//! Orders after the sale: lookup, shipping, cancellation, refunds, erasure, notifications and dispute evidence.
//!
//! `actions.rs` is the place to start.

mod action_key;
mod actions;
mod address;
mod alerts;
mod backend_orders;
mod bookkeeper;
mod change;
mod customer;
pub(crate) mod dispute;
mod downloads;
mod emails;
mod erasure;
pub(crate) mod mail;
mod movements;
mod outbox;
mod refund_terms;
mod report;
mod retries;
mod service;

pub(crate) use actions::{Acted, Action};
pub(crate) use address::AddressCorrection;
pub(crate) use alerts::Alerts;
pub(crate) use bookkeeper::Bookkeeper;
pub(crate) use change::Change;
pub(crate) use customer::{CustomerData, CustomerErased};
pub(crate) use downloads::{Content, Downloads, OpenFile};
pub(crate) use emails::NotificationSettings;
pub(crate) use erasure::Erasure;
pub(crate) use movements::Movement;
pub(crate) use outbox::{Outbox, Rejected, Sender, Senders};
pub(crate) use report::ReportRow;
pub(crate) use service::{KeptIn, OrderPage, Orders};
