//! Implements [`Backend`] for a catalog file or feed. The catalog supplies the products and stock counts, and the
//! database records what has been sold.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};

use arc_swap::ArcSwap;
use async_trait::async_trait;
use counterfoil_verify::text::quoted;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

use super::cache::CatalogCache;
use super::pricing::{self, Counts};
use super::products::Catalog;
use super::rules::PricingRules;
use crate::backend::{Asker, Backend, CatalogHealth};
use crate::model::{Cart, Code, Limits, PricedCart, Product, Refusal, StockBaseline, StockReading, Variant};
use crate::products::{Found, Query};

/// How long sales continue from the last good catalog while newer versions cannot be read.
const LONGEST_STALE: SignedDuration = SignedDuration::from_hours(24);

/// The catalog back end's access to the stock levels and discount code usage in the database.
#[async_trait]
pub(crate) trait StockCount: Send + Sync {
    /// Returns the units left to sell of each item in `readings` (the catalog's stock counts), after subtracting sales.
    /// The map is keyed by item id, and omits items with unlimited stock.
    async fn left(&self, readings: Vec<StockReading>) -> Result<HashMap<String, u64>, Refusal>;

    /// Returns every item that has been sold or had its stock set manually, as (item id, last stock count stored for
    /// it).
    async fn counted(&self) -> Result<Vec<(String, Option<StockBaseline>)>, Refusal>;

    async fn apply_figures(&self, readings: Vec<StockReading>) -> Result<(), Refusal>;

    async fn unreadable_since(&self) -> Result<Option<Timestamp>, Refusal>;

    async fn code_uses(&self, code: String) -> Result<u64, Refusal>;
}

pub(crate) struct CatalogBackend {
    pub cache: Arc<CatalogCache>,
    pub rules: ArcSwap<PricingRules>,
    stock: Box<dyn StockCount>,
    /// The last catalog version whose stock counts were applied to the database.
    applied: Mutex<Weak<Catalog>>,
}

impl CatalogBackend {
    pub fn new(cache: Arc<CatalogCache>, rules: PricingRules, stock: Box<dyn StockCount>) -> Self {
        Self { cache, rules: ArcSwap::from_pointee(rules), stock, applied: Mutex::default() }
    }

    /// Applies a newly loaded catalog's stock counts to the database; a background job calls this. Items that were
    /// never sold or manually counted are skipped, so a large catalog adds no database load.
    pub async fn apply_new_figures(&self) -> Result<(), Refusal> {
        let catalog = self.cache.catalog();
        if self.applied.lock().as_ptr() == Arc::as_ptr(&catalog) {
            return Ok(());
        }
        let news = |(item, stored): (String, Option<StockBaseline>)| {
            catalog.reading(&item).filter(|reading| stored.is_some() && reading.is_news(stored.as_ref()))
        };
        let news: Vec<_> = self.stock.counted().await?.into_iter().filter_map(news).collect();
        // Write in batches, so that purchases do not wait for one long transaction.
        for step in news.chunks(256) {
            self.stock.apply_figures(step.to_vec()).await?;
        }
        *self.applied.lock() = Arc::downgrade(&catalog);
        Ok(())
    }

    /// Returns the units left to sell of these variants, keyed by variant id, or by product id if the variants share
    /// stock. Items with unlimited stock are omitted.
    async fn left<'a>(
        &self,
        catalog: &Catalog,
        ids: impl Iterator<Item = &'a String>,
    ) -> Result<HashMap<String, u64>, Refusal> {
        let readings: Vec<_> = ids
            .filter_map(|id| catalog.listings.get(id))
            .map(|listing| catalog.reading_of(listing))
            .collect();
        if readings.is_empty() { Ok(HashMap::new()) } else { self.stock.left(readings).await }
    }

    async fn with_stock(&self, catalog: &Catalog, found: Vec<Found>) -> Result<Vec<Product>, Refusal> {
        let ids: Vec<_> =
            found.iter().flat_map(|found| &found.product.variants).map(|variant| &variant.id).collect();
        let left = self.left(catalog, ids.into_iter()).await?;
        let left = |id: &str| left.get(catalog.listings.get(id)?.stock_id()).copied();
        Ok(found.into_iter().map(|found| found.with_stock(left)).collect())
    }
}

