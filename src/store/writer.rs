//! The store's single writer. It commits whatever queued during the last commit, as one batch in one transaction. A
//! command that fails does not fail the others in its batch.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use super::head::{Head, HighWater};
use super::{Command, Connect, Db, Error, Lookup, Result, Tx, Wanted, failed};
use crate::keys::Keyring;
use crate::util::clock::Clock;

const MAX_WAITING: usize = 4096;
const MAX_BATCH: usize = 64;

/// A type-erased queued command, with the channel that returns its result to the caller.
trait Job: Send {
    fn prefetch(&self, wanted: &mut Wanted);
    fn run(&mut self, tx: &mut Tx) -> Result<()>;
    fn finish(self: Box<Self>, durable: Result<()>);
}

struct Submitted<C: Command> {
    command: C,
    output: Option<C::Output>,
    caller: oneshot::Sender<Result<C::Output>>,
}

impl<C: Command> Job for Submitted<C> {
    fn prefetch(&self, wanted: &mut Wanted) {
        self.command.prefetch(wanted);
    }

    fn run(&mut self, tx: &mut Tx) -> Result<()> {
        let outcome = catch_unwind(AssertUnwindSafe(|| self.command.run(tx)));
        self.output = Some(outcome.unwrap_or_else(|_| Err(failed("a command panicked")))?);
        Ok(())
    }

    fn finish(self: Box<Self>, durable: Result<()>) {
        let Self { output, caller, .. } = *self;
        drop(caller.send(durable.and_then(|()| output.ok_or_else(|| failed("a command was not run")))));
    }
}

/// The queue of pending commands, shared between the writer and its callers.
#[derive(Default)]
pub(super) struct Queue {
    state: Mutex<QueueState>,
    wake: Condvar,
}

#[derive(Default)]
struct QueueState {
    jobs: VecDeque<Box<dyn Job>>,
    /// The error that new commands are rejected with, once the writer has stopped or the store has lost data.
    closed: Option<Error>,
    is_stopping: bool,
    high_water: HighWater,
}

impl Queue {
    pub async fn submit<C: Command>(&self, command: C) -> Result<C::Output> {
        let (caller, answer) = oneshot::channel();
        {
            let mut state = self.state.lock();
            state
                .closed
                .clone()
                .or((state.jobs.len() >= MAX_WAITING).then_some(Error::Overloaded))
                .map_or(Ok(()), Err)?;
            state.jobs.push_back(Box::new(Submitted { command, output: None, caller }));
        }
        self.wake.notify_one();
        answer.await.map_err(|_| failed("the writer has stopped"))?
    }

    /// Closes the queue if `error` says that the store has lost data. Nothing more is written until a restart.
    pub fn close_if_lost(&self, error: &Error) {
        if matches!(error, Error::Lost(_)) {
            self.state.lock().closed = Some(error.clone());
        }
    }

    pub fn high_water(&self) -> HighWater {
        self.state.lock().high_water
    }
}

pub(crate) struct Writer {
    pub(super) queue: Arc<Queue>,
    /// The writer's database connection. It is dropped if the database fails, which makes the next batch reconnect.
    pub(super) connection: Option<Db>,
    /// The ledger's newest entry and Merkle tree state, as of this writer's last commit.
    pub(super) head: Head,
    pub(super) connect: Connect,
    pub(super) clock: Clock,
    pub(super) keyring: Arc<Keyring>,
    /// This instance's signing key id and the ledger's key epoch, as of the last check that found the key unrevoked. The
    /// check is repeated only when one of them changes.
    pub(super) checked_signer: Option<(String, u64)>,
    pub(super) has_backend: bool,
    pub(super) observe_commit: Box<dyn Fn(Duration) + Send>,
}

/// How a batch of commands failed.
enum Failure {
    /// The batch was rolled back, possibly because of one of its commands.
    Undone(Error),
    /// The database itself is failing, and the commit may or may not have succeeded.
    Store(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Statement(_) => Self::Undone(error),
            _ => Self::Store(error),
        }
    }
}

impl Writer {
    /// Starts the writer on its own thread, where it commits queued commands until it is stopped.
    pub fn spawn(mut self) -> Result<WriterThread> {
        let queue = self.queue.clone();
        let work = move || {
            while self.wait_for_work() {
                if catch_unwind(AssertUnwindSafe(|| self.flush(MAX_BATCH))).is_err() {
                    tracing::error!("the writer panicked, and its batch is undone");
                }
            }
            if let Some(Err(error)) = self.connection.as_mut().map(|db| db.sql.checkpoint()) {
                tracing::warn!(%error, "the write-ahead log was not checkpointed");
            }
        };
        let thread = std::thread::Builder::new().name("store-writer".into()).spawn(work).map_err(failed)?;
        Ok(WriterThread { queue, thread: Mutex::new(Some(thread)) })
    }

    fn wait_for_work(&self) -> bool {
        let mut state = self.queue.state.lock();
        self.queue.wake.wait_while(&mut state, |state| state.jobs.is_empty() && !state.is_stopping);
        !state.jobs.is_empty()
    }

    pub(super) fn publish_head(&self) {
        self.queue.state.lock().high_water = self.head.high_water();
    }

