//! Connects Medusa to what all shop systems share.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use arc_swap::ArcSwap;
use async_trait::async_trait;
use counterfoil_verify::money::Currency;
use jiff::{SignedDuration, Timestamp};

use super::api::{Api, Error};
use super::copy::Snapshot;
use super::orders::MedusaOrders;
use super::shop::MedusaShop;
use crate::backend::remote::{LocalCopy, PriceCache, Remote, RemoteSettings, ShopSystem};
use crate::backend::{Asker, BackendOrders, RemoteBackend};
use crate::model::{Cart, Country, PricedCart, Refusal};

struct Medusa {
    shop: Arc<MedusaShop>,
    orders: MedusaOrders,
}

pub(crate) fn connect(settings: &RemoteSettings) -> anyhow::Result<Arc<dyn RemoteBackend>> {
    let RemoteSettings { backend, environment, currency, seller, .. } = settings;
    let timeout = backend.timeout_seconds.get();
    let shop = Arc::new(MedusaShop {
        api: Api::new(&backend.url, environment, Duration::from_secs(timeout.into()))?,
        region_id: backend.region_id.clone().unwrap_or_default(),
        prices: PriceCache::new(backend.pricings_per_minute),
        copy: ArcSwap::default(),
        currency: *currency,
    });
    let timeout = SignedDuration::from_secs(timeout.into());
    let orders = MedusaOrders { shop: shop.clone(), seller: seller.to_string(), timeout };
    Ok(Remote::serving(Medusa { shop, orders }, settings))
}

#[async_trait]
impl ShopSystem for Medusa {
    const NAME: &'static str = "Medusa";
    const HOW_TO_PUBLISH: &'static str =
        "publish products, with prices in this region, in the publishable key's sales channel";
    type Snapshot = Snapshot;
    /// The countries of the region.
    type Facts = Vec<Country>;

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

    fn is_outage(error: &anyhow::Error) -> bool {
        matches!(error.downcast_ref(), Some(Error::Unavailable(_)))
    }

    fn recognizes(&self, saved: &Snapshot) -> bool {
        saved.region_id == self.shop.region_id
    }

    fn copy_of(snapshot: &Snapshot, currency: Currency) -> LocalCopy<Self::Facts> {
        snapshot.copy(currency)
    }

    fn copy(&self) -> &ArcSwap<LocalCopy<Self::Facts>> {
        &self.shop.copy
    }

    async fn price(&self, cart: &Cart, asker: Asker, now: Timestamp) -> Result<PricedCart, Refusal> {
        Ok(self.shop.price(cart, asker, now).await?.0)
    }

    fn orders(&self) -> Option<&dyn BackendOrders> {
        Some(&self.orders)
    }

    fn outage(&self) -> Option<String> {
        self.shop.api.outage()
    }
}
