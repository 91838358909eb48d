//! The flight search and checkout operations, over REST, MCP and A2A.

pub(super) mod a2a;
mod operation;
mod replies;
pub(super) mod rest;
pub(super) mod tools;

#[cfg(any(test, feature = "fuzzing"))]
pub(crate) use operation::CheckoutRequest;
pub(crate) use operation::{Operation, Output, answer};
pub(super) use replies::{Purchased, SaleReply};
