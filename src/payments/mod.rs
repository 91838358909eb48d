//! The only code that moves money: it reserves, charges, records outcomes, recovers, refunds and reconciles.
//!
//! `pay.rs` is the place to start. Nothing here knows what is being sold.

mod account;
mod adjustment;
mod goods;
mod hosted_payment;
mod lease;
mod memory;
mod memory_state;
mod page_polls;
mod pay;
mod polling;
mod reconcile;
mod record_outcome;
mod recovery;
mod refund;
mod refund_plan;
mod reserve;
mod resolution;
mod scan;
mod service;
mod strays;
mod unreported;

pub(crate) use goods::{Goods, OrderKeeper};
pub(crate) use lease::LeaseTerms;
pub(crate) use refund::Refunds;
pub(crate) use resolution::StuckPayment;
pub(crate) use service::{PaymentParts, Payments};
