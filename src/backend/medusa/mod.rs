//! The merchant that is a Medusa shop. Its prices, stock, shipping, codes and tax are Medusa's, and so are its orders.

mod api;
mod copy;
mod orders;
mod pricing;
mod service;
mod setup;
mod shop;
mod totals;
mod wire;

pub(crate) use service::{Medusa, MedusaSettings};
pub(crate) use setup::configure_medusa;
