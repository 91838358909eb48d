//! The only path to money: reserve, charge and settle; then recover, refund and reconcile.
//!
//! `pay.rs` is the place to start. Nothing here knows what is being sold.

mod handoff;
mod lease;
mod pay;
mod reconcile;
mod recovery;
mod refund;
mod refund_plan;
mod reserve;
mod resolution;
mod reversal;
mod service;
mod settle;
mod unreported;

pub(crate) use lease::LeaseTerms;
pub(crate) use refund::Refunds;
pub(crate) use resolution::StuckPayment;
pub(crate) use service::Payments;
