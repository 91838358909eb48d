//! What becomes of a sale: showing, shipping and erasing it, telling others of it, and proving it in a dispute.

pub(crate) mod dispute;
mod erasure;
mod outbox;
mod service;

pub(crate) use erasure::Erasure;
pub(crate) use outbox::{Courier, Couriers, Outbox};
pub(crate) use service::Orders;
