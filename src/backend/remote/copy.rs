//! The local copy of a shop system's products. Search and lookup read only this copy, and never call that system.

use std::collections::HashMap;

use counterfoil_verify::money::Currency;
use jiff::Timestamp;
use parking_lot::RwLock;

use crate::backend::lines;
use crate::model::{Cart, Field, Message, PricedCart, Refusal, StockFigure};
use crate::products::{Listing, Listings};

/// `F` is what else the back end keeps from its last look at the shop, such as the countries that it sells to.
#[derive(Default)]
pub(crate) struct LocalCopy<F> {
    pub listings: Listings,
    /// Why some products are not on sale.
    pub faults: Vec<String>,
    pub facts: F,
    /// The units left, by stock id. They are counted again when an order is placed or canceled.
    left: RwLock<HashMap<String, u64>>,
}

impl<F> LocalCopy<F> {
    pub fn new(all: Vec<Listing>, faults: Vec<String>, facts: F) -> Self {
        let count = |listing: &Listing| match listing.stock {
            _ if !listing.variant.is_available() => Some((listing.stock_id().into(), 0)),
            StockFigure::OnHand(units) => Some((listing.stock_id().into(), units)),
            StockFigure::Unlimited => None,
        };
        let left = RwLock::new(all.iter().filter_map(count).collect());
        Self { listings: Listings::new(all), faults, facts, left }
    }

    /// Returns the units left of a variant or a shared stock, or `None` if they are unlimited.
    pub fn left(&self, id: &str) -> Option<u64> {
        self.left.read().get(self.listings.get(id).map_or(id, Listing::stock_id)).copied()
    }

    pub fn set_left(&self, counts: impl Iterator<Item = (String, u64)>) {
        self.left.write().extend(counts);
    }

    /// Prices only the cart's lines, at the copy's prices and stock.
    pub fn price_lines(
        &self,
        cart: &Cart,
        currency: Currency,
        now: Timestamp,
    ) -> Result<PricedCart, Refusal> {
        let mut priced = PricedCart::empty(currency, false);
        lines::add(&mut priced, cart, &self.listings, |id| self.left(id), now).map(|_| priced)
    }

    /// Prices the lines of a cart that the shop system will not sell, with an error even if the copy sees no reason.
    pub fn unsellable(&self, cart: &Cart, currency: Currency, now: Timestamp) -> Result<PricedCart, Refusal> {
        let mut priced = self.price_lines(cart, currency, now)?;
        if priced.first_error().is_none() {
            let why = "The shop cannot sell all of these now.";
            priced.messages.push(Message::error("out_of_stock", Field::LINES, why));
        }
        Ok(priced)
    }
}
