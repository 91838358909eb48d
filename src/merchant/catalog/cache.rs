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
    /// A read left freed memory behind, which the next turn gives back.
    has_garbage: bool,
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
        let before = self.stamp();
        // The allocator keeps a thread's freed pages until the thread ends, so each read has its own.
        let read = || self.catalog().reload(file, self.currency).map(|catalog| self.serve(catalog));
        let loaded = on_own_thread(read)?;
        let mut watch = self.watch.lock();
        (watch.read, watch.was_refused, watch.has_garbage) = (before, loaded.is_err(), true);
        loaded
    }

    /// A changed file is read once it has stood still for one turn, so that half a save is never served.
    pub async fn reload(self: &Arc<Self>) -> anyhow::Result<()> {
        let now = self.stamp();
        let (is_due, has_garbage) = {
            let mut watch = self.watch.lock();
            let is_due = std::mem::replace(&mut watch.seen, now) == now && watch.read != now;
            (is_due, std::mem::take(&mut watch.has_garbage))
        };
        if has_garbage {
            // mimalloc purges what has lain free for a while when a thread that allocated ends.
            on_own_thread(|| std::hint::black_box(Box::new(0u8)))?;
        }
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

fn on_own_thread<T: Send>(work: impl FnOnce() -> T + Send) -> anyhow::Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, work)?;
        thread.join().map_err(|_| anyhow::anyhow!("reading the catalog failed; report this as a fault"))
    })
}
