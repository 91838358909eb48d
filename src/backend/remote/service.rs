//! Implements [`Backend`] for any shop system, by serving a local copy of its products.

use std::io::Write as _;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arc_swap::ArcSwap;
use async_trait::async_trait;
use counterfoil_verify::money::Currency;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::copy::LocalCopy;
use crate::backend::{Asker, Backend, BackendOrders, CatalogHealth, HandOver, RemoteBackend};
use crate::config::{BackendSettings, Environment};
use crate::model::diagnosis::{Check, Finding};
use crate::model::{Cart, Code, Limits, PricedCart, Product, Refusal, StockReading, Variant};
use crate::products::{Found, Query};
use crate::util::base_url::BaseUrl;
use crate::util::{durable, files};

pub(crate) struct RemoteSettings<'a> {
    pub backend: &'a BackendSettings,
    pub environment: &'a Environment,
    pub currency: Currency,
    /// This server's URL, which marks the orders that it creates.
    pub seller: &'a BaseUrl,
    pub data: PathBuf,
}

/// What is particular to one kind of shop system.
#[async_trait]
pub(crate) trait ShopSystem: Send + Sync + 'static {
    const NAME: &'static str;
    /// The remedy that `doctor` gives if there is no product to sell.
    const HOW_TO_PUBLISH: &'static str;
    /// The products and settings as they were read. It is saved, so that the seller can start while the system is down.
    type Snapshot: Default + Serialize + DeserializeOwned + Send + 'static;
    type Facts: Send + Sync + 'static;

    async fn snapshot(&self) -> anyhow::Result<Self::Snapshot>;

    /// Whether an error from `snapshot` may pass by itself, unlike a wrong setting.
    fn is_outage(error: &anyhow::Error) -> bool;

    /// Whether a saved snapshot is of the shop that is configured now.
    fn recognizes(&self, saved: &Self::Snapshot) -> bool;

    fn copy_of(snapshot: &Self::Snapshot, currency: Currency) -> LocalCopy<Self::Facts>;

    fn copy(&self) -> &ArcSwap<LocalCopy<Self::Facts>>;

    async fn price(&self, cart: &Cart, asker: Asker, now: Timestamp) -> Result<PricedCart, Refusal>;

    fn orders(&self) -> Option<&dyn BackendOrders>;

    fn hand_over(&self) -> Option<&dyn HandOver> {
        None
    }

    /// Checks what a sale needs and a copy of the products does not, such as a plugin.
    async fn check_can_sell(&self) -> anyhow::Result<()> {
        Ok(())
    }

    /// Returns why the last call failed, if the system was unavailable or rejected the key.
    fn outage(&self) -> Option<String>;
}

pub(crate) struct Remote<S> {
    system: S,
    currency: Currency,
    saved_at: PathBuf,
    is_stale: AtomicBool,
}

impl<S: ShopSystem> Remote<S> {
    pub fn serving(system: S, settings: &RemoteSettings) -> Arc<dyn RemoteBackend> {
        let saved_at = settings.data.join(format!("{}-products.json", S::NAME.to_lowercase()));
        Arc::new(Self { system, currency: settings.currency, saved_at, is_stale: false.into() })
    }

    async fn read_products(&self) -> anyhow::Result<()> {
        let snapshot = self.system.snapshot().await?;
        let (currency, path) = (self.currency, self.saved_at.clone());
        let save_and_index = move || {
            durable::replace(&path, |file| file.write_all(&serde_json::to_vec(&snapshot)?))?;
            anyhow::Ok(S::copy_of(&snapshot, currency))
        };
        self.system.copy().store(tokio::task::spawn_blocking(save_and_index).await??.into());
        Ok(())
    }
}

fn with_stock<F>(copy: &LocalCopy<F>, found: Vec<Found>) -> Vec<Product> {
    found.into_iter().map(|found| found.with_stock(|id| copy.left(id))).collect()
}

