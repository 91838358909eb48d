//! Implements [`Backend`] for Medusa. Order handling is in the `orders` module.

use std::io::Write as _;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context as _, ensure};
use async_trait::async_trait;
use counterfoil_verify::money::Currency;
use jiff::{SignedDuration, Timestamp};
use parking_lot::RwLock;

use super::api::{Api, Error};
use super::copy::{LocalCopy, Snapshot};
use super::orders::MedusaOrders;
use super::pricing::Pricer;
use super::shop::MedusaShop;
use crate::backend::listings::Found;
use crate::backend::{Asker, Backend, BackendOrders, CatalogHealth, Query, RemoteBackend};
use crate::config::{BackendSettings, Environment};
use crate::model::diagnosis::{Check, Finding};
use crate::model::{Cart, Code, Limits, PricedCart, Product, Refusal, StockReading, Variant};
use crate::util::base_url::BaseUrl;

pub(crate) struct MedusaSettings<'a> {
    pub backend: &'a BackendSettings,
    pub environment: &'a Environment,
    pub currency: Currency,
    /// This server's base URL, which is stored in Medusa orders' metadata to identify the orders that it created.
    pub seller: &'a BaseUrl,
    pub data: PathBuf,
}

pub(crate) struct Medusa {
    shop: Arc<MedusaShop>,
    orders: MedusaOrders,
    kept_at: PathBuf,
    is_stale: AtomicBool,
}

impl Medusa {
    pub fn new(
        MedusaSettings { backend, environment, currency, seller, data }: MedusaSettings,
    ) -> anyhow::Result<Self> {
        let timeout = backend.timeout_seconds.get();
        let shop = Arc::new(MedusaShop {
            api: Api::new(&backend.url, environment, Duration::from_secs(timeout.into()))?,
            region_id: backend.region_id.clone(),
            pricer: Pricer::new(backend.pricings_per_minute),
            copy: RwLock::default(),
            currency,
        });
        let orders = MedusaOrders {
            shop: shop.clone(),
            seller: seller.to_string(),
            timeout: SignedDuration::from_secs(timeout.into()),
        };
        Ok(Self { shop, orders, kept_at: data.join("medusa-products.json"), is_stale: false.into() })
    }

    async fn snapshot(&self) -> anyhow::Result<Snapshot> {
        let MedusaShop { api, region_id, currency, .. } = &*self.shop;
        let regions = api.regions().await?;
        let known = regions
            .iter()
            .map(|region| format!("{} ({})", region.id, region.name))
            .collect::<Vec<_>>()
            .join(", ");
        let region = regions.into_iter().find(|region| region.id == *region_id);
        let region = region.with_context(|| {
            format!("Medusa has no region {region_id}; set backend.region_id to one of: {known}")
        })?;
        let theirs = region.currency_code.to_uppercase();
        ensure!(
            theirs == currency.code(),
            "Medusa's region sells in {theirs}, and merchant.currency is {currency}; make them the same"
        );
        ensure!(
            region.automatic_taxes,
            "Medusa's region {} has automatic taxes off, so its orders would have no tax; turn them on in the region's settings",
            region.name
        );
        Ok(Snapshot::read(api, region).await?)
    }

    async fn read_products(&self) -> anyhow::Result<()> {
        let snapshot = self.snapshot().await?;
        let currency = self.shop.currency;
        let path = self.kept_at.clone();
        let index_and_keep = move || {
            crate::util::durable::replace(&path, |file| file.write_all(&serde_json::to_vec(&snapshot)?))?;
            anyhow::Ok(LocalCopy::of(&snapshot, currency))
        };
        let copy = tokio::task::spawn_blocking(index_and_keep).await??;
        *self.shop.copy.write() = copy.into();
        Ok(())
    }
}

fn with_stock(copy: &LocalCopy, found: Vec<Found>) -> Vec<Product> {
    found.into_iter().map(|found| found.with_stock(|id| copy.left(id))).collect()
}

#[async_trait]
impl Backend for Medusa {
    async fn search(&self, query: Query, now: Timestamp) -> Result<(Vec<Product>, usize), Refusal> {
        let copy = self.shop.copy();
        let search = move || {
            let (page, matches) = copy.listings.search(&query, now);
            (with_stock(&copy, page), matches)
        };
        tokio::task::spawn_blocking(search).await.map_err(|_| Refusal::crashed())
    }

    async fn look_up(&self, ids: &[String], now: Timestamp) -> Result<Vec<Product>, Refusal> {
        let copy = self.shop.copy();
        Ok(with_stock(&copy, copy.listings.look_up(ids, now)))
    }

    async fn variants(&self, now: Timestamp) -> Result<Box<dyn Iterator<Item = Variant> + Send>, Refusal> {
        let copy = self.shop.copy();
        Ok(Box::new((0..copy.listings.all().len()).filter_map(move |at| {
            let mut variant = copy.listings.all().get(at)?.at(now);
            variant.set_left(copy.left(&variant.id));
            Some(variant)
        })))
    }

    async fn price(&self, cart: &Cart, asker: Asker, now: Timestamp) -> Result<PricedCart, Refusal> {
        Ok(self.shop.price(cart, asker, now).await?.0)
    }

    /// Returns no limits, because Medusa enforces its own.
    async fn limits(&self, _: &Cart, _: &PricedCart) -> Result<Limits, Refusal> {
        Ok(Limits::default())
    }

    fn orders(&self) -> Option<&dyn BackendOrders> {
        Some(&self.orders)
    }

    fn stock_reading(&self, _: &str) -> Result<StockReading, Refusal> {
        Err(Code::ActionRefused.because("The stock is counted in Medusa.").remedied("Change it there."))
    }

    fn health(&self) -> CatalogHealth {
        let copy = self.shop.copy();
        CatalogHealth {
            is_stale: self.is_stale.load(Relaxed),
            outage: self.shop.api.outage(),
            ..CatalogHealth::of(&copy.listings, copy.faults.len(), &copy.faults)
        }
    }
}

#[async_trait]
impl RemoteBackend for Medusa {
    async fn load(&self) -> anyhow::Result<()> {
        let Err(error) = self.refresh().await else { return Ok(()) };
        if !matches!(error.downcast_ref(), Some(Error::Unavailable(_))) {
            return Err(error);
        }
        tracing::error!(%error, "starting with the last copy of the products");
        let kept = crate::util::files::read_json::<Snapshot>(&self.kept_at)
            .ok()
            .filter(|kept| kept.region_id == self.shop.region_id);
        *self.shop.copy.write() = LocalCopy::of(&kept.unwrap_or_default(), self.shop.currency).into();
        Ok(())
    }

    async fn refresh(&self) -> anyhow::Result<()> {
        let outcome = self.read_products().await;
        self.is_stale.store(outcome.is_err(), Relaxed);
        outcome
    }

    async fn examine(&self, orders_out_of_step: u64) -> Finding {
        let count = self
            .snapshot()
            .await
            .map(|snapshot| LocalCopy::of(&snapshot, self.shop.currency).listings.products());
        match count {
            Err(error) => Check::Backend
                .fault(error, "check that Medusa is running, and correct [backend] and its two keys"),
            Ok(0) => Check::Backend.fault(
                "Medusa has no product to sell in this region",
                "publish products, with prices, in the publishable key's sales channel",
            ),
            Ok(_) if orders_out_of_step > 0 => Check::Backend.fault(
                format!("{orders_out_of_step} order(s) are out of step with Medusa"),
                "run `counterfoil reconcile`",
            ),
            Ok(count) => Check::Backend
                .ok(format!("Medusa takes both keys, and has {count} product(s) in this region")),
        }
    }
}
