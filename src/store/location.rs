//! Which database a seller uses. A seller on the wrong one would have forgotten every spent mandate.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, bail, ensure};

use super::postgres::Postgres;
use super::postgres_url::Address;
use super::sql::{Db, Row};
pub(crate) use super::sqlite::sqlite;
use super::{Connect, HighWaterFile, Result, failed};
use crate::config::{Config, Secret};

/// The setting that stops a SQLite store from being opened, and its values.
pub(super) const RETIRED: &str = "retired";
pub(super) const MOVING: &str = "moving";
pub(super) const MOVED: &str = "moved";
pub(super) const BACKUP: &str = "backup";

pub(super) fn check_in_service(db: &mut Db) -> Result<()> {
    match db.setting(RETIRED)?.as_deref() {
        None => Ok(()),
        Some(BACKUP) => {
            Err(failed("this file is a backup; move it away, and give it to `counterfoil restore`"))
        }
        Some(_) => Err(failed(
            "`counterfoil migrate` has retired this database; set DATABASE_URL, or finish that command",
        )),
    }
}

pub(crate) fn postgres(url: &Secret) -> anyhow::Result<Connect> {
    let address = Address::parse(url)?;
    Ok(Arc::new(move || Ok(Box::new(Postgres::open(&address)?))))
}

/// The database need not exist yet, unless this folder has served before.
pub(crate) async fn connect_to_serve(config: &Config) -> anyhow::Result<Connect> {
    let (data, file) = (config.path(&config.data_dir), config.database_file());
    let (is_sqlite, has_keys) =
        (config.environment.database_url.is_none(), config.keys().path("trust-domain").exists());
    let has_served = marker(config).exists() || HighWaterFile::in_folder(&data).path.exists();
    let anew = "to begin a new ledger that refuses every earlier mandate, run `counterfoil restore --mark`";
    let gone = || {
        let file = file.display();
        format!(
            "{file} is missing or empty, but this seller has served before; put it back with `counterfoil restore BACKUP`, or {anew}"
        )
    };
    if is_sqlite {
        check_not_on_postgres(config)?;
        // The lock is the only trace that release 0.1 left.
        ensure!(file.exists() || !has_keys || !(has_served || data.join("lock").exists()), gone());
    }
    let connect = connect(config)?;
    if has_served && is_empty(&connect).await? {
        ensure!(!is_sqlite, gone());
        bail!(
            "the database at DATABASE_URL is empty, but this seller has served before; correct the URL or restore the database, or {anew}"
        );
    }
    Ok(connect)
}

/// For `restore --mark`, which may begin a new ledger under the keys that are here.
pub(crate) fn connect_to_mark(config: &Config) -> anyhow::Result<Connect> {
    check_has_keys(config).and_then(|()| connect(config))
}

fn check_has_keys(config: &Config) -> anyhow::Result<()> {
    let key = config.keys().path("trust-domain");
    ensure!(
        key.exists(),
        "there is no key at {}; run this in the seller's folder, or give --config",
        key.display()
    );
    Ok(())
}

/// The whole databases that `restore`, `migrate` and upgrades have left in the data folder.
pub(crate) fn copies(config: &Config) -> Vec<PathBuf> {
    let is_copy = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        (name.starts_with("replaced-") && name.ends_with(".db"))
            || (name.starts_with("schema-") && name.ends_with(".backup"))
            || (config.environment.database_url.is_some() && *path == config.database_file())
    };
    let files = config.path(&config.data_dir).read_dir().into_iter().flatten().flatten();
    let mut found: Vec<_> = files.map(|file| file.path()).filter(is_copy).collect();
    found.sort();
    found
}

async fn is_empty(connect: &Connect) -> anyhow::Result<bool> {
    let connect = connect.clone();
    Ok(tokio::task::spawn_blocking(move || connect()?.schema_version()).await?? == 0)
}

pub(super) fn connect(config: &Config) -> anyhow::Result<Connect> {
    if let Some(url) = &config.environment.database_url {
        let file = config.database_file();
        ensure!(
            !file.exists() || !has_unmoved_purchases(&file)?,
            "DATABASE_URL is set, but {} has purchases that were never moved there; run `counterfoil migrate`, or put that file elsewhere",
            file.display()
        );
        return postgres(url).context("DATABASE_URL");
    }
    check_not_on_postgres(config)?;
    let (lock, connect) = (lock_file(config)?, sqlite(&config.database_file()));
    lock.try_lock_shared()
        .context("`restore` or `migrate` is at work on this database; wait until it ends")?;
    // At once, so that a first start that fails later does not look like a store that is gone.
    super::sqlite::create_if_missing(&config.database_file())?;
    Ok(Arc::new(move || {
        let _held = &lock;
        connect()
    }))
}

/// For a command, which must not leave an empty database where it was run by mistake.
pub(crate) async fn connect_existing(config: &Config) -> anyhow::Result<Connect> {
    if config.environment.database_url.is_none() {
        check_not_on_postgres(config)?;
        check_exists(config)?;
        return connect(config);
    }
    check_has_keys(config)?;
    let connect = connect(config)?;
    ensure!(
        !is_empty(&connect).await?,
        "the database at DATABASE_URL is empty; no seller has served from it"
    );
    Ok(connect)
}

pub(super) fn check_exists(config: &Config) -> anyhow::Result<()> {
    let file = config.database_file();
    ensure!(
        file.exists(),
        "there is no database at {}; run this in the seller's folder, or give --config",
        file.display()
    );
    Ok(())
}

fn has_unmoved_purchases(file: &Path) -> Result<bool> {
    let mut db = Db::new(sqlite(file)()?);
    Ok(db.0.schema_version()? > 0
        && db.setting(RETIRED)?.as_deref() != Some(MOVED)
        && db.first("SELECT id FROM attempts LIMIT 1", &[], Row::text)?.is_some())
}

fn marker(config: &Config) -> PathBuf {
    config.path(&config.data_dir).join("uses-postgresql")
}

/// Leaves word in the data folder, so that a start without `DATABASE_URL` does not begin a second ledger.
pub(crate) fn mark_as_on_postgres(config: &Config) {
    if !marker(config).exists()
        && let Err(error) = fs::write(marker(config), "")
    {
        tracing::warn!(%error, "cannot note in the data folder that it uses PostgreSQL");
    }
}

pub(super) fn check_not_on_postgres(config: &Config) -> anyhow::Result<()> {
    if marker(config).exists() {
        bail!(
            "this seller's store is in PostgreSQL, as {} records; set DATABASE_URL",
            marker(config).display()
        );
    }
    Ok(())
}

fn lock_file(config: &Config) -> anyhow::Result<File> {
    let (folder, mut options) = (config.path(&config.data_dir), File::options());
    let file = fs::create_dir_all(&folder)
        .and_then(|()| options.append(true).create(true).open(folder.join("lock")));
    file.with_context(|| format!("cannot write in {}", folder.display()))
}

/// While the file is held, nothing else has the SQLite store open.
pub(super) fn lock_out_others(config: &Config) -> anyhow::Result<File> {
    let lock = lock_file(config)?;
    ensure!(lock.try_lock().is_ok(), "the seller or another command is using the database; stop it first");
    Ok(lock)
}
