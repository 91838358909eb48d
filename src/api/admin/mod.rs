//! The admin API under `/admin`, for managing orders, stock and customer data. Every route needs an operator token.
//!
//! Start with `routes.rs`. Its route table also generates the admin paths of `/openapi.json`.

mod handlers;
mod query;
mod routes;
mod views;

pub(super) use query::{OrderQuery, ReportQuery};
pub(super) use routes::{describe, routes};
pub(crate) use views::CustomerView;
pub(super) use views::dispute_file;
