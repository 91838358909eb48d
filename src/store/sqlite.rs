//! The SQLite backend.

use std::fs;
use std::os::unix::fs::OpenOptionsExt as _;
use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::types::{Assign, Null, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql, TransactionState, params_from_iter};

use super::sql::{Cell, Migration, Param, Row, Sql};
use super::sqlite_files::Pinned;
use super::{Connect, Error, Result, failed};

const LOCK_WAIT: Duration = Duration::from_secs(2);

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => damaged(),
            _ => failed(error),
        }
    }
}

fn damaged() -> Error {
    Error::Lost("the database file is damaged, or was written over; stop the seller, and put the store back with `counterfoil restore`".into())
}

pub(crate) struct Sqlite {
    /// The database file and its write-ahead log, in that order, watched for deletion or replacement. This field must
    /// drop before `connection`, since closing the last connection deletes the log.
    files: Arc<Vec<Pinned>>,
    connection: Connection,
    has_written: bool,
}

/// Creates an empty database file that only its owner can read, since it will hold buyers' payment authorizations. An
/// existing file is left unopened, because closing it again would release SQLite's locks on it.
pub(super) fn create_if_missing(path: &Path) -> Result<()> {
    if !path.exists() {
        let created = fs::OpenOptions::new().append(true).create(true).mode(0o600).open(path);
        created.map_err(|error| failed(format!("cannot create {}: {error}", path.display())))?;
    }
    Ok(())
}

/// Returns a connector for the SQLite database at `path`. Connecting fails if the file has been deleted or replaced
/// since the first connection.
pub(crate) fn sqlite(path: &Path) -> Connect {
    let path = path.to_owned();
    let first = OnceLock::new();
    let in_use = Mutex::new(Weak::<Vec<Pinned>>::new());
    Arc::new(move || {
        let mut in_use = in_use.lock();
        let shared = in_use.upgrade();
        first
            .get()
            .into_iter()
            .chain(shared.iter().flat_map(|files| files.iter()))
            .try_for_each(Pinned::check)?;
        let mut sqlite = Sqlite::open(&path)?;
        first.get_or_init(|| Pinned::new(path.clone()));
        sqlite.files = shared.unwrap_or(sqlite.files);
        *in_use = Arc::downgrade(&sqlite.files);
        Ok(Box::new(sqlite))
    })
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self> {
        create_if_missing(path)?;
        let connection = Connection::open(path)?;
        connection.busy_timeout(LOCK_WAIT)?;
        connection.set_prepared_statement_cache_capacity(64);
        connection.execute_batch(
            "PRAGMA page_size = 8192; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 4000; PRAGMA cache_size = -512",
        )?;
        let mut sqlite = Self { files: Arc::default(), has_written: false, connection };
        if sqlite.schema_version()? <= super::schema::VERSION {
            sqlite.connection.execute_batch("PRAGMA journal_mode = WAL")?;
            // The first read opens the write-ahead log, which must exist before it is pinned.
            sqlite.schema_version()?;
            sqlite.files = Arc::new(vec![Pinned::new(path.into()), Pinned::log_of(path)]);
        }
        Ok(sqlite)
    }

    fn read_only(path: &Path) -> Result<Self> {
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        connection.busy_timeout(LOCK_WAIT)?;
        Ok(Self { files: Arc::default(), has_written: false, connection })
    }

    /// Copies a snapshot of the database `source` into the empty file `destination`, and opens the copy.
    pub fn copy(source: &Path, destination: &Path) -> Result<Self> {
        Self::read_only(source)?.connection.execute(
            "VACUUM INTO CAST(?1 AS TEXT)",
            [Param::Blob(destination.as_os_str().as_encoded_bytes())],
        )?;
        let copy = Connection::open(destination)?;
        copy.execute_batch("PRAGMA secure_delete = ON; PRAGMA fullfsync = ON")?;
        Ok(Self { files: Arc::default(), has_written: false, connection: copy })
    }

    #[cfg(test)]
    pub fn in_memory() -> Result<Self> {
        let connection = Connection::open_in_memory()?;
        connection.set_prepared_statement_cache_capacity(64);
        Ok(Self { files: Arc::default(), has_written: false, connection })
    }

    /// Overwrites this database with the contents of `other`, as sqlite3's `.restore` does.
    #[cfg(test)]
    pub fn overwrite_with(&mut self, other: &Self) -> Result<()> {
        Ok(rusqlite::backup::Backup::new(&other.connection, &mut self.connection)?.step(-1).map(drop)?)
    }

    /// Calls `visit` with the table name and the cells of every row in the database.
    pub(super) fn each_row(&mut self, mut visit: impl FnMut(&str, &[Cell]) -> Result<()>) -> Result<()> {
        for mut name in self
            .query("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'", &[])?
        {
            let table = name.text()?;
            let mut statement = self.connection.prepare(&format!("SELECT * FROM {table}"))?;
            statement.query_and_then([], cells)?.try_for_each(|row| visit(&table, row?.0.as_slice()))?;
        }
        Ok(())
    }
}

