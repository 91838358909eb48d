//! Connects WooCommerce to what all shop systems share.

use std::sync::Arc;

use anyhow::ensure;
use arc_swap::ArcSwap;
use async_trait::async_trait;
use counterfoil_verify::money::Currency;
use jiff::{SignedDuration, Timestamp};
use serde::de::IgnoredAny;
use serde_json::json;

use super::api::{Api, Error};
use super::products::{Facts, Snapshot};
use super::settings::Settings;
use super::shop::WooCommerce;
use crate::backend::remote::{LocalCopy, PriceCache, Remote, RemoteSettings, ShopSystem};
use crate::backend::{Asker, BackendOrders, HandOver, RemoteBackend};
use crate::model::{Cart, PricedCart, Refusal};

pub(crate) fn connect(settings: &RemoteSettings) -> anyhow::Result<Arc<dyn RemoteBackend>> {
    let RemoteSettings { backend, environment, currency, seller, .. } = settings;
    let timeout = SignedDuration::from_secs(backend.timeout_seconds.get().into());
    let shop = WooCommerce {
        api: Api::new(&backend.url, environment, timeout.unsigned_abs())?,
        currency: *currency,
        prices: PriceCache::new(backend.pricings_per_minute),
        copy: ArcSwap::default(),
        seller: backend.plugin.then(|| seller.to_string()),
        timeout,
    };
    Ok(Remote::serving(shop, settings))
}

#[async_trait]
impl ShopSystem for WooCommerce {
    const NAME: &'static str = "WooCommerce";
    const HOW_TO_PUBLISH: &'static str =
        "publish simple or variable products that have prices and are not hidden";
    type Snapshot = Snapshot;
    type Facts = Facts;

    async fn snapshot(&self) -> anyhow::Result<Snapshot> {
        let settings = Settings::read(&self.api).await?;
        let (theirs, ours) = (settings.currency()?, self.currency);
        ensure!(
            theirs == ours,
            "WooCommerce sells in {theirs}, and merchant.currency is {ours}; make them the same"
        );
        ensure!(
            self.seller.is_some() || settings.checkout_page > 0,
            "WooCommerce has no checkout page; choose one under Settings, Advanced"
        );
        Ok(Snapshot::read(&self.api, settings).await?)
    }

    fn is_outage(error: &anyhow::Error) -> bool {
        matches!(error.downcast_ref(), Some(Error::Unavailable(_) | Error::Blocked(_)))
    }

    fn recognizes(&self, saved: &Snapshot) -> bool {
        saved.url == self.api.url.as_str() && saved.settings.currency == self.currency.code()
    }

    fn copy_of(snapshot: &Snapshot, currency: Currency) -> LocalCopy<Facts> {
        snapshot.copy(currency)
    }

    fn copy(&self) -> &ArcSwap<LocalCopy<Facts>> {
        &self.copy
    }

    async fn price(&self, cart: &Cart, asker: Asker, now: Timestamp) -> Result<PricedCart, Refusal> {
        Ok(self.price_cart(cart, None, asker, now).await?.0)
    }

    fn orders(&self) -> Option<&dyn BackendOrders> {
        self.seller.is_some().then_some(self)
    }

    fn hand_over(&self) -> Option<&dyn HandOver> {
        self.seller.is_none().then_some(self)
    }

    async fn check_can_sell(&self) -> anyhow::Result<()> {
        self.api.new_cart().await?;
        if self.seller.is_some() {
            self.call_plugin::<IgnoredAny>("check", json!({})).await?;
        }
        Ok(())
    }

    fn outage(&self) -> Option<String> {
        self.api.outage()
    }
}
