//! `Db`, the connection through which every statement of the store runs.

use std::collections::HashMap;

use super::Result;
use super::lookup::Prefetched;
use super::sql::{Param, Row, Sql};

/// A database connection, normally inside a transaction. The store's other files add its query methods.
pub(crate) struct Db {
    pub(super) sql: Box<dyn Sql>,
    /// The results that the open transaction has prefetched. Only snapshots and the writer's batches prefetch.
    pub(super) prefetched: Option<Prefetched>,
}

impl Db {
    pub(super) fn new(sql: Box<dyn Sql>) -> Self {
        Self { sql, prefetched: None }
    }

    pub(super) fn snapshot<T>(&mut self, query: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.sql.begin_read()?;
        self.prefetched = Some(Prefetched::default());
        let answer = query(self);
        self.prefetched = None;
        answer.and_then(|answer| self.sql.end_read().map(|()| answer))
    }

    /// Runs `work` in a write transaction of its own. Use it only before the store's writer has started.
    pub(super) fn transaction<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.sql.begin_write()?;
        let outcome = work(self)?;
        self.sql.commit().map(|()| outcome)
    }

    /// Drops every prefetched result that `statement` could change.
    fn drop_prefetched(&mut self, statement: &str) {
        if !statement.starts_with("SELECT") {
            self.prefetched.iter_mut().flat_map(|kept| kept.affected_by(statement)).for_each(HashMap::clear);
        }
    }

    pub(super) fn execute(&mut self, statement: &str, params: &[Param]) -> Result<()> {
        self.drop_prefetched(statement);
        self.sql.execute(statement, params)
    }

    fn query(&mut self, statement: &str, params: &[Param]) -> Result<Vec<Row>> {
        self.drop_prefetched(statement);
        self.sql.query(statement, params)
    }

    pub(super) fn all<T>(
        &mut self,
        statement: &str,
        params: &[Param],
        read: impl Fn(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.query(statement, params)?.iter_mut().map(read).collect()
    }

    pub(super) fn first<T>(
        &mut self,
        statement: &str,
        params: &[Param],
        read: impl Fn(&mut Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.query(statement, params)?.first_mut().map(read).transpose()
    }
}
