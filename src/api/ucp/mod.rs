//! The Universal Commerce Protocol (UCP), over REST and MCP.
//!
//! Start with `dispatch.rs`.

mod browse;
mod cart;
mod checkout;
mod discovery;
mod dispatch;
mod fulfillment;
mod habits;
mod handlers;
mod message;
mod offering;
mod operation;
mod order;
mod permalink;
mod platform_auth;
mod platforms;
mod policies;
mod presenter;
mod product;
mod profile;
mod release;
mod requests;
mod rest;
mod routes;
pub(crate) mod signature;
mod terms;
mod tools;

pub(crate) use handlers::Handlers;
pub(crate) use offering::Offering;
pub(crate) use operation::UcpOperation;
pub(crate) use order::OrderView;
pub(crate) use platforms::{Platforms, ProfileFault};
pub(super) use release::Release;
pub(super) use routes::routes;
#[cfg(test)]
pub(crate) use {dispatch::answer, operation::UcpCall};
