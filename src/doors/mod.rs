//! The ways in. A door translates its protocol into the services' calls, and decides nothing.
//!
//! `routes.rs` lists them. A purchase starts in `flights/operation.rs`, `ucp/dispatch.rs` or `shop/checkout.rs`.

mod admin;
mod admission;
mod browser;
mod calls;
mod connections;
mod console;
mod credential;
mod documents;
mod feed;
pub(crate) mod flights;
mod home;
pub(crate) mod input;
mod ledger;
mod listener;
mod mcp;
mod middleware;
mod monitoring;
mod openapi;
mod page;
mod refusal;
mod reply;
mod request;
mod routes;
mod services;
mod shop;
mod stripe_events;
pub(crate) mod ucp;
mod webhooks;
mod well_known;

pub(crate) use admin::CustomerView;
pub(crate) use admission::Admission;
pub(crate) use documents::{Documents, Placeholders};
pub(crate) use listener::{Addresses, Listeners};
pub(crate) use request::RequestMeta;
use services::Routes;
pub(crate) use services::{FormChoices, Services, Site};
pub(crate) use webhooks::{HttpCourier, ListedWebhook, MerchantOrder};
