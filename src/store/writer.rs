//! The store's single writer. It commits the queued commands in batches, one transaction each. A command that fails
//! does not fail the others in its batch.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use super::head::{Head, HighWater};
use super::{Command, Connect, Db, Error, Result, Tx, failed};
use crate::keys::Keyring;
use crate::util::clock::Clock;

const MAX_WAITING: usize = 4096;
const MAX_BATCH: usize = 64;
/// The batch size from which the writer counts as busy, and waits briefly for more commands before the next commit. A
/// commit costs about the same for one command as for many. Under light load the writer never waits.
const BUSY_BATCH: usize = 4;
const GATHER_TIME: Duration = Duration::from_millis(16);
/// How long the writer waits with no new command before it stops filling a batch. Such a gap means that every caller is
/// already waiting for the writer.
const LULL: Duration = Duration::from_millis(2);

/// A type-erased queued command, with the channel that returns its result to the caller.
trait Job: Send {
    fn run(&mut self, tx: &mut Tx) -> Result<()>;
    fn finish(self: Box<Self>, durable: Result<()>);
}

struct Submitted<C: Command> {
    command: C,
    output: Option<C::Output>,
    caller: oneshot::Sender<Result<C::Output>>,
}

impl<C: Command> Job for Submitted<C> {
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
    /// The number of write commands that must be queued before the writer thread is woken.
    wanted: usize,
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
            if state.jobs.len() >= state.wanted {
                self.wake.notify_one();
            }
        }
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
    /// The writer's database connection. It is dropped after any failure, which rolls back the transaction and makes
    /// the next batch reconnect.
    pub(super) connection: Option<Db>,
    /// The ledger's newest entry and Merkle tree state, as of this writer's last commit.
    pub(super) head: Head,
    pub(super) connect: Connect,
    pub(super) clock: Clock,
    pub(super) keyring: Arc<Keyring>,
    /// The id of this server instance's signing key, if it passed the last revocation check. Caching it saves repeating
    /// that check for every batch.
    pub(super) checked_signer: Option<String>,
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

impl Writer {
    /// Starts the writer on its own thread, where it commits queued commands until it is stopped.
    pub fn spawn(mut self) -> Result<WriterThread> {
        let queue = self.queue.clone();
        let work = move || {
            let mut company = 0;
            loop {
                let has_lulled = company >= BUSY_BATCH && !self.gather(company + 1);
                if !self.wait_for_work() {
                    break;
                }
                let count = catch_unwind(AssertUnwindSafe(|| self.flush(MAX_BATCH))).unwrap_or_else(|_| {
                    tracing::error!("the writer panicked, and its batch is undone");
                    0
                });
                // After a lull, wait for only half as many commands, so that the other callers keep working meanwhile.
                company = if has_lulled { count / 2 } else { count };
            }
            if let Some(Err(error)) = self.connection.as_mut().map(|db| db.0.checkpoint()) {
                tracing::warn!(%error, "the write-ahead log was not checkpointed");
            }
        };
        let thread = std::thread::Builder::new().name("store-writer".into()).spawn(work).map_err(failed)?;
        Ok(WriterThread { queue, thread: Mutex::new(Some(thread)) })
    }

    /// Waits briefly for `wanted` commands to queue up. Returns false if they stop arriving before then.
    fn gather(&self, wanted: usize) -> bool {
        let mut state = self.queue.state.lock();
        let started = Instant::now();
        state.wanted = wanted.min(MAX_BATCH / 2);
        while state.jobs.len() < state.wanted && !state.is_stopping && started.elapsed() < GATHER_TIME {
            let before = state.jobs.len();
            self.queue.wake.wait_for(&mut state, LULL);
            if state.jobs.len() == before {
                return false;
            }
        }
        true
    }

    fn wait_for_work(&self) -> bool {
        let mut state = self.queue.state.lock();
        state.wanted = 1;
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
        let may_assume = self.connection.as_ref().is_some_and(|db| !db.0.is_embedded());
        let mut outcome =
            lost.map_or_else(|| self.commit(&mut batch, may_assume), |lost| Err(Failure::Store(lost)));
        if may_assume && matches!(outcome, Err(Failure::Undone(_))) {
            outcome = self.commit(&mut batch, false);
        }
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
                || self.commit(std::slice::from_mut(&mut job), false),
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

    /// Begins a write transaction, and returns the connection and the ledger's head. If the kept connection fails, it
    /// reconnects once, since an idle connection may have been closed.
    fn begin(&mut self) -> Result<(Db, Head)> {
        let begin = |mut db: Db| {
            db.0.begin_write()?;
            // Another process may have appended since, so the head is read inside the transaction.
            db.head_after(&self.head).map(|head| (db, head))
        };
        match self.connection.take().map(begin) {
            Some(outcome @ (Ok(_) | Err(Error::Lost(_)))) => outcome,
            _ => begin(Db::new((self.connect)()?)),
        }
    }

    fn commit(&mut self, batch: &mut [Box<dyn Job>], may_assume: bool) -> std::result::Result<(), Failure> {
        let started = Instant::now();
        let (mut db, head) = self.begin().map_err(Failure::Store)?;
        let signer = self.keyring.instance();
        // Every revocation appends a ledger entry, so check again only if another process has appended or the key
        // changed.
        if head.seq() != self.head.seq() || self.checked_signer.as_deref() != Some(signer.key.kid()) {
            self.checked_signer = None;
            let is_revoked = db.is_revoked(signer.key.kid()).map_err(Failure::Store)?;
            self.checked_signer = (!is_revoked).then(|| signer.key.kid().into());
        }
        let mut tx = Tx {
            now: self.clock.now(),
            clock: &self.clock,
            db: &mut db,
            tallies: Default::default(),
            signer,
            is_signer_revoked: self.checked_signer.is_none(),
            has_backend: self.has_backend,
            may_assume,
            head,
        };
        batch.iter_mut().try_for_each(|job| job.run(&mut tx)).map_err(|error| match error {
            Error::Lost(_) => Failure::Store(error),
            _ => Failure::Undone(error),
        })?;
        let Tx { now, head, tallies, .. } = tx;
        tallies.write(&mut db, now).and_then(|()| db.0.commit()).map_err(|error| match error {
            Error::Statement(_) => Failure::Undone(error),
            _ => Failure::Store(error),
        })?;
        self.connection = Some(db);
        self.head = head;
        self.publish_head();
        (self.observe_commit)(started.elapsed());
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
