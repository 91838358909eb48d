//! Converts a catalog's stock count into the number of units that may still be sold.
//!
//! The database keeps a running total of the units that sales have taken. When a stock count is first read, it is
//! converted into a baseline: the total units ever offered. That baseline is kept until the count changes, so reading
//! the same count again never restocks units that were sold since it was first read.

use counterfoil_verify::text::quoted;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub(crate) const MAX_STOCK: u64 = 1_000_000_000;

/// An item's stock count in the catalog.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StockFigure {
    Unlimited,
    /// The number of units on hand. Releases 0.1 and 0.2 may have stored a catalog's `quantity` as `ever_offered`.
    #[serde(alias = "ever_offered")]
    OnHand(u64),
}

/// One item's stock count, as read from one version of the catalog.
#[derive(Clone)]
pub(crate) struct StockReading {
    pub item: String,
    pub figure: StockFigure,
    /// When the merchant's system wrote this stock count.
    pub as_of: Timestamp,
    /// Whether the catalog marks the item as out of stock, regardless of its stock count.
    pub is_closed: bool,
}

/// An item's last accepted stock count, with the total units ever offered for sale (on hand plus
/// already sold) that was derived from it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct StockBaseline {
    pub figure: StockFigure,
    pub as_of: Timestamp,
    /// The total units ever offered for sale, including those already sold. `None` means unlimited.
    pub offered: Option<u64>,
    /// Whether the merchant set this stock count with `stock set`, rather than in the catalog.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_by_hand: bool,
    /// How many of this server's sold units had been entered in the merchant's inventory system when
    /// this stock count was first read. Set only if the count may predate some of those entries,
    /// whose units are then still subtracted from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entered_then: Option<u64>,
}

/// The stock and discount-code limits that reserving a purchase must not exceed.
#[derive(Default)]
pub(crate) struct Limits {
    pub stock: Vec<StockReading>,
    /// The counters of discount code uses that have a limit, each with that limit.
    pub code_uses: Vec<(String, u64)>,
}

impl StockReading {
    /// Converts this stock count into a baseline: the total units ever offered for sale. `entered` is how many sold
    /// units have been entered in the merchant's inventory system, and `heard` is how many of those the count is
    /// certain to reflect.
    pub fn applied(&self, heard: u64, entered: u64) -> StockBaseline {
        let offered = match self.figure {
            StockFigure::Unlimited => None,
            StockFigure::OnHand(units) => Some(units.saturating_add(heard)),
        };
        let entered_then = (heard < entered).then_some(entered);
        StockBaseline { figure: self.figure, as_of: self.as_of, offered, is_by_hand: false, entered_then }
    }

    /// Whether this reading is a later catalog export with the same stock count as `stored`, while
    /// `stored` still subtracts recent sales that the count may have missed. Such a repeat can
    /// confirm that the count includes those sales.
    pub fn may_confirm(&self, stored: &StockBaseline) -> bool {
        stored.figure == self.figure && stored.entered_then.is_some() && stored.as_of < self.as_of
    }

    /// Whether this stock count from the catalog should replace the `stored` one. If none is stored, it is true for any
    /// count other than unlimited.
    pub fn is_news(&self, stored: Option<&StockBaseline>) -> bool {
        match stored {
            // Keep the baseline while the item has no count, as during a backorder. Otherwise the old count would look
            // like new stock when it comes back.
            Some(StockBaseline { figure: StockFigure::OnHand(_), .. })
                if self.figure == StockFigure::Unlimited =>
            {
                false
            }
            Some(stored) => {
                self.may_confirm(stored) || (stored.figure != self.figure && stored.as_of <= self.as_of)
            }
            None => matches!(self.figure, StockFigure::OnHand(_)),
        }
    }
}

pub(crate) fn shortage(item: &str, left: u64) -> String {
    if left == 0 {
        format!("{} is out of stock.", quoted(item))
    } else {
        format!("{} has only {left} left.", quoted(item))
    }
}

/// The limits to check and the extra records to store in the database transaction that reserves a purchase.
#[derive(Default)]
pub(crate) struct StockLimits {
    /// The stock levels and the limits on the discount codes.
    pub limits: Limits,
    /// The checkout with the prices that were just validated, if those are newer than the stored prices.
    pub repriced: Option<super::Session>,
    /// The record of the order that reserves the goods in the merchant's own system.
    pub backend_order: Option<super::BackendOrder>,
}
