//! The merchant whose products are a file, and whose shipping, codes and taxes are in the configuration.

mod cache;
mod index;
pub(crate) mod price;
mod pricing;
mod products;
mod rules;
mod sheet;
mod stock;

pub(crate) use cache::CatalogCache;
pub(crate) use products::Catalog;
pub(crate) use rules::{PricingRules, PricingTables};
pub(crate) use stock::{CatalogMerchant, StockCount};
