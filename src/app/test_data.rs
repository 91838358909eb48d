//! Keeping test sales and live sales in separate stores, so that they share neither stock nor reports.

use std::path::PathBuf;

use anyhow::{Context as _, ensure};
use jiff::Timestamp;

use super::assembly::{App, location};
use crate::config::Config;

impl App {
    pub(super) async fn check_not_mixing_test_and_live(&self) -> anyhow::Result<()> {
        let is_live = self.services.site.rail.is_live();
        let Some(last_was_live) = self.store.read(|db| db.is_last_sale_live()).await? else { return Ok(()) };
        ensure!(
            is_live || !last_was_live,
            "this store has real sales, and test payments would take its stock; set the live STRIPE_SECRET_KEY, or test in another data_dir and database"
        );
        let remedy = match self.location.database_url {
            Some(_) => "set a new data_dir, and an empty database as DATABASE_URL",
            None => "run `counterfoil archive` to put it aside",
        };
        // A store from release 0.2 can hold both test and live sales.
        ensure!(
            !is_live || last_was_live || self.store.read(|db| db.has_live_sales()).await?,
            "STRIPE_SECRET_KEY is a live key, and this store has test orders, which would count as real ones; {remedy}"
        );
        Ok(())
    }
}

/// Moves aside the data folder of a seller that has made only test sales, and creates new keys. Returns the folder's
/// new path.
pub(crate) fn archive(config: &Config, now: Timestamp) -> anyhow::Result<PathBuf> {
    ensure!(
        config.environment.database_url.is_none(),
        "this puts SQLite aside; for PostgreSQL, set a new data_dir, and an empty database as DATABASE_URL"
    );
    let location = location(config);
    let aside = PathBuf::from(format!(
        "{}-test-{}",
        location.data.components().as_path().display(),
        now.strftime("%Y%m%d-%H%M%S")
    ));
    location.move_test_store(&aside).context("nothing was archived")?;
    config.identity()?;
    Ok(aside)
}
