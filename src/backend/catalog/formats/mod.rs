//! Parses the catalog formats that merchants already have.
//!
//! A syntax module (`delimited`, `xml`, `json_lines`) produces a header and rows. `columns` identifies the columns, and
//! a format module (`feed`, `magento`, `shopify`, `wix`, `woocommerce`) turns the rows into listings.

mod cells;
mod columns;
mod dates;
mod delimited;
mod ending;
mod feed;
mod findings;
mod inventory;
mod json_lines;
mod magento;
mod names;
mod reading;
mod rules;
mod shape;
mod shopify;
mod table;
mod translation;
mod values;
mod wix;
mod woocommerce;
mod xml;

pub(crate) use columns::ColumnNames;
pub(super) use delimited::other_table;
pub(crate) use ending::Ending;
pub(super) use ending::with_plain_line_breaks;
pub(crate) use findings::Findings;
pub(crate) use reading::{read, stated_currency};
pub(crate) use rules::ReadingRules;
pub(super) use values::{flag, tax_class};
