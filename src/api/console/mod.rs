//! The order desk and the ledger, in a browser. No page needs a script.
//!
//! `routes.rs` is the place to start. It says what opens each page.

mod actions;
mod chart;
mod customers;
mod exercises;
mod line;
mod order;
mod orders;
mod overview;
mod report;
mod routes;
mod sign_in;
mod stock;
mod today;
mod transaction;
mod visit;
mod wording;

pub(super) use routes::routes;
