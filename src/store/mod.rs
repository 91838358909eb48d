//! The database. A change of state and its ledger entry commit together.
//!
//! Writes run one after another, each seeing all before it, and whatever queued during one sync
//! shares the next. A backend supplies only [`Sql`]; every statement is written once, in this module.

mod attempts;
mod backup;
mod entries;
mod filter;
mod high_water;
mod location;
mod outbox;
mod postgres;
mod postgres_url;
mod purge;
mod quotes;
mod readers;
mod reversals;
mod schema;
mod sessions;
mod settings;
mod sql;
mod sqlite;
mod sqlite_files;
mod tallies;
mod transfer;
mod writer;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use prometheus_client::metrics::histogram::Histogram;

pub(crate) use attempts::{Attempt, Lease, NewAttempt, State};
pub(crate) use backup::{RESTORED_AT, back_up, before_migration, restore};
pub(crate) use filter::Filter;
pub(crate) use high_water::HighWaterFile;
pub(crate) use location::{connect_existing, connect_to_mark, connect_to_serve, copies, mark_as_on_postgres};
#[cfg(test)]
pub(crate) use location::{postgres, sqlite};
pub(crate) use outbox::Webhook;
pub(crate) use quotes::StoredQuote;
pub(crate) use sessions::ReplyKey;
pub(crate) use sql::{Db, Sql};
#[cfg(test)]
pub(crate) use sql::{Param, Row};
pub(crate) use tallies::Tally;
pub(crate) use transfer::move_to_postgres;
pub(crate) use writer::Tx;

use self::readers::Readers;
use crate::clock::Clock;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("too many writes are waiting")]
    Overloaded,
    #[error("the store failed: {0}")]
    Failed(String),
    /// It no longer holds what it held, so spent mandates may look unspent. The text is fit for callers.
    #[error("{0}")]
    Lost(String),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

pub(crate) fn failed(why: impl std::fmt::Display) -> Error {
    Error::Failed(why.to_string())
}

impl From<crate::jose::Error> for Error {
    fn from(error: crate::jose::Error) -> Self {
        failed(error)
    }
}

/// Opens one more connection.
pub(crate) type Connect = Arc<dyn Fn() -> Result<Box<dyn Sql>> + Send + Sync>;

pub(crate) struct Store {
    writer: writer::Writer,
    readers: Arc<Readers>,
    /// When the last write ended, if it succeeded.
    written: Mutex<Option<Instant>>,
}

impl Store {
    /// Connects, and brings the schema up to date.
    pub async fn open(
        connect: Connect,
        clock: Clock,
        commit_seconds: Histogram,
        before_migration: impl FnOnce(usize) -> Result<()> + Send + 'static,
    ) -> Result<Self> {
        let readers = Arc::new(Readers::new(connect.clone()));
        let migrated = tokio::task::spawn_blocking(move || {
            let mut db = Db::new(connect()?);
            schema::migrate(&mut db, before_migration)?;
            location::check_in_service(&mut db)?;
            writer::Writer::start(db, connect, clock, commit_seconds)
        });
        Ok(Self { writer: migrated.await.map_err(failed)??, readers, written: Mutex::default() })
    }

    /// Runs `command` after every earlier write, and returns once its changes are on disk.
    ///
    /// An error undoes the whole batch, so a command decides first and writes only once it will succeed.
    pub async fn write<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let outcome = self.writer.submit(command).await;
        if !matches!(outcome, Err(Error::Overloaded)) {
            *self.written.lock().unwrap_or_else(PoisonError::into_inner) = outcome.is_ok().then(Instant::now);
        }
        outcome
    }

    /// Reads can work while writes do not. Unless a write has just succeeded, this syncs one of its own.
    pub async fn check_writable(&self) -> Result<()> {
        let written = *self.written.lock().unwrap_or_else(PoisonError::into_inner);
        if written.is_none_or(|at| at.elapsed() > Duration::from_secs(2)) {
            return self.write(|tx| tx.count("health_probes", 1)).await;
        }
        // Even an empty transaction finds a store that was rolled back since.
        match self.writer.submit(|_| Ok(())).await {
            Err(Error::Overloaded) => Ok(()),
            outcome => outcome,
        }
    }

    /// Finishes the writes that are waiting, and takes no more.
    pub fn close(&self) {
        self.writer.stop();
    }

    pub async fn scrub(&self) -> Result<()> {
        let connect = self.readers.connect.clone();
        tokio::task::spawn_blocking(move || connect()?.scrub()).await.map_err(failed)?
    }

    /// Runs `query` on one snapshot, without waiting for the writer.
    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.readers.clone().read(query).await
    }

    /// A [`Store::read`] of a few rows by their keys. On SQLite that is quicker than handing it to another thread.
    pub async fn look_up<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.readers.clone().look_up(query).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_in_a_write_is_rolled_back_and_survived() {
        let folder = tempfile::tempdir().unwrap();
        let (connect, seconds) = (sqlite(&folder.path().join("db")), Histogram::new([1.0]));
        let store = Store::open(connect, Clock::system(), seconds, |_| Ok(())).await.unwrap();
        let panicking = |tx: &mut Tx| -> Result<()> { tx.count("n", 1).map(|()| panic!("on purpose")) };
        assert!(store.write(panicking).await.is_err());
        store.write(|tx| tx.count("n", 2)).await.unwrap();
        assert_eq!(store.read(|db| db.counter("n")).await.unwrap(), 2);
    }
}
