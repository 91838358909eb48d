//! The one thread that writes.

use std::ops::{Deref, DerefMut};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, SyncSender, TrySendError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Instant;

use jiff::Timestamp;
use prometheus_client::metrics::histogram::Histogram;
use tokio::sync::oneshot;

use super::entries::Head;
use super::high_water::HighWater;
use super::{Connect, Db, Error, Result, failed};
use crate::clock::Clock;

const QUEUE: usize = 4096;
/// Enough to share a sync. With more, replies wait and the other threads run out of work.
const MAX_BATCH: usize = 32;

/// Tells a command's caller whether its batch reached the disk.
type Finish = Box<dyn FnOnce(Result<()>)>;
type Command = Box<dyn FnOnce(Result<&mut Tx>) -> Result<Finish> + Send>;

/// A write transaction. It can also read, and sees its own changes.
pub(crate) struct Tx<'a> {
    db: &'a mut Db,
    pub(super) head: Head,
    pub(super) tallies: super::tallies::Pending,
    pub now: Timestamp,
}

impl Deref for Tx<'_> {
    type Target = Db;

    fn deref(&self) -> &Db {
        self.db
    }
}

impl DerefMut for Tx<'_> {
    fn deref_mut(&mut self) -> &mut Db {
        self.db
    }
}

pub(super) struct Writer {
    running: Mutex<Option<(SyncSender<Command>, JoinHandle<()>)>>,
    high_water: Arc<Mutex<HighWater>>,
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Writer {
    pub fn start(mut db: Db, connect: Connect, clock: Clock, commit_seconds: Histogram) -> Result<Self> {
        let (sender, queue) = mpsc::sync_channel(QUEUE);
        // A damaged ledger must still open, for `ledger verify`. The first write then finds the damage.
        let head = db.head().unwrap_or_default();
        let high_water = Arc::new(Mutex::new(head.high_water()));
        let worker = Worker {
            connection: Some(db),
            high_water: high_water.clone(),
            lost: None,
            head,
            connect,
            clock,
            commit_seconds,
        };
        let thread = std::thread::Builder::new().name("store-writer".into());
        let thread = thread.spawn(move || worker.run(&queue)).map_err(failed)?;
        Ok(Self { running: Mutex::new(Some((sender, thread))), high_water })
    }

    pub fn high_water(&self) -> HighWater {
        *self.high_water.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn stop(&self) {
        let running = self.running.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some((sender, thread)) = running {
            drop(sender);
            if thread.thread().id() != std::thread::current().id() {
                drop(thread.join());
            }
        }
    }

    pub async fn submit<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        let command: Command = Box::new(move |tx| match tx.and_then(command) {
            Ok(value) => {
                Ok(Box::new(move |durable: Result<()>| drop(reply.send(durable.map(|()| value)))) as Finish)
            }
            Err(error) => {
                drop(reply.send(Err(error.clone())));
                Err(error)
            }
        });
        let running = self
            .running
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .as_ref()
            .map(|(sender, _)| sender.clone());
        running.ok_or_else(|| failed("the writer has stopped"))?.try_send(command).map_err(|error| {
            match error {
                TrySendError::Full(_) => Error::Overloaded,
                TrySendError::Disconnected(_) => failed("the writer has stopped"),
            }
        })?;
        answer.await.map_err(|_| failed("the write panicked"))?
    }
}

struct Worker {
    /// Dropped after any failure, which rolls back and makes the next batch connect afresh.
    connection: Option<Db>,
    /// As of the last commit here.
    head: Head,
    high_water: Arc<Mutex<HighWater>>,
    /// Once the store is known to have forgotten, nothing more is written until a restart.
    lost: Option<Error>,
    connect: Connect,
    clock: Clock,
    commit_seconds: Histogram,
}

impl Worker {
    fn run(mut self, queue: &Receiver<Command>) {
        while let Ok(first) = queue.recv() {
            let batch: Vec<_> = std::iter::once(first).chain(queue.try_iter()).take(MAX_BATCH).collect();
            let mut commands = batch.into_iter();
            let mut waiting = Vec::new();
            let started = Instant::now();
            let outcome = match &self.lost {
                Some(lost) => Err(lost.clone()),
                None => catch_unwind(AssertUnwindSafe(|| self.commit(&mut commands, &mut waiting)))
                    .unwrap_or_else(|_| Err(failed("a write panicked"))),
            };
            self.commit_seconds.observe(started.elapsed().as_secs_f64());
            if let Err(error) = &outcome {
                tracing::error!(%error, "a write failed");
                self.lost = matches!(error, Error::Lost(_)).then(|| error.clone());
                commands.for_each(|command| drop(command(Err(error.clone()))));
            }
            waiting.into_iter().for_each(|finish| finish(outcome.clone()));
        }
        if let Some(Err(error)) = self.connection.as_mut().map(|db| db.0.checkpoint()) {
            tracing::warn!(%error, "the write-ahead log was not checkpointed");
        }
    }

    /// A connection that has sat idle may have been closed, which is no reason to fail a batch.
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

    fn commit(
        &mut self,
        commands: &mut impl Iterator<Item = Command>,
        waiting: &mut Vec<Finish>,
    ) -> Result<()> {
        let (mut db, head) = self.begin()?;
        let mut tx = Tx { db: &mut db, now: self.clock.now(), head, tallies: Default::default() };
        for command in commands {
            waiting.push(command(Ok(&mut tx))?);
        }
        tx.flush_tallies()?;
        let head = tx.head;
        db.0.commit()?;
        *self.high_water.lock().unwrap_or_else(PoisonError::into_inner) = head.high_water();
        (self.connection, self.head) = (Some(db), head);
        Ok(())
    }
}
