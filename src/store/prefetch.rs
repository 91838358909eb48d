//! Fetching the rows that a transaction will read, ahead of time and in one round trip.
//!
//! A prefetched result must never be stale. So a write drops every prefetched result that reads its table, and the next
//! read goes to the database. Only [`Db::execute_for`] drops less.

use std::collections::HashMap;

use super::lookup::{Lookup, Prefetched, Wanted};
use super::sql::{Param, Row};
use super::{Db, Result};

impl Db {
    /// Fetches the `wanted` rows in one round trip, and keeps them until the transaction ends. Outside a transaction it
    /// does nothing.
    pub fn prefetch(&mut self, Wanted(mut wanted): Wanted) -> Result<()> {
        let Some(Prefetched(kept)) = &mut self.prefetched else { return Ok(()) };
        wanted.retain(|(lookup, key)| !kept.get(lookup).is_some_and(|results| results.contains_key(key)));
        if wanted.is_empty() {
            return Ok(());
        }
        let queries: Vec<_> = wanted.iter().map(|(lookup, key)| (lookup.0, Param::Text(key))).collect();
        let results = self.sql.query_each(&queries)?;
        for ((lookup, key), rows) in wanted.into_iter().zip(results) {
            kept.entry(lookup).or_default().insert(key, rows);
        }
        Ok(())
    }

    /// Returns the rows of `lookup` for `key`: the prefetched ones if they are current, and otherwise the database's.
    pub(super) fn look_up(&mut self, lookup: Lookup, key: &str) -> Result<Vec<Row>> {
        let Some(rows) = self.prefetched_rows(lookup, key).cloned() else {
            return self.sql.query(lookup.0, &[Param::Text(key)]);
        };
        #[cfg(test)]
        abort_if_stale(lookup, &rows, &self.sql.query(lookup.0, &[Param::Text(key)])?);
        Ok(rows)
    }

    pub(super) fn look_up_one<T>(
        &mut self,
        lookup: Lookup,
        key: &str,
        read: impl Fn(&mut Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.look_up(lookup, key)?.first_mut().map(read).transpose()
    }

    /// Runs a write that changes only the prefetched results for `keys`, and drops only those. If it changes any other
    /// result, the caller must update that result itself.
    pub(super) fn execute_for(&mut self, keys: &[&str], statement: &str, params: &[Param]) -> Result<()> {
        for results in self.prefetched.iter_mut().flat_map(|kept| kept.affected_by(statement)) {
            keys.iter().for_each(|key| drop(results.remove(*key)));
        }
        self.sql.execute(statement, params)
    }

    pub(super) fn prefetched_results(&mut self, lookup: Lookup) -> Option<&mut HashMap<String, Vec<Row>>> {
        self.prefetched.as_mut()?.0.get_mut(&lookup)
    }

    pub(super) fn prefetched_rows(&mut self, lookup: Lookup, key: &str) -> Option<&mut Vec<Row>> {
        self.prefetched_results(lookup)?.get_mut(key)
    }

    /// Mirrors in a prefetched row an upsert that adds `change` to its first column. `new` is the row if there is none.
    pub(super) fn add_to_prefetched(&mut self, lookup: Lookup, key: &str, change: i64, new: &[Param]) {
        let Some(rows) = self.prefetched_rows(lookup, key) else { return };
        match rows.first_mut() {
            Some(row) => row.add_to_first(change),
            None => rows.push(Row::of(new)),
        }
    }
}

/// Lets the simulation compare every prefetched read with the database. It aborts because the writer survives a panic.
#[cfg(test)]
fn abort_if_stale(lookup: Lookup, prefetched: &[Row], stored: &[Row]) {
    let describe = |rows: &[Row]| match lookup {
        Lookup::USAGE => format!("{:?}", super::usage::totals(rows.to_vec())),
        _ => format!("{:?}", rows.iter().map(|row| row.0.as_slice()).collect::<Vec<_>>()),
    };
    let [prefetched, stored] = [prefetched, stored].map(describe);
    if prefetched != stored {
        use std::io::Write as _;
        drop(writeln!(
            std::io::stderr(),
            "the prefetched {lookup:?} is {prefetched}, but the database has {stored}"
        ));
        std::process::abort();
    }
}
