//! Finds and connects to the seller's database. It guards against using a wrong or empty one, in which every spent
//! mandate would look unspent.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context as _, bail, ensure};

use super::postgres::Postgres;
use super::postgres_url::Address;
use super::settings::{MOVED, RETIRED};
use super::sql::Row;
use super::sqlite::sqlite;
use super::{Connect, Db, Result};
use crate::config::Secret;
use crate::keys::KeyFolder;
use crate::util::durable;

/// Where a seller's data lives: its data folder, and its PostgreSQL URL if it does not use SQLite.
#[derive(Clone)]
pub(crate) struct Location {
    /// The data folder, which holds the keys and any SQLite database.
    pub data: PathBuf,
    pub database_url: Option<Secret>,
}

impl Location {
    pub fn keys(&self) -> KeyFolder {
        KeyFolder(self.data.join("keys"))
    }

    pub(super) fn database_file(&self) -> PathBuf {
        self.data.join("counterfoil.db")
    }

    pub(super) fn high_water_file(&self) -> PathBuf {
        self.data.join("ledger-head")
    }

    /// Returns the function that opens database connections for the server. A missing or empty database is accepted
    /// only if no server has run from this data folder before.
    pub fn connect_to_serve(&self) -> anyhow::Result<Connect> {
        let data = self.data.clone();
        let file = self.database_file();
        let is_sqlite = self.database_url.is_none();
        let has_keys = self.keys().path("trust-domain").exists();
        let has_served = self.marker().exists() || self.high_water_file().exists();
        let anew =
            "to begin a new ledger that refuses every earlier mandate, run `counterfoil restore --mark`";
        let gone = || {
            let file = file.display();
            format!(
                "{file} is missing or empty, but this seller has served before; put it back with `counterfoil restore BACKUP`, or {anew}"
            )
        };
        if is_sqlite {
            self.check_not_on_postgres()?;
            // The lock file is the only sign that release 0.1 has served from this folder.
            ensure!(file.exists() || !has_keys || !(has_served || data.join("lock").exists()), gone());
        }
        let connect = self.connect()?;
        if has_served && is_empty(&connect)? {
            ensure!(!is_sqlite, gone());
            bail!(
                "the database at DATABASE_URL is empty, but this seller has served before; correct the URL or restore the database, or {anew}"
            );
        }
        Ok(connect)
    }

    /// Returns the function that opens database connections for the `restore --mark` command. The key files must exist,
    /// but the database may be missing, since that command can begin a new ledger.
    pub fn connect_to_mark(&self) -> anyhow::Result<Connect> {
        self.check_has_keys().and_then(|()| self.connect())
    }

    fn check_has_keys(&self) -> anyhow::Result<()> {
        let key = self.keys().path("trust-domain");
        ensure!(
            key.exists(),
            "there is no key at {}; run this in the seller's folder, or give --config",
            key.display()
        );
        Ok(())
    }

