//! The interface between the store and a SQL backend (SQLite or PostgreSQL).

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Result, failed};
use crate::model::id::QuoteId;

/// A function that opens a new database connection each time it is called.
pub(crate) type Connect = std::sync::Arc<dyn Fn() -> Result<Box<dyn Sql>> + Send + Sync>;

/// One schema migration, as a SQL script for each database backend.
#[derive(Clone, Copy)]
pub(crate) struct Migration {
    pub sqlite: &'static str,
    pub postgres: &'static str,
}

/// A database connection. Statements use `?1`, `?2` for parameters. Dropping it rolls back any open transaction.
pub(crate) trait Sql: Send {
    /// Starts a transaction that excludes every other writer, in any process.
    fn begin_write(&mut self) -> Result<()>;
    /// Like `begin_write`, but works whatever the schema's version is.
    fn begin_migration(&mut self) -> Result<()> {
        self.begin_write()
    }
    /// Starts a read transaction that sees one snapshot.
    fn begin_read(&mut self) -> Result<()>;
    /// Commits the transaction, and returns once it is durable.
    fn commit(&mut self) -> Result<()>;
    /// Ends a read transaction. A backend need not wait for the database to confirm it.
    fn end_read(&mut self) -> Result<()> {
        self.commit()
    }
    /// Undoes the open transaction, and leaves the connection ready for another.
    fn roll_back(&mut self) -> Result<()>;
    /// Runs a statement that returns no rows. A backend may defer it, and report a failure at the next query or commit.
    fn execute(&mut self, statement: &str, params: &[Param]) -> Result<()>;
    fn query(&mut self, statement: &str, params: &[Param]) -> Result<Vec<Row>>;
    /// Runs queries that take one parameter each, in one round trip, and returns the rows of each.
    fn query_each(&mut self, queries: &[(&str, Param)]) -> Result<Vec<Vec<Row>>> {
        queries.iter().map(|(statement, key)| self.query(statement, &[*key])).collect()
    }
    fn schema_version(&mut self) -> Result<usize>;
    /// Applies one migration, and records that the schema is now at `version`.
    fn migrate(&mut self, version: usize, migration: &Migration) -> Result<()>;
    /// Whether the database runs inside this process, so that a query needs no network round trip.
    fn is_embedded(&self) -> bool {
        false
    }

    /// Whether the schema has the `head` table, which saves the round trips of reading the head from the ledger.
    fn has_head_row(&self) -> bool {
        false
    }

    /// Moves committed data from the write-ahead log into the main database file. Call it outside a transaction.
    fn checkpoint(&mut self) -> Result<()> {
        Ok(())
    }

    /// Overwrites the remains of deleted rows on disk, as far as the backend can. Call it outside a transaction.
    fn scrub(&mut self) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Param<'a> {
    Null,
    Int(i64),
    Text(&'a str),
    Blob(&'a [u8]),
}

impl<'a> From<&'a str> for Param<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<&'a String> for Param<'a> {
    fn from(text: &'a String) -> Self {
        Self::Text(text)
    }
}

impl From<i64> for Param<'_> {
    fn from(number: i64) -> Self {
        Self::Int(number)
    }
}

impl From<u64> for Param<'_> {
    fn from(number: u64) -> Self {
        Self::Int(number.try_into().unwrap_or(i64::MAX))
    }
}

impl From<Timestamp> for Param<'_> {
    fn from(at: Timestamp) -> Self {
        Self::Int(at.as_millisecond())
    }
}

impl<'a, T: Into<Param<'a>>> From<Option<T>> for Param<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

macro_rules! params {
    ($($value:expr),* $(,)?) => { &[$($crate::store::sql::Param::from($value)),*] };
}
pub(super) use params;

#[derive(Clone, Debug)]
pub(crate) enum Cell {
    Null,
    Int(i64),
    Text(String),
    Blob(Vec<u8>),
}

impl From<&Param<'_>> for Cell {
    fn from(param: &Param) -> Self {
        match *param {
            Param::Null => Self::Null,
            Param::Int(number) => Self::Int(number),
            Param::Text(text) => Self::Text(text.into()),
            Param::Blob(bytes) => Self::Blob(bytes.into()),
        }
    }
}

impl<'a> From<&'a Cell> for Param<'a> {
    fn from(cell: &'a Cell) -> Self {
        match cell {
            Cell::Null => Self::Null,
            Cell::Int(number) => Self::Int(*number),
            Cell::Text(text) => Self::Text(text),
            Cell::Blob(bytes) => Self::Blob(bytes),
        }
    }
}

/// A row of a query result. Its columns are consumed from left to right.
#[derive(Clone)]
pub(crate) struct Row(pub std::vec::IntoIter<Cell>);

impl Row {
    pub(super) fn of(values: &[Param]) -> Self {
        Self(values.iter().map(Cell::from).collect::<Vec<_>>().into_iter())
    }

    pub(super) fn add_to_first(&mut self, change: i64) {
        if let [Cell::Int(number), ..] = self.0.as_mut_slice() {
            *number = number.saturating_add(change);
        }
    }

    fn unexpected<T>(expected: &str) -> Result<T> {
        Err(failed(format!("a stored value is not {expected}")))
    }

    /// Reads the next column with `read`, unless it is null.
    pub fn optional<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        if let [Cell::Null, ..] = self.0.as_slice() {
            self.0.next();
            return Ok(None);
        }
        read(self).map(Some)
    }

    pub fn number(&mut self) -> Result<u64> {
        self.signed()?.try_into().map_err(failed)
    }

    pub fn signed(&mut self) -> Result<i64> {
        match self.0.next() {
            Some(Cell::Int(number)) => Ok(number),
            _ => Self::unexpected("a number"),
        }
    }

    pub fn time(&mut self) -> Result<Timestamp> {
        Timestamp::from_millisecond(self.signed()?).map_err(failed)
    }

    pub fn quote(&mut self) -> Result<QuoteId> {
        self.text().map(QuoteId)
    }

    pub fn text(&mut self) -> Result<String> {
        match self.0.next() {
            Some(Cell::Text(text)) => Ok(text),
            _ => Self::unexpected("text"),
        }
    }

    pub fn blob(&mut self) -> Result<Vec<u8>> {
        match self.0.next() {
            Some(Cell::Blob(bytes)) => Ok(bytes),
            _ => Self::unexpected("bytes"),
        }
    }

    pub fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        from_json(&self.text()?)
    }
}

/// Parses stored JSON. The error names only the type, because serde's message could contain private data.
pub(super) fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).or_else(|_| Row::unexpected(std::any::type_name::<T>()))
}

pub(super) fn to_json(value: &impl Serialize) -> Result<String> {
    let mut text = Vec::with_capacity(2048);
    serde_json::to_writer(&mut text, value).map_err(failed)?;
    String::from_utf8(text).map_err(failed)
}