    /// Runs and commits up to `limit` queued commands, and returns how many it took from the queue.
    pub fn flush(&mut self, limit: usize) -> usize {
        let (mut batch, lost): (Vec<_>, _) = {
            let mut state = self.queue.state.lock();
            let count = state.jobs.len().min(limit);
            (
                state.jobs.drain(..count).collect(),
                state.closed.clone().filter(|why| matches!(why, Error::Lost(_))),
            )
        };
        let count = batch.len();
        if count == 0 {
            return 0;
        }
        let outcome = lost.map_or_else(|| self.commit(&mut batch), |lost| Err(Failure::Store(lost)));
        match outcome {
            Err(Failure::Undone(_)) if batch.len() > 1 => self.commit_each_alone(batch),
            outcome => {
                let outcome = outcome.map_err(|failure| self.report(failure));
                batch.into_iter().for_each(|job| job.finish(outcome.clone()));
            }
        }
        count
    }

    fn commit_each_alone(&mut self, batch: Vec<Box<dyn Job>>) {
        let mut outage = None;
        for mut job in batch {
            let outcome = match outage.clone().map_or_else(
                || self.commit(std::slice::from_mut(&mut job)),
                |error| Err(Failure::Store(error)),
            ) {
                Err(failure @ Failure::Store(_)) => Err(outage.insert(self.report(failure)).clone()),
                outcome => outcome.map_err(|failure| self.report(failure)),
            };
            job.finish(outcome);
        }
    }

    fn report(&self, (Failure::Undone(error) | Failure::Store(error)): Failure) -> Error {
        tracing::error!(%error, "a write failed");
        self.queue.close_if_lost(&error);
        error
    }

    /// Begins a write transaction, prefetches the batch's rows, and returns the connection and the ledger's head. If
    /// the kept connection fails, it reconnects once, since an idle connection may have been closed.
    fn begin(&mut self, batch: &[Box<dyn Job>]) -> Result<(Db, Head)> {
        let begin = |mut db: Db| {
            let mut wanted = Wanted::default();
            batch.iter().for_each(|job| job.prefetch(&mut wanted));
            if !self.has_backend {
                wanted.remove_all(Lookup::LIVE_BACKEND_ORDER);
            }
            db.sql.begin_write()?;
            db.prefetched = Some(Default::default());
            // Another process may have appended since, so the head is read inside the transaction.
            db.prefetch_with_head(wanted, &self.head).map(|head| (db, head))
        };
        match self.connection.take().map(begin) {
            Some(outcome @ (Ok(_) | Err(Error::Lost(_)))) => outcome,
            _ => begin(Db::new((self.connect)()?)),
        }
    }

    fn commit(&mut self, batch: &mut [Box<dyn Job>]) -> std::result::Result<(), Failure> {
        let started = Instant::now();
        let (mut db, head) = self.begin(batch)?;
        let outcome = self.run_and_commit(&mut db, head, batch);
        // Keeping the connection after a rollback keeps its prepared statements.
        let is_usable = match &outcome {
            Ok(()) => true,
            Err(Failure::Undone(_)) => db.sql.roll_back().is_ok(),
            Err(Failure::Store(_)) => false,
        };
        self.connection = is_usable.then_some(db);
        outcome.inspect(|()| (self.observe_commit)(started.elapsed()))
    }

    fn run_and_commit(
        &mut self,
        db: &mut Db,
        head: Head,
        batch: &mut [Box<dyn Job>],
    ) -> std::result::Result<(), Failure> {
        let signer = self.keyring.instance();
        let current = Some((signer.key.kid().to_owned(), head.key_epoch));
        if self.checked_signer != current {
            let is_revoked = db.is_revoked(signer.key.kid()).map_err(Failure::Store)?;
            self.checked_signer = current.filter(|_| !is_revoked);
        }
        let first_seq = head.seq();
        let mut tx = Tx {
            now: self.clock.now(),
            clock: &self.clock,
            db,
            ends: Default::default(),
            signer,
            is_signer_revoked: self.checked_signer.is_none(),
            has_backend: self.has_backend,
            head,
        };
        batch.iter_mut().try_for_each(|job| job.run(&mut tx)).map_err(|error| match error {
            Error::Lost(_) => Failure::Store(error),
            _ => Failure::Undone(error),
        })?;
        let Tx { now, head, ends, .. } = tx;
        ends.write(db, now)?;
        if head.seq() > first_seq {
            db.save_head(&head)?;
        }
        db.sql.commit()?;
        self.head = head;
        self.publish_head();
        Ok(())
    }
}

/// The handle of the writer's thread. Dropping it stops the writer.
pub(crate) struct WriterThread {
    queue: Arc<Queue>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl WriterThread {
    /// Stops the writer: rejects new commands, commits the queued ones, and checkpoints the write-ahead log.
    pub fn stop(&self) {
        {
            let mut state = self.queue.state.lock();
            state.closed.get_or_insert_with(|| failed("the writer has stopped"));
            state.is_stopping = true;
        }
        self.queue.wake.notify_one();
        drop(self.thread.lock().take().map(JoinHandle::join));
    }
}

impl Drop for WriterThread {
    fn drop(&mut self) {
        self.stop();
    }
}
