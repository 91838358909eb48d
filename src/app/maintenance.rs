//! Backing the store up, putting it back, and moving it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::ensure;
use jiff::Timestamp;

use super::assembly::{App, location};
use crate::config::{Config, Secret};
use crate::identity::Recipient;
use crate::ledger::checkpoint::Checkpoint;
use crate::model::Call;
use crate::rail::Simulation;
use crate::store::{self, Location, MarkRestored};

/// Gives the number of entries.
pub(crate) fn back_up(config: &Config, file: &Path, recipients: &[Recipient]) -> anyhow::Result<u64> {
    ensure!(
        config.environment.database_url.is_none(),
        "this copies SQLite; for PostgreSQL, use pg_dump and copy the keys"
    );
    store::back_up(&location(config), file, recipients)
}

/// Gives where the database that it replaced is now.
pub(crate) fn restore(
    config: &Config,
    backup: &Path,
    identity: Option<&Path>,
    at: Timestamp,
) -> anyhow::Result<Option<PathBuf>> {
    ensure!(
        config.environment.database_url.is_none(),
        "for PostgreSQL, use pg_restore and then `counterfoil restore --mark`"
    );
    store::restore(&location(config), backup, identity, at)
}

/// Gives the number of entries before the one that records the restore, and the log's key if it has a new origin.
pub(crate) async fn mark_restored(config: &Config, at: Timestamp) -> anyhow::Result<(u64, Option<String>)> {
    let app = App::open(config, Location::connect_to_mark, Arc::new(Simulation), None, None).await?;
    let (kept, is_witnessed) = (app.mark_restored(at).await?, app.services.witnessing.has_witnesses());
    app.refresh_keys(app.services.clock.now()).await?;
    Ok((kept, is_witnessed.then(|| app.services.keyring.shared().checkpoints.verifier_key())))
}

impl App {
    pub async fn mark_restored(&self, at: Timestamp) -> anyhow::Result<u64> {
        let (identity, call) =
            (self.services.keyring.shared(), Call::internal(&self.services.clock, "restore", "cli"));
        let origins = [identity.history.epoch, Some(at.as_second())].map(|epoch| identity.origin_in(epoch));
        let kept = self
            .store
            .run(MarkRestored {
                call,
                at,
                origins: self.services.witnessing.has_witnesses().then_some(origins),
            })
            .await?;
        Ok(self.high_water.remove().map(|()| kept)?)
    }
}

pub(crate) async fn move_to_postgres(config: &Config, url: Secret) -> anyhow::Result<Checkpoint> {
    let source = Location { database_url: None, ..location(config) };
    tokio::task::spawn_blocking(move || store::move_to_postgres(&source, &url)).await?
}
