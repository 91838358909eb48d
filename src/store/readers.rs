//! The pool of read-only database connections.

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::{Connect, Db, Result, failed};

/// The most reads at once on SQLite, where they need only the processor.
const EMBEDDED_READS: usize = 4;
/// The most reads at once on PostgreSQL, where they mostly wait for the network.
const REMOTE_READS: usize = 8;

/// A read with its result's type erased. Compiling the pool once for each of a hundred result types slows the build.
pub(super) type Query = Box<dyn FnOnce(&mut Db) -> Result<Answer> + Send>;
pub(super) type Answer = Box<dyn Any + Send>;

pub(super) fn erased<T: Send + 'static>(query: impl FnOnce(&mut Db) -> Result<T> + Send + 'static) -> Query {
    Box::new(|db| Ok(Box::new(query(db)?)))
}

/// Which threads run database reads.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reads {
    OnThreads,
    /// Database reads run on the caller's own thread, after yielding to other tasks. The simulation tests use this.
    InTurn,
}

pub(super) struct Readers {
    reads: Reads,
    pub connect: Connect,
    idle: Mutex<Vec<Db>>,
    turns: Arc<Semaphore>,
}

impl Readers {
    pub fn new(connect: Connect, reads: Reads, is_embedded: bool) -> Self {
        let turns = Semaphore::new(if is_embedded { EMBEDDED_READS } else { REMOTE_READS });
        Self { reads, connect, idle: Mutex::default(), turns: turns.into() }
    }

    pub async fn read(self: Arc<Self>, query: Query) -> Result<Answer> {
        if self.reads == Reads::InTurn {
            tokio::task::yield_now().await;
            return self.run(self.connection()?, query);
        }
        let turn = self.turns.clone().acquire_owned().await.map_err(failed)?;
        // Hold the permit until the caller takes the result, so that large results cannot pile up under load.
        let task = tokio::task::spawn_blocking(move || {
            self.run(self.connection()?, query).map(|answer| (answer, turn))
        });
        task.await.map_err(failed)?.map(|(answer, _)| answer)
    }

    pub async fn look_up(self: Arc<Self>, query: Query) -> Result<Answer> {
        let embedded = self.idle.lock().pop_if(|db| db.sql.is_embedded());
        match embedded {
            Some(db) => self.run(db, query),
            None => self.read(query).await,
        }
    }

    fn connection(&self) -> Result<Db> {
        let reused = self.idle.lock().pop();
        reused.map_or_else(|| (self.connect)().map(Db::new), Ok)
    }

    fn run(&self, mut db: Db, query: Query) -> Result<Answer> {
        // After a failure, drop this connection and the idle ones too, since they are probably broken as well.
        let answer = db.snapshot(query).inspect_err(|_| self.idle.lock().clear())?;
        self.idle.lock().push(db);
        Ok(answer)
    }
}
