//! The Medusa back end. Prices, stock, shipping, discounts and tax come from a Medusa shop, and orders are created
//! there.

mod api;
mod copy;
mod orders;
mod pricing;
mod service;
mod setup;
mod shop;
mod totals;
mod wire;

pub(crate) use service::connect;
pub(crate) use setup::configure;
