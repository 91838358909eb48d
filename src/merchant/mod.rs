//! What a shop sells, at what price, and how much is left.

pub(crate) mod catalog;

use async_trait::async_trait;
use jiff::civil::Date;

use crate::model::{Cart, PricedCart, Product, Refusal, StockLimit};

/// The system that knows a shop's prices and stock. It is never called from a transaction, so it may be slow.
#[async_trait]
pub(crate) trait Merchant: Send + Sync {
    /// One page of matches, best first, and how many there are in all.
    async fn search(&self, query: Query) -> Result<(Vec<Product>, usize), Refusal>;

    /// Those that exist, in the order asked for. One that is sold out says so in its `availability`.
    async fn look_up(&self, ids: &[String]) -> Result<Vec<Product>, Refusal>;

    /// What is wrong with the cart is in the messages. The error `request_invalid` means that it has no total at all.
    async fn price(&self, cart: &Cart, today: Date) -> Result<PricedCart, Refusal>;

    /// Just before a reservation. It gives the limits that the reserving transaction must keep.
    async fn hold(&self, priced: &PricedCart) -> Result<Vec<StockLimit>, Refusal>;

    fn health(&self) -> CatalogHealth;
}

pub(crate) struct Query {
    /// Blank finds everything.
    pub words: String,
    /// In minor units.
    pub prices: std::ops::RangeInclusive<u64>,
    pub offset: usize,
    pub limit: usize,
}

pub(crate) struct CatalogHealth {
    pub products: usize,
    /// Whether the newest version was refused, so that an older one is serving.
    pub is_stale: bool,
    pub is_last_row_held_back: bool,
}
