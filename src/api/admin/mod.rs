//! The order desk over HTTP, under `/admin`. Every route needs an operator token.
//!
//! `routes.rs` is the place to start. Its table is also what `/openapi.json` says.

mod handlers;
mod query;
mod routes;
mod views;

pub(super) use query::{OrderQuery, Period};
pub(super) use routes::{describe, routes};
pub(crate) use views::CustomerView;
