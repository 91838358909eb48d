//! `Store`, the handle through which services read and write the database.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;

use super::head::HighWater;
use super::readers::{Answer, Readers, Reads, erased};
use super::writer::{Queue, Writer};
use super::{Command, Connect, Db, Error, Result, Tx, failed};
use crate::keys::Keyring;
use crate::model::{Alert, Call, Event};
use crate::util::clock::Clock;

pub(crate) struct StoreSettings {
    pub connect: Connect,
    pub clock: Clock,
    pub keyring: Arc<Keyring>,
    pub reads: Reads,
    pub has_backend: bool,
    pub observe_commit: Box<dyn Fn(Duration) + Send>,
}

pub(crate) struct Store {
    queue: Arc<Queue>,
    readers: Arc<Readers>,
    /// When the last write finished, or `None` if it failed or there has been none.
    written: Mutex<Option<Instant>>,
    marks: Mutex<Marks>,
}

/// Cached facts that every purchase must check: when the database was last restored, and whether it is missing payments
/// or their effect on stock. Each server instance reloads them every second.
#[derive(Clone, Copy)]
struct Marks {
    restored_at: Option<Timestamp>,
    has_forgotten_payments: bool,
    is_stock_in_doubt: bool,
}

impl Marks {
    fn read(db: &mut Db) -> Result<Self> {
        Ok(Self {
            restored_at: db.restored_at()?,
            has_forgotten_payments: db.fault(Alert::SELLING_STOPPED)?.is_some(),
            is_stock_in_doubt: db.open_strays()?.iter().any(|stray| stray.is_stock_unknown),
        })
    }
}

/// A command that appends one event to the ledger, and changes nothing else.
pub(crate) struct Append(pub Call, pub Event<'static>);

impl Command for Append {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> Result<()> {
        tx.append(&self.0, &self.1).map(drop)
    }
}

/// A health-check command, which writes a counter if `syncs` is set. Even with no write, its transaction detects a
/// store that was rolled back.
struct Probe {
    syncs: bool,
}

impl Command for Probe {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> Result<()> {
        if self.syncs { tx.count("health_probes", 1) } else { Ok(()) }
    }
}

impl Store {
    /// Creates the store and its writer. No command runs until the writer is spawned or flushed manually.
    pub fn new(mut db: Db, settings: StoreSettings) -> Result<(Arc<Self>, Writer)> {
        let StoreSettings { connect, clock, keyring, reads, has_backend, observe_commit } = settings;
        let store = Self {
            queue: Arc::default(),
            readers: Arc::new(Readers::new(connect.clone(), reads, db.sql.is_embedded())),
            written: Mutex::default(),
            marks: Mutex::new(Marks::read(&mut db)?),
        };
        // A damaged ledger must still open, for `ledger verify`. The first write then detects the damage.
        let head = db.head().unwrap_or_default();
        let queue = store.queue.clone();
        let writer = Writer {
            queue,
            connection: Some(db),
            head,
            connect,
            clock,
            keyring,
            checked_signer: None,
            has_backend,
            observe_commit,
        };
        writer.publish_head();
        Ok((store.into(), writer))
    }

    /// Runs the write `command` after every earlier one, and returns once its changes are on disk.
    pub async fn run<C: Command>(&self, command: C) -> Result<C::Output> {
        let outcome = self.queue.submit(command).await;
        if !matches!(outcome, Err(Error::Overloaded)) {
            *self.written.lock() = outcome.is_ok().then(Instant::now);
        }
        outcome
    }

    /// Runs the read-only `query` on one snapshot of the database, without waiting for the writer.
    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.typed(self.readers.clone().read(erased(query)).await)
    }

    /// Runs a small read, such as a few rows by key. Unlike [`Store::read`], on SQLite it runs on the calling thread,
    /// which is quicker than switching threads.
    pub async fn look_up<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.typed(self.readers.clone().look_up(erased(query)).await)
    }

    /// Gives a read's result its type back, and stops all writes if the read found that data is lost.
    fn typed<T: 'static>(&self, answer: Result<Answer>) -> Result<T> {
        let answer = answer.inspect_err(|error| self.queue.close_if_lost(error))?;
        answer.downcast().map(|typed| *typed).map_err(|_| failed("a read returned another type"))
    }

    /// Checks that the store accepts writes, which can fail while reads still work. It syncs a test write to disk,
    /// unless another write has just succeeded.
    pub async fn check_writable(&self) -> Result<()> {
        if self.written.lock().is_none_or(|at| at.elapsed() > Duration::from_secs(2)) {
            return self.run(Probe { syncs: true }).await;
        }
        match self.queue.submit(Probe { syncs: false }).await {
            Err(Error::Overloaded) => Ok(()),
            outcome => outcome,
        }
    }

    /// Returns when the database was last restored from a backup. A restore loses the latest purchases, so a buyer's
    /// payment authorization (mandate) from before this time may have been spent without a record.
    pub fn restored_at(&self) -> Option<Timestamp> {
        self.marks.lock().restored_at
    }

    /// Whether the payment processor has reported a payment that this store should have recorded but lacks. Only
    /// `restore --mark` clears this state.
    pub fn has_forgotten_payments(&self) -> bool {
        self.marks.lock().has_forgotten_payments
    }

    /// Whether stock counts are unreliable, because the payment processor has a payment whose order is missing from the
    /// database and whose items are unknown.
    pub fn is_stock_in_doubt(&self) -> bool {
        self.marks.lock().is_stock_in_doubt
    }

    /// Reloads the cached facts about restores and lost data. Fails, and stops all writes, if any instance has found
    /// that the store was rolled back.
    pub async fn refresh_restore_mark(&self) -> Result<()> {
        let found = self.read(|db| db.check_not_rolled_back().and_then(|()| Marks::read(db))).await?;
        *self.marks.lock() = found;
        Ok(())
    }

    pub async fn scrub(&self) -> Result<()> {
        let connect = self.readers.connect.clone();
        tokio::task::spawn_blocking(move || connect()?.scrub()).await.map_err(failed)?
    }

    pub(super) fn high_water(&self) -> HighWater {
        self.queue.high_water()
    }
}