#[async_trait]
impl<S: ShopSystem> Backend for Remote<S> {
    async fn search(&self, query: Query, now: Timestamp) -> Result<(Vec<Product>, usize), Refusal> {
        let copy = self.system.copy().load_full();
        let search = move || {
            let (page, matches) = copy.listings.search(&query, now);
            (with_stock(&copy, page), matches)
        };
        tokio::task::spawn_blocking(search).await.map_err(|_| Refusal::crashed())
    }

    async fn look_up(&self, ids: &[String], now: Timestamp) -> Result<Vec<Product>, Refusal> {
        let copy = self.system.copy().load_full();
        Ok(with_stock(&copy, copy.listings.look_up(ids, now)))
    }

    async fn variants(&self, now: Timestamp) -> Result<Box<dyn Iterator<Item = Variant> + Send>, Refusal> {
        let copy = self.system.copy().load_full();
        Ok(Box::new((0..copy.listings.all().len()).filter_map(move |at| {
            let mut variant = copy.listings.all().get(at)?.at(now);
            variant.set_left(copy.left(&variant.id));
            Some(variant)
        })))
    }

    async fn price(&self, cart: &Cart, asker: Asker, now: Timestamp) -> Result<PricedCart, Refusal> {
        self.system.price(cart, asker, now).await
    }

    /// Returns no limits, because the shop system enforces its own when it holds the goods. If it cannot hold them,
    /// nothing may be charged.
    async fn limits(&self, _: &Cart, _: &PricedCart) -> Result<Limits, Refusal> {
        self.system.orders().map(|_| Limits::default()).ok_or_else(Refusal::paid_at_the_shop)
    }

    fn orders(&self) -> Option<&dyn BackendOrders> {
        self.system.orders()
    }

    fn hand_over(&self) -> Option<&dyn HandOver> {
        self.system.hand_over()
    }

    fn stock_reading(&self, _: &str) -> Result<StockReading, Refusal> {
        Err(Code::ActionRefused
            .because(format!("The stock is counted in {}.", S::NAME))
            .remedied("Change it there."))
    }

    fn health(&self) -> CatalogHealth {
        let copy = self.system.copy().load();
        CatalogHealth {
            is_stale: self.is_stale.load(Relaxed),
            system: Some(S::NAME),
            outage: self.system.outage(),
            ..CatalogHealth::of(&copy.listings, copy.faults.len(), &copy.faults)
        }
    }
}

#[async_trait]
impl<S: ShopSystem> RemoteBackend for Remote<S> {
    async fn load(&self) -> anyhow::Result<()> {
        let Err(error) = self.refresh().await else { return Ok(()) };
        if !S::is_outage(&error) {
            return Err(error);
        }
        tracing::error!(%error, "starting with the last copy of the products");
        let saved = files::read_json(&self.saved_at).ok().filter(|saved| self.system.recognizes(saved));
        self.system.copy().store(S::copy_of(&saved.unwrap_or_default(), self.currency).into());
        Ok(())
    }

    async fn refresh(&self) -> anyhow::Result<()> {
        let outcome = self.read_products().await;
        self.is_stale.store(outcome.is_err(), Relaxed);
        outcome
    }

    async fn check_can_sell(&self) -> anyhow::Result<()> {
        self.system.check_can_sell().await
    }

    async fn examine(&self, orders_out_of_step: u64) -> Finding {
        let name = S::NAME;
        let count = async {
            let copy = S::copy_of(&self.system.snapshot().await?, self.currency);
            self.system.check_can_sell().await.map(|()| copy.listings.products())
        };
        match count.await {
            Err(error) => Check::Backend.fault(
                error,
                format!("check that {name} is running, and correct [backend] and its two keys"),
            ),
            Ok(0) => Check::Backend.fault(format!("{name} has no product to sell"), S::HOW_TO_PUBLISH),
            Ok(_) if orders_out_of_step > 0 => Check::Backend.fault(
                format!("{orders_out_of_step} order(s) are out of step with {name}"),
                "run `counterfoil reconcile`",
            ),
            Ok(count) => {
                Check::Backend.ok(format!("{name} takes both keys, and has {count} product(s) to sell"))
            }
        }
    }
}