    /// Returns the paths of the full database copies that `restore`, `migrate` and upgrades have left in the data
    /// folder.
    pub fn copies(&self) -> Vec<PathBuf> {
        let is_copy = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            (name.starts_with("replaced-") && name.ends_with(".db"))
                || (name.starts_with("schema-") && name.ends_with(".backup"))
                || (self.database_url.is_some() && *path == self.database_file())
        };
        let files = self.data.read_dir().into_iter().flatten().flatten();
        let mut found: Vec<_> = files.map(|file| file.path()).filter(is_copy).collect();
        found.sort();
        found
    }

    pub(super) fn connect(&self) -> anyhow::Result<Connect> {
        if let Some(url) = &self.database_url {
            let file = self.database_file();
            ensure!(
                !file.exists() || !has_unmoved_purchases(&file)?,
                "DATABASE_URL is set, but {} has purchases that were never moved there; run `counterfoil migrate`, or put that file elsewhere",
                file.display()
            );
            return postgres(url).context("DATABASE_URL");
        }
        self.check_not_on_postgres()?;
        let lock = self.lock_file()?;
        let connect = sqlite(&self.database_file());
        lock.try_lock_shared()
            .context("`restore` or `migrate` is at work on this database; wait until it ends")?;
        // Create the file now, so that a first start that fails later is not mistaken for a lost store.
        super::sqlite::create_if_missing(&self.database_file())?;
        Ok(Arc::new(move || {
            let _held = &lock;
            connect()
        }))
    }

    /// Returns the connector for a database that must already exist. Commands use it so that running one in the wrong
    /// folder does not create an empty database.
    pub fn connect_existing(&self) -> anyhow::Result<Connect> {
        if self.database_url.is_none() {
            self.check_not_on_postgres()?;
            self.check_exists()?;
            return self.connect();
        }
        self.check_has_keys()?;
        let connect = self.connect()?;
        ensure!(!is_empty(&connect)?, "the database at DATABASE_URL is empty; no seller has served from it");
        Ok(connect)
    }

    /// Whether no seller has ever been started in this data folder.
    pub fn is_unused(&self) -> bool {
        self.database_url.is_none() && !self.data.join("lock").exists() && !self.database_file().exists()
    }

    pub(super) fn check_exists(&self) -> anyhow::Result<()> {
        let file = self.database_file();
        ensure!(
            file.exists(),
            "there is no database at {}; run this in the seller's folder, or give --config. In a new or archived shop, run `counterfoil serve` first",
            file.display()
        );
        Ok(())
    }

    fn marker(&self) -> PathBuf {
        self.data.join("uses-postgresql")
    }

    /// Writes a marker file saying that this seller uses PostgreSQL, so that a start without `DATABASE_URL` fails
    /// instead of creating an empty SQLite database.
    pub fn mark_as_on_postgres(&self) {
        if !self.marker().exists()
            && let Err(error) = fs::write(self.marker(), "").and_then(|()| durable::sync_name(&self.marker()))
        {
            tracing::warn!(%error, "cannot note in the data folder that it uses PostgreSQL");
        }
    }

    pub(super) fn check_not_on_postgres(&self) -> anyhow::Result<()> {
        if self.marker().exists() {
            bail!(
                "this seller's store is in PostgreSQL, as {} records; set DATABASE_URL",
                self.marker().display()
            );
        }
        Ok(())
    }

    fn lock_file(&self) -> anyhow::Result<File> {
        let folder = self.data.clone();
        let mut options = File::options();
        let file = durable::create_folders(&folder, 0o777)
            .and_then(|()| options.append(true).create(true).open(folder.join("lock")));
        file.with_context(|| format!("cannot write in {}", folder.display()))
    }

    /// Takes the data folder's exclusive lock. While the returned file is open, nothing else can use the SQLite store.
    pub(super) fn lock_out_others(&self) -> anyhow::Result<File> {
        let lock = self.lock_file()?;
        ensure!(
            lock.try_lock().is_ok(),
            "the seller or another command is using the database; stop it first"
        );
        Ok(lock)
    }
}

pub(crate) fn postgres(url: &Secret) -> anyhow::Result<Connect> {
    let address = Address::parse(url)?;
    let is_checked = AtomicBool::new(false);
    Ok(Arc::new(move || {
        let connection = Postgres::open(&address, !is_checked.load(Relaxed))?;
        is_checked.store(true, Relaxed);
        Ok(Box::new(connection))
    }))
}

fn is_empty(connect: &Connect) -> Result<bool> {
    Ok(connect()?.schema_version()? == 0)
}

fn has_unmoved_purchases(file: &Path) -> Result<bool> {
    let mut db = Db::new(sqlite(file)()?);
    Ok(db.sql.schema_version()? > 0
        && db.setting(RETIRED)?.as_deref() != Some(MOVED)
        && db.first("SELECT id FROM attempts LIMIT 1", &[], Row::text)?.is_some())
}
