use std::fs;
use std::os::unix::fs::OpenOptionsExt as _;
use std::path::Path;
use std::time::Duration;

use rusqlite::types::{Assign, Null, ValueRef};
use rusqlite::{Connection, OpenFlags, ToSql, params_from_iter};

use super::sql::{Cell, Param, Row, Sql};
use super::{Error, Result, failed};

const LOCK_WAIT: Duration = Duration::from_secs(2);

const APPEND_ONLY: &str = "
    CREATE TRIGGER ledger_no_update BEFORE UPDATE ON ledger BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
    CREATE TRIGGER ledger_no_delete BEFORE DELETE ON ledger BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;";

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        failed(error)
    }
}

pub(super) struct Sqlite(Connection);

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self> {
        // It holds mandates, so it starts private. Opening an existing one here would drop SQLite's locks on it.
        if !path.exists() {
            let created = fs::OpenOptions::new().append(true).create(true).mode(0o600).open(path);
            created.map_err(|error| failed(format!("cannot create {}: {error}", path.display())))?;
        }
        let connection = Connection::open(path)?;
        connection.busy_timeout(LOCK_WAIT)?;
        connection.set_prepared_statement_cache_capacity(64);
        connection.execute_batch(
            "PRAGMA page_size = 8192; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 2000",
        )?;
        let mut sqlite = Self(connection);
        if sqlite.schema_version()? <= super::schema::VERSION {
            sqlite.0.execute_batch("PRAGMA journal_mode = WAL")?;
        }
        Ok(sqlite)
    }

    /// Copies one snapshot of `source` into the empty file `destination`, and opens that.
    pub fn copy(source: &Path, destination: &Path) -> Result<Self> {
        let source = Connection::open_with_flags(source, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        source.busy_timeout(LOCK_WAIT)?;
        source.execute(
            "VACUUM INTO CAST(?1 AS TEXT)",
            [Param::Blob(destination.as_os_str().as_encoded_bytes())],
        )?;
        let copy = Connection::open(destination)?;
        copy.execute_batch("PRAGMA secure_delete = ON")?;
        Ok(Self(copy))
    }

    /// Streams the whole database.
    pub fn each_row(&mut self, mut visit: impl FnMut(&str, &[Cell]) -> Result<()>) -> Result<()> {
        for mut name in self
            .query("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'", &[])?
        {
            let table = name.text()?;
            let mut statement = self.0.prepare(&format!("SELECT * FROM {table}"))?;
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
        self.execute("BEGIN IMMEDIATE", &[])
    }

    fn begin_read(&mut self) -> Result<()> {
        self.execute("BEGIN", &[])
    }

    fn commit(&mut self) -> Result<()> {
        self.execute("COMMIT", &[])
    }

    fn execute(&mut self, statement: &str, params: &[Param]) -> Result<()> {
        self.0.prepare_cached(statement)?.execute(params_from_iter(params))?;
        Ok(())
    }

    fn query(&mut self, statement: &str, params: &[Param]) -> Result<Vec<Row>> {
        self.0.prepare_cached(statement)?.query_and_then(params_from_iter(params), cells)?.collect()
    }

    /// `secure_delete` has zeroed the rows, but the write-ahead log still has their old pages.
    fn scrub(&mut self) -> Result<()> {
        match self.0.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
            0 => Ok(()),
            _ => Err(failed(
                "the data is deleted, but a reader holds the write-ahead log that still has it; try again",
            )),
        }
    }

    fn schema_version(&mut self) -> Result<usize> {
        let version: i64 = self.0.pragma_query_value(None, "user_version", |row| row.get(0))?;
        version.try_into().map_err(failed)
    }

    fn migrate(&mut self, version: usize, script: &str) -> Result<()> {
        self.0.execute_batch(script)?;
        if version == 1 {
            self.0.execute_batch(APPEND_ONLY)?;
        }
        Ok(self.0.execute_batch(&format!("PRAGMA user_version = {version}"))?)
    }
}
