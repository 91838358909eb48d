//! What a shop sells, at what price, and how much is left.

pub(crate) mod catalog;
mod delivery;
mod ids;
mod index;
mod lines;
mod listing;
mod listings;
pub(crate) mod medusa;
mod orders;
mod query;

use async_trait::async_trait;
use counterfoil_verify::jose::Digest;
use jiff::Timestamp;

use crate::model::diagnosis::Finding;
use crate::model::{Cart, Limits, PricedCart, Product, Refusal, StockReading, Variant};

pub(crate) use listing::{Listing, SalePrice, Taxed};
pub(crate) use listings::Listings;
pub(crate) use orders::BackendOrders;
pub(crate) use query::{ProductFilter, Query};

const FAULTS_IN_HEALTH: usize = 20;

/// The system that knows a shop's prices and stock. It is never called from a transaction, so it may be slow.
#[async_trait]
pub(crate) trait Backend: Send + Sync {
    /// One page of matches, best first, and how many there are in all.
    async fn search(&self, query: Query, now: Timestamp) -> Result<(Vec<Product>, usize), Refusal>;

    /// The products that have these ids or variants with them, each once, in the order asked for.
    async fn look_up(&self, ids: &[String], now: Timestamp) -> Result<Vec<Product>, Refusal>;

    /// All that is offered. Walking a large catalog takes seconds.
    async fn variants(&self, now: Timestamp) -> Result<Box<dyn Iterator<Item = Variant> + Send>, Refusal>;

    /// What is wrong with the cart is in the messages. The error `request_invalid` means that it has no total at all.
    async fn price(&self, cart: &Cart, asker: Asker, now: Timestamp) -> Result<PricedCart, Refusal>;

    /// Just before a reservation. It gives the limits that the reserving transaction must keep.
    async fn limits(&self, priced: &PricedCart) -> Result<Limits, Refusal>;

    /// `None` if the stock and the orders are kept only here.
    fn orders(&self) -> Option<&dyn BackendOrders> {
        None
    }

    /// The figure that a count by hand would stand in for. An error says why there can be no such count.
    fn stock_reading(&self, id: &str) -> Result<StockReading, Refusal>;

    fn health(&self) -> CatalogHealth;
}

/// A back end that is another shop system, such as Medusa. It keeps a copy of that system's products.
#[async_trait]
pub(crate) trait RemoteBackend: Backend {
    /// Copies the products at start. Wrong settings are an error. If the system is only down, the last copy is served.
    async fn load(&self) -> anyhow::Result<()>;

    /// Copies the products again. After an error, the previous copy is still served.
    async fn refresh(&self) -> anyhow::Result<()>;

    /// For `doctor`: whether the system accepts the settings and has something to sell. It stores nothing.
    async fn examine(&self, orders_out_of_step: u64) -> Finding;
}

/// Pricing may be costly, and a merchant may ration it to strangers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Asker {
    Known,
    Stranger,
    /// A person on the pay page of one checkout, and whether a listed platform made that checkout.
    Payer {
        checkout: Digest,
        is_listed: bool,
    },
}

#[derive(Default)]
pub(crate) struct CatalogHealth {
    pub products: usize,
    pub variants: usize,
    pub has_categories: bool,
    /// Whether the newest version was refused, so that an older one is serving.
    pub is_stale: bool,
    /// When the merchant's system wrote the version that is serving.
    pub written_at: Option<Timestamp>,
    pub is_last_row_held_back: bool,
    pub bad_rows: usize,
    /// The first few of those.
    pub faults: Vec<String>,
    /// Why the merchant's own system cannot be reached.
    pub outage: Option<String>,
}

impl CatalogHealth {
    fn of(listings: &Listings, bad_rows: usize, faults: &[String]) -> Self {
        Self {
            products: listings.products(),
            variants: listings.all().len(),
            has_categories: listings.has_categories,
            faults: faults.iter().take(FAULTS_IN_HEALTH).cloned().collect(),
            bad_rows,
            ..Self::default()
        }
    }
}
