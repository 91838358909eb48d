//! Records the newest ledger entry seen in a file outside the database, so that startup can detect a rollback.

use std::io::Write as _;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context as _, ensure};

use super::head::HighWater;
use super::{Location, Store};
use crate::util::{durable, files};

/// The file in the data folder that records the newest ledger entry seen.
pub(crate) struct HighWaterFile {
    path: PathBuf,
    saved: AtomicU64,
}

impl HighWaterFile {
    pub fn new(location: &Location) -> Self {
        Self { path: location.high_water_file(), saved: u64::MAX.into() }
    }

    /// Detects a rollback: fails if the database lacks the newest ledger entry seen, which this file records. A
    /// database that has since been marked as restored from a backup passes.
    pub async fn check(&self, store: &Store) -> anyhow::Result<()> {
        store.refresh_restore_mark().await?;
        if self.path.exists() {
            let seen: HighWater = files::read_json(&self.path)?;
            let holds = store.read(move |db| db.holds(&seen)).await?;
            ensure!(
                holds || store.restored_at() > Some(seen.at),
                "the database lacks ledger entry {}, which {} records, so it may have forgotten purchases; put the newest database back, or run `counterfoil restore --mark` in this folder",
                seen.seq,
                self.path.display()
            );
        }
        Ok(())
    }

    pub async fn save(&self, store: &Store) -> anyhow::Result<()> {
        let seen = store.high_water();
        let path = self.path.clone();
        if seen.seq == self.saved.load(Relaxed) {
            return Ok(());
        }
        let write = move || durable::replace(&path, |file| file.write_all(&serde_json::to_vec(&seen)?));
        tokio::task::spawn_blocking(write).await?.with_context(|| self.path.display().to_string())?;
        self.saved.store(seen.seq, Relaxed);
        Ok(())
    }

    pub fn remove(&self) -> std::io::Result<()> {
        if self.path.exists() { std::fs::remove_file(&self.path) } else { Ok(()) }
    }
}
