//! The pool of connections that only read.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Semaphore;

use super::{Connect, Db, Result, failed};

const THREADS: usize = 4;

pub(super) struct Readers {
    pub connect: Connect,
    idle: Mutex<Vec<Db>>,
    turns: Arc<Semaphore>,
}

impl Readers {
    pub fn new(connect: Connect) -> Self {
        Self { connect, idle: Mutex::default(), turns: Semaphore::new(THREADS).into() }
    }

    pub async fn read<T: Send + 'static>(
        self: Arc<Self>,
        query: impl FnOnce(&mut Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = self.turns.clone().acquire_owned().await.map_err(failed)?;
        let task = tokio::task::spawn_blocking(move || {
            let reused = self.idle().pop();
            let db = reused.map_or_else(|| (self.connect)().map(Db::new), Ok)?;
            // The turn ends only once the answer is taken, so that large answers cannot pile up under load.
            self.run(db, query).map(|answer| (answer, turn))
        });
        task.await.map_err(failed)?.map(|(answer, _)| answer)
    }

    pub async fn look_up<T: Send + 'static>(
        self: Arc<Self>,
        query: impl FnOnce(&mut Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let embedded = self.idle().pop_if(|db| db.0.is_embedded());
        match embedded {
            Some(db) => self.run(db, query),
            None => self.read(query).await,
        }
    }

    fn run<T>(&self, mut db: Db, query: impl FnOnce(&mut Db) -> Result<T>) -> Result<T> {
        // A connection that failed is dropped, and so are its idle peers, which likely share its fate.
        let answer = db.snapshot(query).inspect_err(|_| self.idle().clear())?;
        self.idle().push(db);
        Ok(answer)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Db>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
