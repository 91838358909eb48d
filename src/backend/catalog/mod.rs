//! The catalog back end. Products come from a file or feed; shipping, discounts and taxes come from the configuration.

mod cache;
mod discounts;
mod formats;
mod percent;
mod pickups;
mod postal_codes;
pub(crate) mod price;
mod pricing;
#[cfg(test)]
mod pricing_tests;
mod products;
mod rules;
mod service;
mod shipping;
mod source;
mod taxes;
mod weight;

pub(crate) use cache::{CatalogCache, CatalogSettings};
pub(crate) use formats::{ColumnNames, ReadingRules, stated_currency};
pub(crate) use products::Catalog;
pub(crate) use rules::PricingRules;
pub(crate) use service::{CatalogBackend, StockCount};
pub(crate) use source::Source;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) use taxes::fuzz_rate_file;
