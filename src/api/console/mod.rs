//! The merchant's web console, for managing orders and browsing the ledger. No page needs JavaScript.
//!
//! Start with `routes.rs`, which lists each page and the permission that it needs.

mod actions;
mod chart;
mod customers;
mod exercises;
mod line;
mod order;
mod orders;
mod overview;
mod period;
mod report;
mod routes;
mod sign_in;
mod slips;
mod sorry;
mod stock;
mod summary;
mod today;
mod transaction;
mod visit;
mod wording;

pub(super) use routes::routes;
