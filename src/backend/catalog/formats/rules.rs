//! The settings for parsing a catalog.

use std::path::PathBuf;

use counterfoil_verify::money::Currency;
use jiff::tz::TimeZone;

use super::columns::ColumnNames;
use crate::config::{DateOrder, WeightUnit};

#[derive(Clone)]
pub(crate) struct ReadingRules {
    pub currency: Currency,
    pub columns: ColumnNames,
    /// The time zone for catalog dates and times that have no UTC offset.
    pub timezone: TimeZone,
    pub date_order: Option<DateOrder>,
    /// The unit of weights that name none.
    pub weight_unit: Option<WeightUnit>,
    /// The path of Shopify's inventory export, if stock counts come from there.
    pub inventory: Option<PathBuf>,
}
