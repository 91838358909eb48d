//! The one thread that writes.

use std::ops::{Deref, DerefMut};
use std::sync::mpsc::{self, Receiver, SyncSender, TrySendError};
use std::time::Instant;

use jiff::Timestamp;
use prometheus_client::metrics::histogram::Histogram;
use tokio::sync::oneshot;

use super::entries::Head;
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
    /// Never before the last entry's time, so that the ledger stays in order.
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

pub(super) struct Writer(SyncSender<Command>);

impl Writer {
    pub fn start(db: Db, connect: Connect, clock: Clock, commit_seconds: Histogram) -> Result<Self> {
        let (sender, queue) = mpsc::sync_channel(QUEUE);
        let thread = std::thread::Builder::new().name("store-writer".into());
        thread
            .spawn(move || {
                Worker { connection: Some(db), head: Head::default(), connect, clock, commit_seconds }
                    .run(&queue)
            })
            .map_err(failed)?;
        Ok(Self(sender))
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
        self.0.try_send(command).map_err(|error| match error {
            TrySendError::Full(_) => Error::Overloaded,
            TrySendError::Disconnected(_) => failed("the writer has stopped"),
        })?;
        answer.await.map_err(|_| failed("the writer has stopped"))?
    }
}

struct Worker {
    /// Dropped after any failure, which rolls back and makes the next batch connect afresh.
    connection: Option<Db>,
    /// As of the last commit here.
    head: Head,
    connect: Connect,
    clock: Clock,
    commit_seconds: Histogram,
}

impl Worker {
    fn run(mut self, queue: &Receiver<Command>) {
        while let Ok(first) = queue.recv() {
            let mut commands = std::iter::once(first).chain(queue.try_iter()).take(MAX_BATCH);
            let mut waiting = Vec::new();
            let started = Instant::now();
            let outcome = self.commit(&mut commands, &mut waiting);
            self.commit_seconds.observe(started.elapsed().as_secs_f64());
            if let Err(error) = &outcome {
                tracing::error!(%error, "a write failed");
                commands.for_each(|command| drop(command(Err(error.clone()))));
            }
            waiting.into_iter().for_each(|finish| finish(outcome.clone()));
        }
    }

    /// A connection that has sat idle may have been closed, which is no reason to fail a batch.
    fn begin(&mut self) -> Result<(Db, Head)> {
        let begin = |mut db: Db| {
            db.0.begin_write()?;
            // Another process may have appended since, so the head is read inside the transaction.
            db.head_unless(self.head.clone()).map(|head| (db, head))
        };
        if let Some(Ok(begun)) = self.connection.take().map(begin) {
            return Ok(begun);
        }
        let mut db = Db::new((self.connect)()?);
        if !db.extends(&self.head)? {
            return Err(failed(format!(
                "the database has lost ledger entry {}, and with it perhaps purchases; run `counterfoil restore --mark`, then restart every instance",
                self.head.seq()
            )));
        }
        begin(db)
    }

    fn commit(
        &mut self,
        commands: &mut impl Iterator<Item = Command>,
        waiting: &mut Vec<Finish>,
    ) -> Result<()> {
        let (mut db, head) = self.begin()?;
        let mut tx =
            Tx { db: &mut db, now: self.clock.now().max(head.at), head, tallies: Default::default() };
        for command in commands {
            waiting.push(command(Ok(&mut tx))?);
        }
        tx.flush_tallies()?;
        let head = tx.head;
        db.0.commit()?;
        (self.connection, self.head) = (Some(db), head);
        Ok(())
    }
}
