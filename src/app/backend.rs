//! Building the product catalog and the remote back end from the configuration, and loading the catalog.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};

use crate::backend::catalog::{
    CatalogBackend, CatalogCache, CatalogSettings, ColumnNames, PricingRules, ReadingRules, Source,
    StockCount,
};
use crate::backend::{RemoteBackend, RemoteSettings, medusa, woocommerce};
use crate::config::{BackendKind, Config};
use crate::model::{Alert, Refusal, StockBaseline, StockReading};
use crate::store::{ApplyFigures, Store};

/// The most bad catalog rows that are named in the log. `catalog check` lists more.
const FAULTS_IN_THE_LOG: usize = 100;

pub(crate) fn reading_rules(
    config @ Config { merchant, catalog, .. }: &Config,
) -> anyhow::Result<ReadingRules> {
    Ok(ReadingRules {
        currency: merchant.currency,
        timezone: config.timezone(),
        weight_unit: catalog.weight_unit,
        date_order: catalog.date_order,
        columns: ColumnNames::new(&catalog.columns, &catalog.ignore_columns)?,
        inventory: catalog.inventory.as_ref().map(|file| config.path(file)),
    })
}

pub(crate) fn catalog_source(config: &Config) -> anyhow::Result<Option<Source>> {
    config.catalog.products.as_ref().map(|place| Source::new(place, &config.folder)).transpose()
}

pub(super) fn catalog(config: &Config, store: Arc<Store>) -> anyhow::Result<CatalogBackend> {
    let settings = CatalogSettings {
        source: catalog_source(config)?,
        rules: reading_rules(config)?,
        refresh: SignedDuration::from_secs(config.catalog.refresh_seconds.get().into()),
        stock_lag: SignedDuration::from_secs(config.catalog.stock_lag_seconds.into()),
        data: config.path(&config.data_dir),
    };
    Ok(CatalogBackend::new(
        CatalogCache::new(settings).into(),
        PricingRules::new(config)?,
        Box::new(StoredStock(store)),
    ))
}

/// Builds the client for the shop system configured in `[backend]`, if any. Add new kinds of back end here.
pub(super) fn remote(config: &Config) -> anyhow::Result<Option<Arc<dyn RemoteBackend>>> {
    let Some(backend) = &config.backend else { return Ok(None) };
    let settings = RemoteSettings {
        backend,
        environment: &config.environment,
        currency: config.merchant.currency,
        seller: &config.public_url,
        data: config.path(&config.data_dir),
    };
    match backend.kind {
        BackendKind::Medusa => medusa::connect(&settings).map(Some),
        BackendKind::WooCommerce => woocommerce::connect(&settings).map(Some),
    }
}

/// Loads the catalog at startup, and logs any problems in it.
pub(super) async fn load(merchant: &CatalogBackend, now: Timestamp) -> anyhow::Result<()> {
    merchant.cache.load(now).await?;
    log_findings(merchant);
    Ok(())
}

/// Reloads the catalog if it has changed, and logs any problems in it. A background job calls this.
pub(super) async fn reload(merchant: &CatalogBackend, now: Timestamp) -> anyhow::Result<()> {
    if merchant.cache.reload(now).await? {
        tracing::info!(products = merchant.cache.catalog().listings.products(), "the catalog was reloaded");
        log_findings(merchant);
    }
    Ok(())
}

pub(super) fn log_findings(merchant: &CatalogBackend) {
    let catalog = merchant.cache.catalog();
    let findings = &catalog.findings;
    for fault in findings.faults.iter().take(FAULTS_IN_THE_LOG) {
        tracing::error!(fault, bad_rows = findings.bad_rows, "a row of the catalog is off sale");
    }
    if let Some(row) = &findings.held_back {
        tracing::warn!(
            row,
            "the catalog's last row may be cut short, and is off sale; end it with a line break"
        );
    }
    for warning in findings.warnings().chain(merchant.rules.load().warnings(&catalog.listings)) {
        tracing::warn!(warning, "check the catalog and its rules");
    }
    if !findings.ignored_columns.is_empty() {
        tracing::info!(
            columns = findings.ignored_columns.join(", "),
            "these columns of the catalog are ignored"
        );
    }
}

/// Gives the catalog access to the stock counts and discount code uses in the store.
struct StoredStock(Arc<Store>);

#[async_trait]
impl StockCount for StoredStock {
    async fn left(&self, readings: Vec<StockReading>) -> Result<HashMap<String, u64>, Refusal> {
        // Read a cart's few rows on this thread, and a whole page of products on another.
        let is_few = readings.len() <= 64;
        let read = move |db: &mut crate::store::Db| db.stock_left(&readings);
        let mut left = if is_few { self.0.look_up(read).await } else { self.0.read(read).await }?;
        if self.0.is_stock_in_doubt() {
            left.values_mut().for_each(|units| *units = 0);
        }
        Ok(left)
    }

    async fn counted(&self) -> Result<Vec<(String, Option<StockBaseline>)>, Refusal> {
        Ok(self.0.read(|db| db.counted_items()).await?)
    }

    async fn apply_figures(&self, readings: Vec<StockReading>) -> Result<(), Refusal> {
        Ok(self.0.run(ApplyFigures(readings)).await?)
    }

    async fn unreadable_since(&self) -> Result<Option<Timestamp>, Refusal> {
        Ok(self.0.look_up(|db| db.fault(Alert::CATALOG)).await?.map(|alert| alert.since))
    }

    async fn code_uses(&self, code: String) -> Result<u64, Refusal> {
        Ok(self.0.look_up(move |db| db.code_uses(&code)).await?)
    }
}
