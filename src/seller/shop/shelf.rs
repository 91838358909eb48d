//! The catalog that is being served, and its reloading.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use crate::catalog::{Catalog, Tariff};
use crate::config::Config;
use crate::seller::Seller;

pub(crate) struct Shelf {
    pub(super) tariff: Tariff,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    catalog: Arc<Catalog>,
    /// The file as it was last read, and as it was last seen.
    read: Stamp,
    seen: Stamp,
    fault: Option<String>,
}

type Stamp = Option<(SystemTime, u64)>;

fn stamp(config: &Config) -> Stamp {
    let file = config.path(config.catalog.products.as_ref()?).metadata().ok()?;
    Some((file.modified().ok()?, file.len()))
}

impl Shelf {
    /// With no products yet, since most commands need none.
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        Ok(Self { tariff: Tariff::new(config)?, state: Mutex::default() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.state().catalog.clone()
    }

    /// Whether the file on disk was refused, so that an older catalog is serving.
    pub fn is_stale(&self) -> bool {
        self.state().fault.is_some()
    }

    pub fn load(&self, config: &Config) -> anyhow::Result<()> {
        let Some(file) = &config.catalog.products else { return Ok(()) };
        let (before, loaded) =
            (stamp(config), self.catalog().reload(&config.path(file), config.merchant.currency));
        let mut state = self.state();
        (state.read, state.fault) = (before, loaded.as_ref().err().map(ToString::to_string));
        loaded.map(|catalog| state.catalog = Arc::new(catalog))
    }
}

impl Seller {
    /// A changed file is read once it has stood still for one turn, so that half a save is never served.
    pub(in crate::seller) async fn reload_catalog(self: &Arc<Self>) -> anyhow::Result<()> {
        let now = stamp(&self.config);
        let is_due = {
            let mut state = self.shelf.state();
            std::mem::replace(&mut state.seen, now) == now && state.read != now
        };
        if is_due {
            let seller = self.clone();
            tokio::task::spawn_blocking(move || seller.shelf.load(&seller.config)).await??;
            tracing::info!(products = self.shelf.catalog().products.len(), "the catalog was reloaded");
            if let Some(row) = &self.shelf.catalog().held_back {
                tracing::warn!(
                    row,
                    "the catalog's last row may be cut short, and is off sale; end it with a line break, or restart"
                );
            }
        }
        Ok(())
    }
}
