//! The PostgreSQL backend. The lock on one row serializes all writers, so transactions behave as they do on SQLite.

use std::collections::HashMap;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, SimpleQueryMessage, Statement};

use super::postgres_url::Address;
use super::sql::{Cell, Migration, Param, Row, Sql};
use super::{Error, Result, failed};

/// The timeout for one round trip to PostgreSQL, so that an unresponsive server cannot block a call forever.
const DEADLINE: Duration = Duration::from_secs(15);
/// The timeout during a migration, which can rewrite a large store, or wait for another instance to.
const MIGRATION_DEADLINE: Duration = Duration::from_hours(24);
/// The timeout for a rollback. It is short because the connection may be the reason for rolling back.
const ROLLBACK_DEADLINE: Duration = Duration::from_secs(1);
/// The most statements in one round trip. A full batch of purchases has fewer.
const MAX_DEFERRED: usize = 2048;
const BEGIN_WRITE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";
const LOCK: &str = "SELECT seq FROM head WHERE id = 1 FOR UPDATE";

/// The settings for each connection. The timeouts make a frozen instance release the write lock. Sequential scans are
/// off because every statement has an index, which a plan cached while a table is small would ignore.
const SESSION: &str = "
    SET lock_timeout = '10s'; SET idle_in_transaction_session_timeout = '8s'; SET tcp_user_timeout = '8s';
    SET enable_seqscan = off; SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

/// Converts a driver error, keeping only the server's main message, because the detail can contain a row's data.
impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        match error.as_db_error() {
            // These SQLSTATE classes are bad data, a constraint violation, and an error raised by the schema's
            // triggers.
            Some(said) if ["22", "23", "P0"].iter().any(|class| said.code().code().starts_with(class)) => {
                Self::Statement(said.message().into())
            }
            Some(said) => failed(said.message()),
            None => failed(format!("{:#}", anyhow::Error::from(error))),
        }
    }
}

pub(super) struct Postgres {
    client: Client,
    /// The async runtime that drives this connection. It runs only while a method blocks on it, on the caller's thread.
    runtime: Option<Runtime>,
    statements: HashMap<String, Statement>,
    /// The SQL statements not yet sent, each with its parameters. They go with the next query or the commit, all in one
    /// round trip.
    deferred: Vec<(Statement, Vec<Cell>)>,
    deadline: Duration,
    /// Whether the open transaction holds the write lock, and has so far only read.
    has_only_locked: bool,
}

impl Postgres {
    /// Opens a PostgreSQL connection. If `is_first`, it first checks that the server is not a transaction-mode pooler.
    pub fn open(address: &Address, is_first: bool) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
        let client = wait(Some(&runtime), DEADLINE, address.connect())?;
        if is_first {
            wait(Some(&runtime), DEADLINE, check_not_shared(&client, address))?;
        }
        let postgres = Self {
            client,
            runtime: Some(runtime),
            statements: HashMap::new(),
            deferred: Vec::new(),
            deadline: DEADLINE,
            has_only_locked: false,
        };
        postgres.script(SESSION).map(|()| postgres)
    }

    fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        wait(self.runtime.as_ref(), self.deadline, work)
    }

    fn script(&self, script: &str) -> Result<()> {
        self.wait(async { Ok(self.client.batch_execute(script).await?) })
    }

    fn has_table(&mut self, name: &str) -> Result<bool> {
        let statement =
            "SELECT tablename FROM pg_tables WHERE schemaname = current_schema() AND tablename = ?1";
        Ok(!self.query(statement, &[Param::Text(name)])?.is_empty())
    }

    fn defer(&mut self, text: &str, params: &[Param]) -> Result<()> {
        self.has_only_locked &= text.starts_with("SELECT");
        let statement = match self.statements.get(text) {
            Some(statement) => statement.clone(),
            None => {
                let numbered = numbered(text);
                let types = params.iter().map(type_of).collect::<Vec<_>>();
                let prepare = async { Ok(self.client.prepare_typed(&numbered, &types).await?) };
                let statement = self.wait(prepare)?;
                self.statements.entry(text.into()).or_insert(statement).clone()
            }
        };
        self.deferred.push((statement, params.iter().map(Cell::from).collect()));
        Ok(())
    }

    /// Sends all deferred statements in one round trip, and returns the rows of the last `count`.
    fn flush(&mut self, count: usize) -> Result<Vec<Vec<Row>>> {
        let deferred = std::mem::take(&mut self.deferred);
        self.wait(async {
            let mut results = Vec::with_capacity(count);
            for (index, reply) in send(&self.client, &deferred)?.into_iter().enumerate() {
                let rows = reply.await?;
                if index + count >= deferred.len() {
                    results.push(rows.iter().map(cells).collect::<Result<_>>()?);
                }
            }
            Ok(results)
        })
    }
}

