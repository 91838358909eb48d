//! Explaining why fewer units of a product are for sale than the catalog's stock count says.

use std::collections::HashMap;

use super::Shop;
use crate::model::{StockFigure, Variant};

/// The numbers that explain the gap between a variant's stock count in the catalog and its units for sale.
#[derive(Default)]
pub(crate) struct StockReason {
    pub in_catalog: Option<u64>,
    pub not_entered: u64,
    subtracted: u64,
}

impl Shop {
    /// Returns the numbers that explain why a variant has fewer units for sale than the catalog says. `not_entered`,
    /// from [`Shop::units_not_entered`], has the sold units that the merchant has yet to enter in their own inventory
    /// system.
    pub fn stock_reason(&self, variant: &Variant, not_entered: &HashMap<String, u64>) -> StockReason {
        let Ok(reading) = self.backend.stock_reading(&variant.id) else { return StockReason::default() };
        let StockFigure::OnHand(units) = reading.figure else { return StockReason::default() };
        StockReason {
            in_catalog: Some(units),
            not_entered: not_entered.get(&reading.item).copied().unwrap_or(0),
            subtracted: units.saturating_sub(variant.left.unwrap_or(units)),
        }
    }
}

impl StockReason {
    pub fn in_words(&self) -> Option<String> {
        let units = self.in_catalog?;
        match (self.not_entered, self.subtracted) {
            (0, 0) => None,
            (0, less) => {
                Some(format!("the catalog says {units}, and may not include {less} recently sold here"))
            }
            (sold, _) => Some(format!(
                "the catalog says {units}, and your own system has yet to subtract {sold} sold here"
            )),
        }
    }
}
