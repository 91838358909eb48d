//! From a catalog's stock figure to the units that may still be sold.
//!
//! The store counts the units ever taken. A figure on hand is turned into the units ever offered when it is first read,
//! and that baseline stands until the figure changes. So reading the same figure again never puts back what was sold
//! since it was first read.

use counterfoil_verify::text::quoted;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub(crate) const MAX_STOCK: u64 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StockFigure {
    Unlimited,
    /// Older releases stored a sheet's own `quantity` under another name.
    #[serde(alias = "ever_offered")]
    OnHand(u64),
}

/// What one version of the catalog says of an item.
#[derive(Clone)]
pub(crate) struct StockReading {
    pub item: String,
    pub figure: StockFigure,
    /// When the merchant's system wrote it.
    pub as_of: Timestamp,
    /// The catalog says that it is out of stock, whatever the figure.
    pub is_closed: bool,
}

/// The figure that was last believed, and what it came to.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct StockBaseline {
    pub figure: StockFigure,
    pub as_of: Timestamp,
    /// The units ever offered. `None` is no limit.
    pub offered: Option<u64>,
    /// The merchant counted it with `stock set`, and it did not come from the catalog.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_by_hand: bool,
    /// The units that had been entered when the figure was first read, if the lag kept some of those subtracted from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entered_then: Option<u64>,
}

/// What a reservation must keep to.
#[derive(Default)]
pub(crate) struct Limits {
    pub stock: Vec<StockReading>,
    /// How often the cart's code may be used in all.
    pub code_uses: Option<u64>,
    pub is_code_once_per_customer: bool,
}

impl StockReading {
    /// `heard` is the units, of all that are `entered`, that the merchant's system surely had when it wrote the figure.
    pub fn applied(&self, heard: u64, entered: u64) -> StockBaseline {
        let offered = match self.figure {
            StockFigure::Unlimited => None,
            StockFigure::OnHand(units) => Some(units.saturating_add(heard)),
        };
        let entered_then = (heard < entered).then_some(entered);
        StockBaseline { figure: self.figure, as_of: self.as_of, offered, is_by_hand: false, entered_then }
    }

    /// Whether a later export repeats the stored figure. Sales that were entered before the figure first came can then
    /// stop being subtracted from it.
    pub fn may_confirm(&self, stored: &StockBaseline) -> bool {
        stored.figure == self.figure && stored.entered_then.is_some() && stored.as_of < self.as_of
    }

    /// Whether it is to take the place of the stored baseline. Only a figure on hand needs a first one.
    pub fn is_news(&self, stored: Option<&StockBaseline>) -> bool {
        match stored {
            // No figure at all, as during a backorder, must not make the old one look new when it comes back.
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

/// What the transaction that reserves a purchase must check and store, beside the offer itself.
#[derive(Default)]
pub(crate) struct StockLimits {
    /// The stock levels and the limits on the discount code.
    pub limits: Limits,
    /// The checkout at the prices that were just checked, if those are newer than the stored ones.
    pub repriced: Option<super::Session>,
    /// The order that holds the goods in the back end.
    pub backend_order: Option<super::BackendOrder>,
}
