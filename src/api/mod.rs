//! The HTTP APIs and web applications. Each translates requests into calls on the services, which hold the business
//! rules.
//!
//! `routes.rs` assembles all the routes. A purchase starts in `flights/operation.rs`, `ucp/dispatch.rs` or
//! `checkout_page/checkout.rs`.

mod admin;
mod checkout_page;
pub(crate) mod common;
mod console;
pub(crate) mod flights;
mod middleware;
mod routes;
mod site;
pub(crate) mod ucp;
mod webhooks;

pub(crate) use admin::CustomerView;
pub(crate) use common::documents::{Documents, Placeholders};
pub(crate) use common::request::RequestMeta;
use common::services::Routes;
pub(crate) use common::services::{FormChoices, Services, Site};
pub(crate) use routes::router;
pub(crate) use webhooks::{ListedWebhook, MerchantOrder, WebhookSender};
