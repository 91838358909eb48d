//! The catalog as a [`Merchant`]: the file says what was offered, and the store what has been taken.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use jiff::civil::Date;

use super::{CatalogCache, PricingRules, pricing};
use crate::merchant::{CatalogHealth, Merchant, Query};
use crate::model::{Availability, Cart, PricedCart, Product, Refusal, StockLimit};

#[async_trait]
pub(crate) trait StockCount: Send + Sync {
    /// The units that are sold or reserved, for those items that have any.
    async fn taken(&self, items: Vec<String>) -> Result<HashMap<String, u64>, Refusal>;
}

pub(crate) struct CatalogMerchant {
    pub cache: Arc<CatalogCache>,
    pub rules: PricingRules,
    pub stock: Box<dyn StockCount>,
}

impl CatalogMerchant {
    /// By id, for those that have a limit.
    async fn left(&self, products: &[&Product]) -> Result<HashMap<String, u64>, Refusal> {
        let offered = || products.iter().filter_map(|product| Some((product.id.clone(), product.offered()?)));
        let limited: Vec<_> = offered().map(|(id, _)| id).collect();
        let taken = if limited.is_empty() { HashMap::new() } else { self.stock.taken(limited).await? };
        let left = |(id, offered): (String, u64)| {
            let left = offered.saturating_sub(taken.get(&id).copied().unwrap_or(0));
            (id, left)
        };
        Ok(offered().map(left).collect())
    }

    async fn as_of_now(&self, products: Vec<&Product>) -> Result<Vec<Product>, Refusal> {
        let left = self.left(&products).await?;
        let current = |product: &Product| match left.get(&product.id) {
            Some(0) => Product { availability: Availability::OutOfStock, ..product.clone() },
            _ => product.clone(),
        };
        Ok(products.into_iter().map(current).collect())
    }
}

#[async_trait]
impl Merchant for CatalogMerchant {
    async fn search(&self, query: Query) -> Result<(Vec<Product>, usize), Refusal> {
        let catalog = self.cache.catalog();
        // A large catalog takes milliseconds, which no purchase should wait for.
        let page = tokio::task::spawn_blocking(move || {
            let mut found = catalog.search(&query.words);
            found.retain(|product| query.prices.contains(&product.price.minor()));
            (
                found
                    .iter()
                    .skip(query.offset)
                    .take(query.limit)
                    .map(|product| (*product).clone())
                    .collect::<Vec<_>>(),
                found.len(),
            )
        });
        let (page, matches) = page.await.map_err(|_| Refusal::crashed())?;
        Ok((self.as_of_now(page.iter().collect()).await?, matches))
    }

    async fn look_up(&self, ids: &[String]) -> Result<Vec<Product>, Refusal> {
        let catalog = self.cache.catalog();
        self.as_of_now(ids.iter().filter_map(|id| catalog.get(id)).collect()).await
    }

    async fn price(&self, cart: &Cart, today: Date) -> Result<PricedCart, Refusal> {
        let catalog = self.cache.catalog();
        let products: Vec<_> = cart.lines.iter().filter_map(|line| catalog.get(&line.item.id.0)).collect();
        pricing::price(cart, &catalog, &self.left(&products).await?, &self.rules, today)
    }

    /// The stock is counted in our own store, so there is nobody to tell.
    async fn hold(&self, priced: &PricedCart) -> Result<Vec<StockLimit>, Refusal> {
        let catalog = self.cache.catalog();
        let limit = |item: &str| {
            Some(StockLimit {
                offered: catalog.get(item).map_or(Some(0), Product::offered)?,
                item: item.into(),
            })
        };
        Ok(priced.units().into_keys().filter_map(limit).collect())
    }

    fn health(&self) -> CatalogHealth {
        let catalog = self.cache.catalog();
        CatalogHealth {
            products: catalog.products.len(),
            is_stale: self.cache.is_stale(),
            is_last_row_held_back: catalog.held_back.is_some(),
        }
    }
}