type Reply = std::result::Result<Vec<tokio_postgres::Row>, tokio_postgres::Error>;

/// Queues `statements` on the connection in order, and returns a future for each one's reply.
fn send(client: &Client, statements: &[(Statement, Vec<Cell>)]) -> Result<Vec<impl Future<Output = Reply>>> {
    let mut replies = Vec::with_capacity(statements.len());
    for (statement, cells) in statements {
        let params: Vec<_> = cells.iter().zip(statement.params()).map(bound).collect();
        let mut reply = Box::pin(async move { client.query(statement, &params).await });
        // The first poll queues the request. If it fails unsent, no later statement may be sent, least of all the commit.
        if let Poll::Ready(early) = reply.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return Err(
                early.map_or_else(Error::from, |_| failed("a statement was answered before it was sent"))
            );
        }
        replies.push(reply);
    }
    Ok(replies)
}

/// Fails if the connection goes through a pooler in transaction mode. Such a pooler is detected when two clients get
/// the same server process, or one client gets two.
async fn check_not_shared(client: &Client, address: &Address) -> Result<()> {
    let process = async |client: &Client| {
        let replies = client.simple_query("SELECT pg_backend_pid(), pg_postmaster_start_time()").await?;
        Ok::<_, Error>(replies.iter().find_map(|reply| match reply {
            SimpleQueryMessage::Row(row) => {
                Some([0, 1].map(|column| row.try_get(column).ok().flatten().map(String::from)))
            }
            _ => None,
        }))
    };
    let ours = process(client).await?;
    if process(&address.connect().await?).await? == ours || process(client).await? != ours {
        return Err(failed(
            "DATABASE_URL leads to a pooler in transaction mode, which breaks prepared statements and locks; use its session mode, or connect directly",
        ));
    }
    Ok(())
}

/// Shuts the runtime down in the background, because a normal drop blocks, which is not allowed in async code.
impl Drop for Postgres {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

fn wait<T>(
    runtime: Option<&Runtime>,
    deadline: Duration,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let runtime = runtime.ok_or_else(|| failed("the connection is closed"))?;
    let timed = runtime.block_on(async { tokio::time::timeout(deadline, work).await });
    timed.map_err(|_| failed(format!("PostgreSQL did not answer within {} s", deadline.as_secs())))?
}

/// Rewrites the parameters `?1`, `?2` as `$1`, `$2`. A question mark in a string literal is left alone.
fn numbered(statement: &str) -> String {
    let pieces = statement.split('\'').enumerate();
    let pieces =
        pieces.map(|(index, piece)| if index % 2 == 0 { piece.replace('?', "$") } else { piece.into() });
    pieces.collect::<Vec<_>>().join("'")
}

fn type_of(param: &Param) -> Type {
    match param {
        Param::Null => Type::UNKNOWN,
        Param::Int(_) => Type::INT8,
        Param::Text(_) => Type::TEXT,
        Param::Blob(_) => Type::BYTEA,
    }
}

fn bound<'a>((cell, kind): (&'a Cell, &Type)) -> &'a (dyn ToSql + Sync) {
    match cell {
        Cell::Null if *kind == Type::INT8 => &None::<i64>,
        Cell::Null if *kind == Type::BYTEA => &None::<&[u8]>,
        Cell::Null => &None::<&str>,
        Cell::Int(number) => number,
        Cell::Text(text) => text,
        Cell::Blob(bytes) => bytes,
    }
}

