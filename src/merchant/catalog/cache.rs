//! The catalog that is being served, and its reloading.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use arc_swap::ArcSwap;
use parking_lot::Mutex;

use super::Catalog;
use crate::money::Currency;

pub(crate) struct CatalogCache {
    file: Option<PathBuf>,
    currency: Currency,
    serving: ArcSwap<Catalog>,
    watch: Mutex<Watch>,
}

#[derive(Default)]
struct Watch {
    /// The file as it was last read, and as it was last seen.
    read: Stamp,
    seen: Stamp,
    was_refused: bool,
}

type Stamp = Option<(SystemTime, u64)>;

impl CatalogCache {
    /// With no products yet, since most commands need none.
    pub fn new(file: Option<PathBuf>, currency: Currency) -> Self {
        Self { file, currency, serving: ArcSwap::default(), watch: Mutex::default() }
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.serving.load_full()
    }

    pub fn serve(&self, catalog: Catalog) {
        self.serving.store(catalog.into());
    }

    pub fn is_stale(&self) -> bool {
        self.watch.lock().was_refused
    }

    fn stamp(&self) -> Stamp {
        let file = self.file.as_ref()?.metadata().ok()?;
        Some((file.modified().ok()?, file.len()))
    }

    pub fn load(&self) -> anyhow::Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let (before, loaded) =
            (self.stamp(), self.catalog().reload(file, self.currency).map(|catalog| self.serve(catalog)));
        let mut watch = self.watch.lock();
        (watch.read, watch.was_refused) = (before, loaded.is_err());
        loaded
    }

    /// A changed file is read once it has stood still for one turn, so that half a save is never served.
    pub async fn reload(self: &Arc<Self>) -> anyhow::Result<()> {
        let now = self.stamp();
        let is_due = {
            let mut watch = self.watch.lock();
            std::mem::replace(&mut watch.seen, now) == now && watch.read != now
        };
        if is_due {
            let cache = self.clone();
            tokio::task::spawn_blocking(move || cache.load()).await??;
            let catalog = self.catalog();
            tracing::info!(products = catalog.products.len(), "the catalog was reloaded");
            if let Some(row) = &catalog.held_back {
                tracing::warn!(
                    row,
                    "the catalog's last row may be cut short, and is off sale; end it with a line break, or restart"
                );
            }
        }
        Ok(())
    }
}
