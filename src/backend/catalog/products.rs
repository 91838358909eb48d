//! One parsed version of the catalog.

use jiff::Timestamp;

use super::formats::{self, Ending, Findings, ReadingRules};
use crate::model::{StockFigure, StockReading};
use crate::products::{Listing, Listings};

#[derive(Default)]
pub(crate) struct Catalog {
    pub listings: Listings,
    pub findings: Findings,
    /// When the catalog's stock counts are assumed to have been taken.
    as_of: Timestamp,
    ending: Ending,
}

impl Catalog {
    /// Parses `text` as the next version of this catalog, whose stock counts were taken at `as_of`. The current version
    /// is used only to detect a truncated last row in the new one.
    pub fn followed_by(&self, text: &str, as_of: Timestamp, rules: &ReadingRules) -> anyhow::Result<Self> {
        let reading = formats::read(text, rules, &self.ending)?;
        Ok(Self {
            listings: Listings::new(reading.listings),
            findings: reading.findings,
            ending: reading.ending,
            as_of,
        })
    }

    pub fn reading_of(&self, listing: &Listing) -> StockReading {
        StockReading {
            item: listing.stock_id().into(),
            figure: listing.stock,
            as_of: self.as_of,
            is_closed: !listing.variant.is_available(),
        }
    }

    /// Returns the catalog's stock count for `item`, which is a variant id, or the id of a product whose variants share
    /// stock.
    pub fn reading(&self, item: &str) -> Option<StockReading> {
        let pooled = || self.listings.siblings(item).iter().find(|listing| listing.stock_id() == item);
        let own = self.listings.get(item).filter(|listing| listing.stock_id() == item);
        own.or_else(pooled).map(|listing| self.reading_of(listing))
    }

    /// Returns a stock count that marks an item as out of stock, for an item that is no longer in the catalog. It has
    /// the earliest possible timestamp, so it never replaces a count in the database.
    pub fn none_of(item: &str) -> StockReading {
        StockReading {
            item: item.into(),
            figure: StockFigure::Unlimited,
            as_of: Timestamp::MIN,
            is_closed: true,
        }
    }
}