impl ToSql for Param<'_> {
    fn to_sql(&self, slot: Assign<'_>) -> rusqlite::Result<()> {
        match *self {
            Param::Null => Null.to_sql(slot),
            Param::Int(number) => number.to_sql(slot),
            Param::Text(text) => text.to_sql(slot),
            Param::Blob(bytes) => bytes.to_sql(slot),
        }
    }
}

fn cell(value: ValueRef) -> Result<Cell> {
    Ok(match value {
        ValueRef::Null => Cell::Null,
        ValueRef::Integer(number) => Cell::Int(number),
        ValueRef::Blob(bytes) => Cell::Blob(bytes.into()),
        other => Cell::Text(other.as_str().map_err(failed)?.into()),
    })
}

fn cells(row: &rusqlite::Row) -> Result<Row> {
    let cells = (0..row.as_ref().column_count()).map(|column| cell(row.get_ref(column)?));
    Ok(Row(cells.collect::<Result<Vec<_>>>()?.into_iter()))
}

impl Sql for Sqlite {
    fn is_embedded(&self) -> bool {
        true
    }

    fn begin_write(&mut self) -> Result<()> {
        self.files.iter().try_for_each(Pinned::check)?;
        // Every commit empties a reader's cache, so only a connection that writes benefits from a larger cache.
        if !std::mem::replace(&mut self.has_written, true) {
            self.connection.execute_batch("PRAGMA cache_size = -6144")?;
        }
        self.execute("BEGIN IMMEDIATE", &[])?;
        // Copying over the file keeps its inode, and cached pages hide the change. A smaller file may mean that, or a
        // harmless VACUUM, so check its integrity.
        if self.files.first().is_some_and(Pinned::has_shrunk) {
            self.connection.execute_batch("PRAGMA shrink_memory")?;
            if self.connection.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))? != "ok"
            {
                return Err(damaged());
            }
        }
        Ok(())
    }

    fn begin_read(&mut self) -> Result<()> {
        self.execute("BEGIN", &[])
    }

    fn commit(&mut self) -> Result<()> {
        let has_written = self.connection.transaction_state(Some("main"))? == TransactionState::Write;
        self.execute("COMMIT", &[])?;
        self.files.iter().filter(|_| has_written).try_for_each(Pinned::check)
    }

    fn roll_back(&mut self) -> Result<()> {
        self.execute("ROLLBACK", &[])
    }

    fn checkpoint(&mut self) -> Result<()> {
        Ok(self.connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))?)
    }

    fn execute(&mut self, statement: &str, params: &[Param]) -> Result<()> {
        self.connection.prepare_cached(statement)?.execute(params_from_iter(params))?;
        Ok(())
    }

    fn query(&mut self, statement: &str, params: &[Param]) -> Result<Vec<Row>> {
        self.connection.prepare_cached(statement)?.query_and_then(params_from_iter(params), cells)?.collect()
    }

    /// Checkpoints and truncates the write-ahead log, to remove the copies of deleted rows that it still holds.
    fn scrub(&mut self) -> Result<()> {
        match self.connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
            0 => Ok(()),
            _ => Err(failed(
                "the data is deleted, but a reader holds the write-ahead log that still has it; try again",
            )),
        }
    }

    fn schema_version(&mut self) -> Result<usize> {
        let version: i64 = self.connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        version.try_into().map_err(failed)
    }

    fn migrate(&mut self, version: usize, migration: &Migration) -> Result<()> {
        self.connection.execute_batch(migration.sqlite)?;
        Ok(self.connection.execute_batch(&format!("PRAGMA user_version = {version}"))?)
    }
}