#[async_trait]
impl Backend for CatalogBackend {
    async fn search(&self, query: Query, now: Timestamp) -> Result<(Vec<Product>, usize), Refusal> {
        let catalog = self.cache.catalog();
        let searched = catalog.clone();
        // Searching a large catalog takes milliseconds, so use a blocking thread to avoid delaying purchases.
        let page = tokio::task::spawn_blocking(move || searched.listings.search(&query, now));
        let (page, matches) = page.await.map_err(|_| Refusal::crashed())?;
        Ok((self.with_stock(&catalog, page).await?, matches))
    }

    async fn look_up(&self, ids: &[String], now: Timestamp) -> Result<Vec<Product>, Refusal> {
        let catalog = self.cache.catalog();
        self.with_stock(&catalog, catalog.listings.look_up(ids, now)).await
    }

    async fn variants(&self, now: Timestamp) -> Result<Box<dyn Iterator<Item = Variant> + Send>, Refusal> {
        let catalog = self.cache.catalog();
        let counted = self.stock.counted().await?;
        let readings = counted.iter().filter_map(|(item, _)| catalog.reading(item)).collect();
        let left = self.stock.left(readings).await?;
        Ok(Box::new((0..catalog.listings.all().len()).filter_map(move |at| {
            let listing = catalog.listings.all().get(at).filter(|listing| listing.is_offered_at(now))?;
            let mut variant = listing.at(now);
            variant.set_left(left.get(listing.stock_id()).copied().or(variant.left));
            Some(variant)
        })))
    }

    async fn price(&self, cart: &Cart, _: Asker, now: Timestamp) -> Result<PricedCart, Refusal> {
        if self.cache.is_stale()
            && self
                .stock
                .unreadable_since()
                .await?
                .is_some_and(|since| now.duration_since(since) > LONGEST_STALE)
        {
            return Err(Code::BackendUnavailable
                .because("The shop cannot confirm its prices and stock at the moment."));
        }
        let catalog = self.cache.catalog();
        let rules = self.rules.load_full();
        let ids: Vec<_> = cart.lines.iter().map(|line| &line.item.id.0).collect();
        let mut counts =
            Counts { left: self.left(&catalog, ids.into_iter()).await?, used_up: HashSet::new() };
        for found in cart.codes.iter().filter_map(|code| rules.discounts.find(&code.0)) {
            for (counter, most) in found.limits(cart) {
                if self.stock.code_uses(counter.clone()).await? >= most {
                    counts.used_up.insert(counter);
                }
            }
        }
        pricing::price(cart, &catalog.listings, &counts, &rules, now)
    }

    async fn limits(&self, cart: &Cart, priced: &PricedCart) -> Result<Limits, Refusal> {
        let catalog = self.cache.catalog();
        let reading = |item: &str| catalog.reading(item).unwrap_or_else(|| Catalog::none_of(item));
        let rules = self.rules.load();
        let applied = priced.codes().filter_map(|code| rules.discounts.find(code));
        Ok(Limits {
            stock: priced.units().into_keys().map(reading).collect(),
            code_uses: applied.flat_map(|discount| discount.limits(cart)).collect(),
        })
    }

    fn stock_reading(&self, id: &str) -> Result<StockReading, Refusal> {
        let catalog = self.cache.catalog();
        let own = catalog.listings.get(id).map(|listing| catalog.reading_of(listing));
        match own.or_else(|| catalog.reading(id)) {
            None => Err(Code::NotFound.because(format!("The catalog has no variant {}.", quoted(id)))),
            Some(reading) if reading.is_closed => Err(Code::OutOfStock.because(format!(
                "The catalog says that {} is out of stock, so change its availability there.",
                quoted(id)
            ))),
            Some(reading) => Ok(reading),
        }
    }

    fn health(&self) -> CatalogHealth {
        let catalog = self.cache.catalog();
        let Catalog { listings, findings, .. } = &*catalog;
        CatalogHealth {
            is_stale: self.cache.is_stale(),
            written_at: self.cache.written_at(),
            is_last_row_held_back: findings.held_back.is_some(),
            ..CatalogHealth::of(listings, findings.bad_rows, &findings.faults)
        }
    }
}
