//! One reading of the catalog.

use jiff::Timestamp;

use super::formats::{self, Ending, Findings, ReadingRules};
use crate::backend::{Listing, Listings};
use crate::model::{StockFigure, StockReading};

#[derive(Default)]
pub(crate) struct Catalog {
    pub listings: Listings,
    pub findings: Findings,
    /// When its stock was counted.
    as_of: Timestamp,
    ending: Ending,
}

impl Catalog {
    /// The catalog that takes this one's place.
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

    /// By the id under which the store counts it: a variant's, or that of a product whose variants share their stock.
    pub fn reading(&self, item: &str) -> Option<StockReading> {
        let pooled = || self.listings.siblings(item).iter().find(|listing| listing.stock_id() == item);
        let own = self.listings.get(item).filter(|listing| listing.stock_id() == item);
        own.or_else(pooled).map(|listing| self.reading_of(listing))
    }

    /// For an item that has left the catalog. It is too old to be believed, so it changes no baseline.
    pub fn none_of(item: &str) -> StockReading {
        StockReading {
            item: item.into(),
            figure: StockFigure::Unlimited,
            as_of: Timestamp::MIN,
            is_closed: true,
        }
    }
}
