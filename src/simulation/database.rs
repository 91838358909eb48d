//! The database that all simulated instances share, with failures injected according to the seed.
//!
//! No transaction spans an `await` and the simulation has one thread, so all connections can share one real connection.

use std::sync::Arc;

use parking_lot::Mutex;

use super::world::Life;
use crate::config::Secret;
use crate::store::{self, Connect, Param, Row, Sql, Sqlite};

enum Backend {
    Sqlite(Sqlite),
    Postgres(Box<dyn Sql>),
}

#[derive(Clone)]
pub struct Database(Arc<Mutex<Backend>>);

impl Database {
    /// Creates an in-memory SQLite database, or a fresh PostgreSQL schema if `COUNTERFOIL_TEST_POSTGRES` is set.
    pub fn new() -> Self {
        let backend = match std::env::var("COUNTERFOIL_TEST_POSTGRES") {
            Err(_) => Backend::Sqlite(Sqlite::in_memory().unwrap()),
            Ok(url) => {
                let schema = format!("test_{}", uuid::Uuid::new_v4().simple());
                let mut sql = store::postgres(&Secret(format!("{url}?options=-csearch_path%3D{schema}")))
                    .unwrap()()
                .unwrap();
                sql.query(&format!("CREATE SCHEMA {schema}"), &[]).unwrap();
                Backend::Postgres(sql)
            }
        };
        Self(Arc::new(Mutex::new(backend)))
    }

    pub fn connect(&self, life: &Life) -> Connect {
        let database = self.clone();
        let life = life.clone();
        Arc::new(move || {
            Ok(Box::new(Connection { database: database.clone(), life: life.clone(), open: None }))
        })
    }

    /// Returns a copy of the database to roll back to, or `None` on PostgreSQL, which cannot be copied.
    pub fn copy(&self) -> Option<Sqlite> {
        let Backend::Sqlite(ours) = &*self.0.lock() else { return None };
        let mut copy = Sqlite::in_memory().unwrap();
        copy.overwrite_with(ours).unwrap();
        Some(copy)
    }

    pub fn roll_back_to(&self, copy: &Sqlite) {
        if let Backend::Sqlite(ours) = &mut *self.0.lock() {
            ours.overwrite_with(copy).unwrap();
        }
    }

    fn with<T: Send>(&self, work: impl FnOnce(&mut dyn Sql) -> T + Send) -> T {
        match &mut *self.0.lock() {
            Backend::Sqlite(sql) => work(sql),
            // The PostgreSQL client has its own async runtime, which cannot run inside the simulation's.
            Backend::Postgres(sql) => {
                std::thread::scope(|scope| scope.spawn(|| work(&mut **sql)).join().unwrap())
            }
        }
    }
}

#[derive(PartialEq)]
enum Transaction {
    Read,
    Write,
}

struct Connection {
    database: Database,
    life: Life,
    open: Option<Transaction>,
}

impl Connection {
    fn step(&self, one_in: u64) -> store::Result<()> {
        if self.life.fails(one_in) { Err(store::failed("injected")) } else { Ok(()) }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.open.is_some() {
            drop(self.database.with(|sql| sql.roll_back()));
        }
    }
}

impl Sql for Connection {
    fn begin_write(&mut self) -> store::Result<()> {
        self.open = Some(Transaction::Write);
        self.database.with(|sql| sql.begin_write())
    }

    fn begin_migration(&mut self) -> store::Result<()> {
        self.open = Some(Transaction::Write);
        self.database.with(|sql| sql.begin_migration())
    }

    fn begin_read(&mut self) -> store::Result<()> {
        self.step(60)?;
        self.open = Some(Transaction::Read);
        self.database.with(|sql| sql.begin_read())
    }

    /// Commits the transaction. An injected fault can fail a write before it commits, or report a failure after it has.
    fn commit(&mut self) -> store::Result<()> {
        let is_write = self.open == Some(Transaction::Write);
        if is_write {
            self.step(20)?;
        }
        self.database.with(|sql| sql.commit())?;
        self.open = None;
        if is_write { self.step(25) } else { Ok(()) }
    }

    /// Executes a statement, or injects a failure. A failure rolls back the other commands in the same batch, which the
    /// writer then runs again.
    fn execute(&mut self, statement: &str, params: &[Param]) -> store::Result<()> {
        if self.life.world.lock().fault(200) {
            return Err(store::Error::Statement("injected".into()));
        }
        self.database.with(|sql| sql.execute(statement, params))
    }

    fn roll_back(&mut self) -> store::Result<()> {
        self.open = None;
        self.database.with(|sql| sql.roll_back())
    }

    fn has_head_row(&self) -> bool {
        matches!(*self.database.0.lock(), Backend::Postgres(_))
    }

    fn query(&mut self, statement: &str, params: &[Param]) -> store::Result<Vec<Row>> {
        self.database.with(|sql| sql.query(statement, params))
    }

    fn schema_version(&mut self) -> store::Result<usize> {
        self.database.with(|sql| sql.schema_version())
    }

    fn migrate(&mut self, version: usize, migration: &store::Migration) -> store::Result<()> {
        self.database.with(|sql| sql.migrate(version, migration))
    }
}
