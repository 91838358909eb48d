//! Parses the catalog formats that merchants already have.
//!
//! A syntax module (`delimited`, `xml`, `json_lines`) produces a header and rows. `columns` identifies the columns, and
//! a format module (`feed`, `shopify`, `woocommerce`) turns the rows into listings.

mod cells;
mod columns;
mod delimited;
mod ending;
mod feed;
mod findings;
mod html;
mod inventory;
mod json_lines;
mod reading;
mod shape;
mod shopify;
mod table;
mod translation;
mod values;
mod woocommerce;
mod xml;

pub(crate) use columns::ColumnNames;
pub(crate) use ending::Ending;
pub(crate) use findings::Findings;
pub(crate) use reading::{ReadingRules, read, stated_currency};
pub(super) use values::tax_class;
