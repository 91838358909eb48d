//! Carts and checkouts. A checkout ends as one signed offer, which takes the same path to money as a flight.
//!
//! `completion.rs` is the place to start.

mod answers;
mod completion;
mod editing;
mod own_checkout;
mod service;
mod shopper;

pub(crate) use completion::{AP2_CREDENTIAL, Completion, Credential};
pub(crate) use editing::Edit;
pub(crate) use service::Shop;
pub(crate) use shopper::{Presenter, Reply, SessionRefusal, Shopper};
