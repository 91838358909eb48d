//! The back ends that supply a shop's products, prices and stock: a catalog file or feed, Medusa, or WooCommerce.

mod asker;
pub(crate) mod catalog;
mod delivery;
mod hand_over;
mod lines;
pub(crate) mod medusa;
mod orders;
mod remote;
pub(crate) mod woocommerce;

use async_trait::async_trait;
use jiff::Timestamp;

use crate::model::diagnosis::Finding;
use crate::model::{Cart, Limits, PricedCart, Product, Refusal, StockReading, Variant};
use crate::products::{Listings, Query};

pub(crate) use asker::Asker;
pub(crate) use hand_over::HandOver;
pub(crate) use orders::BackendOrders;
pub(crate) use remote::RemoteSettings;

const FAULTS_IN_HEALTH: usize = 20;

/// The source of a shop's products, prices and stock. Calls may be slow, because none is made inside a database
/// transaction.
#[async_trait]
pub(crate) trait Backend: Send + Sync {
    /// Returns one page of matching products, best match first, and the total number of matches.
    async fn search(&self, query: Query, now: Timestamp) -> Result<(Vec<Product>, usize), Refusal>;

    /// Returns the products for these product or variant ids, in the order requested and without duplicates.
    async fn look_up(&self, ids: &[String], now: Timestamp) -> Result<Vec<Product>, Refusal>;

    /// Returns every variant on offer. Iterating over a large catalog takes seconds.
    async fn variants(&self, now: Timestamp) -> Result<Box<dyn Iterator<Item = Variant> + Send>, Refusal>;

    /// Prices a cart. Problems with the cart are reported in the result's messages; the error `request_invalid` means
    /// that no total can be calculated.
    async fn price(&self, cart: &Cart, asker: Asker, now: Timestamp) -> Result<PricedCart, Refusal>;

    /// Returns the stock counts and discount code usage limits that a purchase of this cart must stay within. Called
    /// just before the database transaction that reserves the goods.
    async fn limits(&self, cart: &Cart, priced: &PricedCart) -> Result<Limits, Refusal>;

    /// Returns the order API of the merchant's own shop system, such as Medusa, or `None` if stock and orders are kept
    /// only in Counterfoil.
    fn orders(&self) -> Option<&dyn BackendOrders> {
        None
    }

    /// Returns the shop's own checkout, if buyers pay there. Nothing is then charged here.
    fn hand_over(&self) -> Option<&dyn HandOver> {
        None
    }

    /// Returns the catalog's stock count for the item with this id. Fails, with the reason, if the merchant cannot
    /// override that count manually.
    fn stock_reading(&self, id: &str) -> Result<StockReading, Refusal>;

    fn health(&self) -> CatalogHealth;
}

/// A source of products and prices that is a separate shop system, such as Medusa. It keeps a local copy of that
/// system's products.
#[async_trait]
pub(crate) trait RemoteBackend: Backend {
    /// Copies the remote shop system's products at startup. Fails if the settings are wrong. If the system is merely
    /// down, the last saved copy is served.
    async fn load(&self) -> anyhow::Result<()>;

    /// Refreshes the local copy of the remote shop system's products. After an error, the previous copy is still
    /// served.
    async fn refresh(&self) -> anyhow::Result<()>;

    /// Checks what a sale needs and a copy of the products does not, such as a plugin.
    async fn check_can_sell(&self) -> anyhow::Result<()>;

    /// Checks, for the `doctor` command, that the remote system accepts the settings, has products to sell and has no
    /// orders out of sync. Stores nothing.
    async fn examine(&self, orders_out_of_step: u64) -> Finding;
}

/// The size and state of the catalog being served, for health reports.
#[derive(Default)]
pub(crate) struct CatalogHealth {
    pub products: usize,
    pub variants: usize,
    /// The categories with the most variants.
    pub categories: Vec<String>,
    /// Whether the latest attempt to load the catalog failed, so that an older version is being served.
    pub is_stale: bool,
    /// When the merchant's system wrote the catalog version being served.
    pub written_at: Option<Timestamp>,
    pub is_last_row_held_back: bool,
    pub bad_rows: usize,
    /// The error messages for the first few invalid rows of the catalog.
    pub faults: Vec<String>,
    /// The name of the merchant's own system, if the products are copied from one.
    pub system: Option<&'static str>,
    /// Why the merchant's own system cannot be reached, if it is down.
    pub outage: Option<String>,
}

impl CatalogHealth {
    fn of(listings: &Listings, bad_rows: usize, faults: &[String]) -> Self {
        Self {
            products: listings.products(),
            variants: listings.all().len(),
            categories: listings.categories.clone(),
            faults: faults.iter().take(FAULTS_IN_HEALTH).cloned().collect(),
            bad_rows,
            ..Self::default()
        }
    }
}
