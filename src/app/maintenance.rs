//! Backing up the store, restoring it, and moving it to PostgreSQL.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::ensure;
use counterfoil_verify::ledger::checkpoint::Checkpoint;
use counterfoil_verify::spiffe::KeyRole;
use jiff::Timestamp;

use super::assembly::{App, location};
use crate::config::{Config, Secret};
use crate::keys::Recipient;
use crate::model::Call;
use crate::model::id::QuoteId;
use crate::rail::Simulation;
use crate::store::{self, CarryOver, Location, Lost, MarkRestored, Replaced};

/// Backs up the SQLite store to `file`, and returns the number of ledger entries in the backup.
pub(crate) fn back_up(config: &Config, file: &Path, recipients: &[Recipient]) -> anyhow::Result<u64> {
    ensure!(
        config.environment.database_url.is_none(),
        "this copies SQLite; for PostgreSQL, use pg_dump and copy the keys"
    );
    store::back_up(&location(config), file, recipients)
}

/// Restores the SQLite store from a backup. Returns the path to which the replaced database was moved, if there was
/// one.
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

/// The report of a restore, for the operator.
pub(crate) struct Restored {
    /// The number of ledger entries in the restored store, before the entry that records the restore.
    pub entries: u64,
    /// The ledger's new public key, to give to the outside servers that cosign the ledger (witnesses). Set only if the
    /// restore gave the ledger a new name (origin).
    pub log_key: Option<String>,
    /// The roles of the keys that were revoked after the backup was made, and so had to be revoked again.
    pub revoked_again: Vec<KeyRole>,
    pub lost: Lost,
    pub erased_again: usize,
    /// The purchases whose personal data was erased after the backup was made, and cannot be erased again yet because
    /// the backup shows their payment in progress.
    pub to_erase_later: Vec<QuoteId>,
    /// The databases that the restore moved aside and could not read.
    pub unreadable: Vec<String>,
}

pub(crate) async fn mark_restored(config: &Config, at: Timestamp) -> anyhow::Result<Restored> {
    let app =
        App::open(config, Location::connect_to_mark, Arc::new(Simulation::default()), None, None).await?;
    let services = &app.services;
    let backed_up_at = app.store.read(|db| Ok(db.attempts_span()?.map(|(_, newest)| newest))).await?;
    let replaced = Arc::new(Replaced::read(&app.location, backed_up_at.unwrap_or_default()));
    let entries = app.mark_restored(at).await?;
    let lost = app.store.run(CarryOver(replaced.clone())).await?;
    let mut erased_again = 0;
    let mut to_erase_later = Vec::new();
    for quote in &replaced.erased {
        let call = Call::internal(&services.clock, "restore", "cli");
        match services.erasure.erase_one(quote.clone(), true, call).await? {
            Ok(was_there) => erased_again += usize::from(was_there),
            Err(_) => to_erase_later.push(quote.clone()),
        }
    }
    if erased_again > 0 {
        app.store.scrub().await?;
    }
    // Submit under the ledger's old origin, so that a witness can show that a copy from before the restore is stale.
    services.witnessing.submit().await?;
    app.refresh_keys(services.clock.now()).await?;

    let mut revoked_again = Vec::new();
    for key in services.ledger.keys(services.clock.now()).await? {
        if key.revoked_at_seq.is_none() && replaced.revoked_keys.contains(&key.kid) {
            revoked_again
                .push(app.revoke_key(&key.kid, &Call::internal(&services.clock, "restore", "cli")).await?.0);
        }
    }
    let log_key =
        services.witnessing.has_witnesses().then(|| services.keyring.shared().checkpoints.verifier_key());
    let unreadable = replaced.unreadable.clone();
    Ok(Restored { entries, log_key, revoked_again, lost, erased_again, to_erase_later, unreadable })
}

/// Returns the ledger's public key, which an outside server needs to cosign the ledger, for a seller that has keys but
/// has never been started. Returns `None` for any other seller.
pub(crate) fn first_log_key(config: &Config) -> anyhow::Result<Option<String>> {
    let location = location(config);
    let keys = config.keys();
    if !location.is_unused() || !keys.path("checkpoint").exists() {
        return Ok(None);
    }
    Ok(Some(config.identity()?.checkpoints.verifier_key()))
}

impl App {
    pub async fn mark_restored(&self, at: Timestamp) -> anyhow::Result<u64> {
        let identity = self.services.keyring.shared();
        let call = Call::internal(&self.services.clock, "restore", "cli");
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
