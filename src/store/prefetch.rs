//! Fetching the rows that a transaction will read, ahead of time and in one round trip.
//!
//! A prefetched result must never be stale. So a write drops every prefetched result that reads its table, and the next
//! read goes to the database. Only [`Db::execute_for`] drops less.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::sql::{Param, Row};
use super::{Db, Result, attempts, head, usage};

/// A query that takes one key, such as a quote id, and can be prefetched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lookup {
    /// The ledger's head on PostgreSQL. The key is the number of the newest entry that this instance has seen.
    Head,
    /// A checkout, by quote id.
    Session,
    /// A checkout's version if it is open, by quote id.
    OpenVersion,
    /// An idempotency record, by the key's id.
    IdempotencyRecord,
    /// The number and size of a checkout's idempotency records, by quote id.
    ReplyTotals,
    /// The number of payment attempts, by quote id.
    AttemptCount,
    /// The payment attempts that were not abandoned, by quote id.
    Attempts,
    /// The paid or unfinished payment attempts that used a closed checkout mandate, by that mandate's id.
    AttemptsByClosing,
    /// How often an unfinished payment attempt has been retried, by attempt id.
    Resumes,
    /// The spending under a mandate or a daily quota, by its id.
    Usage,
    /// An item's units sold and stock count, by item id.
    Stock,
    /// A counter, by name.
    Counter,
    /// A payment on the processor's hosted page, by attempt id.
    HostedPayment,
    /// An order in the merchant's own system, by its record's id.
    BackendOrder,
    /// A checkout's live order in the merchant's own system, by quote id.
    LiveBackendOrder,
}

impl Lookup {
    fn statement(self) -> &'static str {
        match self {
            Self::Head => head::SELECT_ROW,
            Self::Session => "SELECT body, is_paying FROM sessions WHERE quote_id = ?1",
            Self::OpenVersion => "SELECT open_version FROM sessions WHERE quote_id = ?1",
            Self::IdempotencyRecord => "SELECT kind, request, quote_id, reply FROM replies WHERE id = ?1",
            Self::ReplyTotals => {
                "SELECT count(*), CAST(sum(octet_length(reply)) AS BIGINT) FROM replies WHERE quote_id = ?1"
            }
            Self::AttemptCount => "SELECT count(*) FROM attempts WHERE quote_id = ?1",
            Self::Attempts => &attempts::SELECT_BY_QUOTE,
            Self::AttemptsByClosing => {
                "SELECT id FROM attempts WHERE closing = ?1 AND state IN ('reserved', 'paid')"
            }
            Self::Resumes => "SELECT resumes FROM attempts WHERE id = ?1 AND state = 'reserved'",
            Self::Usage => usage::SELECT,
            Self::Stock => "SELECT taken, baseline FROM stock WHERE item_id = ?1",
            Self::Counter => "SELECT value FROM counters WHERE name = ?1",
            Self::HostedPayment => "SELECT body FROM handoffs WHERE id = ?1",
            Self::BackendOrder => "SELECT body FROM bookings WHERE id = ?1",
            Self::LiveBackendOrder => "SELECT body FROM bookings WHERE live_quote = ?1",
        }
    }
}

/// The lookups to prefetch, each with its key. One that is left out costs a round trip, and is still answered correctly.
#[derive(Default)]
pub(crate) struct Wanted(BTreeSet<(Lookup, String)>);

impl Wanted {
    pub fn add(&mut self, lookup: Lookup, key: impl Into<String>) {
        self.0.insert((lookup, key.into()));
    }

    pub(super) fn remove_all(&mut self, unwanted: Lookup) {
        self.0.retain(|(lookup, _)| *lookup != unwanted);
    }
}

/// The prefetched results of one transaction, by lookup and key.
#[derive(Default)]
pub(super) struct Prefetched(BTreeMap<Lookup, HashMap<String, Vec<Row>>>);

impl Prefetched {
    /// Returns the results that `statement` could change. They are all of them, if its table cannot be told.
    fn affected_by(&mut self, statement: &str) -> impl Iterator<Item = &mut HashMap<String, Vec<Row>>> {
        let rest =
            ["INSERT INTO ", "UPDATE ", "DELETE FROM "].iter().find_map(|verb| statement.strip_prefix(verb));
        let table = rest.and_then(|rest| rest.split_whitespace().next()).unwrap_or_default();
        self.0
            .iter_mut()
            .filter(move |(lookup, _)| lookup.statement().contains(table))
            .map(|(_, results)| results)
    }
}

impl Db {
    /// Fetches the `wanted` rows in one round trip, and keeps them until the transaction ends. Outside a transaction it
    /// does nothing.
    pub fn prefetch(&mut self, Wanted(mut wanted): Wanted) -> Result<()> {
        let Some(Prefetched(kept)) = &mut self.prefetched else { return Ok(()) };
        wanted.retain(|(lookup, key)| !kept.get(lookup).is_some_and(|results| results.contains_key(key)));
        if wanted.is_empty() {
            return Ok(());
        }
        let queries: Vec<_> =
            wanted.iter().map(|(lookup, key)| (lookup.statement(), Param::Text(key))).collect();
        let results = self.sql.query_each(&queries)?;
        for ((lookup, key), rows) in wanted.into_iter().zip(results) {
            kept.entry(lookup).or_default().insert(key, rows);
        }
        Ok(())
    }

    /// Returns the rows of `lookup` for `key`: the prefetched ones if they are current, and otherwise the database's.
    pub(super) fn look_up(&mut self, lookup: Lookup, key: &str) -> Result<Vec<Row>> {
        let Some(rows) = self.prefetched_rows(lookup, key).cloned() else {
            return self.sql.query(lookup.statement(), &[Param::Text(key)]);
        };
        #[cfg(test)]
        abort_if_stale(lookup, &rows, &self.sql.query(lookup.statement(), &[Param::Text(key)])?);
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

    /// Drops every prefetched result that `statement` could change.
    pub(super) fn drop_prefetched(&mut self, statement: &str) {
        if !statement.starts_with("SELECT") {
            self.prefetched.iter_mut().flat_map(|kept| kept.affected_by(statement)).for_each(HashMap::clear);
        }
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
        Lookup::Usage => format!("{:?}", usage::totals(rows.to_vec())),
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