fn cells(row: &tokio_postgres::Row) -> Result<Row> {
    let cell = |(index, column): (usize, &tokio_postgres::Column)| {
        let value = match *column.type_() {
            Type::INT8 => row.try_get::<_, Option<_>>(index)?.map(Cell::Int),
            Type::BYTEA => row.try_get::<_, Option<_>>(index)?.map(Cell::Blob),
            _ => row.try_get::<_, Option<_>>(index)?.map(Cell::Text),
        };
        Ok(value.unwrap_or(Cell::Null))
    };
    Ok(Row(row.columns().iter().enumerate().map(cell).collect::<Result<Vec<_>>>()?.into_iter()))
}

impl Sql for Postgres {
    /// Begins a transaction and takes the write lock. Under READ COMMITTED each later statement takes a fresh snapshot,
    /// and so sees what the lock's previous holder wrote.
    fn begin_write(&mut self) -> Result<()> {
        self.defer(BEGIN_WRITE, &[])?;
        self.has_only_locked = true;
        self.defer(LOCK, &[])
    }

    /// Takes an advisory lock, which needs no table, and is the write lock of releases 0.1 and 0.2. It also takes the
    /// current write lock if the schema has it.
    fn begin_migration(&mut self) -> Result<()> {
        self.deadline = MIGRATION_DEADLINE;
        self.defer(BEGIN_WRITE, &[])?;
        self.defer("SET LOCAL lock_timeout = 0", &[])?;
        self.defer(
            "SELECT pg_advisory_xact_lock(hashtext('counterfoil'), hashtext(coalesce(current_schema(), '')))",
            &[],
        )?;
        if self.has_table("head")? { self.defer(LOCK, &[]) } else { Ok(()) }
    }

    fn begin_read(&mut self) -> Result<()> {
        self.defer("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", &[])
    }

    fn commit(&mut self) -> Result<()> {
        // Locking a row counts as a write, so a commit would wait for the disk and the standby with nothing to save.
        self.query(if self.has_only_locked { "ROLLBACK" } else { "COMMIT" }, &[])?;
        self.deadline = DEADLINE;
        Ok(())
    }

    fn end_read(&mut self) -> Result<()> {
        self.defer("COMMIT", &[])?;
        let deferred = std::mem::take(&mut self.deferred);
        self.wait(async {
            drop(send(&self.client, &deferred)?);
            // Yielding lets the connection's task write the request. The reply is skipped at the next use.
            tokio::task::yield_now().await;
            Ok(())
        })
    }

    fn roll_back(&mut self) -> Result<()> {
        self.deferred.clear();
        wait(self.runtime.as_ref(), ROLLBACK_DEADLINE, async {
            Ok(self.client.batch_execute("ROLLBACK").await?)
        })
    }

    fn has_head_row(&self) -> bool {
        true
    }

    fn execute(&mut self, statement: &str, params: &[Param]) -> Result<()> {
        self.defer(statement, params)?;
        if self.deferred.len() >= MAX_DEFERRED {
            self.flush(0)?;
        }
        Ok(())
    }

    fn query(&mut self, statement: &str, params: &[Param]) -> Result<Vec<Row>> {
        self.defer(statement, params)?;
        Ok(self.flush(1)?.pop().unwrap_or_default())
    }

    fn query_each(&mut self, queries: &[(&str, Param)]) -> Result<Vec<Vec<Row>>> {
        queries.iter().try_for_each(|(statement, key)| self.defer(statement, &[*key]))?;
        self.flush(queries.len())
    }

    fn schema_version(&mut self) -> Result<usize> {
        if !self.has_table("schema_version")? {
            return Ok(0);
        }
        let mut rows = self.query("SELECT max(version) FROM schema_version", &[])?;
        rows.first_mut().map_or(Ok(0), Row::number)?.try_into().map_err(failed)
    }

    fn migrate(&mut self, version: usize, migration: &Migration) -> Result<()> {
        self.has_only_locked = false;
        self.flush(0)?;
        self.script(migration.postgres)?;
        self.script(&format!("INSERT INTO schema_version VALUES ({version})"))
    }
}
