//! Queries for ledger entries.

use counterfoil_verify::ledger::{Entry, EntryType};
use jiff::Timestamp;

use super::sql::{Row, params};
use super::{Db, Result, failed};
use crate::model::{Brief, Filter};

/// Selects the test vector's tag that applies to an entry. For an entry that can move money, it is the tag of the call
/// that made the purchase, which is the last one that was authorized.
const TAG: &str =
    "CASE WHEN type IN ('checkout.completed', 'payment.refunded', 'refund.reversed', 'payment.disputed')
    THEN (SELECT paid.exercise FROM ledger AS paid WHERE paid.quote_id = ledger.quote_id
          AND paid.type || '' = 'checkout.authorized' ORDER BY paid.seq + 0 DESC LIMIT 1)
    ELSE exercise END";

impl Db {
    pub fn last_seq(&mut self) -> Result<u64> {
        Ok(self.first("SELECT seq FROM ledger ORDER BY seq DESC LIMIT 1", &[], Row::number)?.unwrap_or(0))
    }

    /// Returns the sequence number and stored JSON text of each ledger entry that matches `filter`.
    pub fn entry_lines(&mut self, filter: &Filter) -> Result<Vec<(u64, String)>> {
        self.select_entries(filter, "seq, entry", |row| Ok((row.number()?, row.text()?)))
    }

    /// Returns each entry that matches `filter`, as it is counted and as it is stored.
    pub fn briefs(&mut self, filter: &Filter) -> Result<Vec<(Brief, String)>> {
        self.select_entries(filter, &format!("seq, entry, {TAG}"), |row| {
            let (seq, line) = (row.number()?, row.text()?);
            let brief = serde_json::from_str(&line).map_err(|_| unreadable(seq))?;
            Ok((Brief::tagged(brief, row.optional(Row::text)?.is_some()), line))
        })
    }

    fn select_entries<T>(
        &mut self,
        filter: &Filter,
        columns: &str,
        read: fn(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        if filter.from.is_none() && filter.until.is_none() {
            return self.select_by_seq(filter, columns, read);
        }
        let mut runs = self.runs_in_order_of_time()?;
        let mut lines = Vec::new();
        if filter.newest_first {
            runs.reverse();
        }
        for (start, end) in runs {
            let after = filter.from.map_or(Ok(start), |from| self.last_before(from, start, end))?;
            let last = filter.until.map_or(Ok(end), |until| self.last_before(until, start, end))?;
            lines.extend(self.select_by_seq(
                &Filter {
                    after: after.max(filter.after),
                    before: Some(filter.before.unwrap_or(u64::MAX).min(last + 1)),
                    limit: Some(filter.limit() - lines.len() as u64),
                    ..filter.clone()
                },
                columns,
                read,
            )?);
        }
        Ok(lines)
    }

    /// Splits the ledger wherever the clock was set back, into ranges within which time never goes backwards. Each
    /// range is `(sequence number before its first entry, sequence number of its last entry)`.
    fn runs_in_order_of_time(&mut self) -> Result<Vec<(u64, u64)>> {
        let statement = "SELECT seq - 1 FROM ledger WHERE type = ?1 ORDER BY seq";
        let mut ends = self.all(statement, params![EntryType::ClockCorrected.as_str()], Row::number)?;
        ends.push(self.last_seq()?);
        Ok(std::iter::once(0).chain(ends.clone()).zip(ends).collect())
    }

    fn select_by_seq<T>(
        &mut self,
        filter: &Filter,
        columns: &str,
        read: fn(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let after = filter.after;
        let before = filter.before.unwrap_or(u64::MAX);
        let mut statement = format!("SELECT {columns} FROM ledger WHERE seq > ?1 AND seq < ?2");
        let mut params = params![after, before, filter.limit()].to_vec();
        for (index, (column, value)) in filter.conditions().enumerate() {
            if value.contains('\0') {
                return Ok(Vec::new());
            }
            params.push(value.into());
            // `|| ''` stops the planner from using a column's index, so that it uses the first condition's, which is
            // the best.
            let unindexed = if index == 0 { "" } else { " || ''" };
            let slot = params.len();
            statement += &match column {
                "request_id" => format!(
                    " AND seq IN (SELECT seq FROM ledger WHERE request_id = ?{slot}
                      UNION ALL SELECT seq FROM ledger WHERE caller_request_id = ?{slot})"
                ),
                _ => format!(" AND {column}{unindexed} = ?{slot}"),
            };
        }
        if filter.is_untagged {
            statement += " AND exercise || '' IS NULL";
        }
        statement +=
            if filter.newest_first { " ORDER BY seq DESC LIMIT ?3" } else { " ORDER BY seq LIMIT ?3" };
        self.all(&statement, &params, read)
    }

    pub fn entries(&mut self, filter: &Filter) -> Result<Vec<Entry>> {
        let parse = |(seq, line): (u64, String)| serde_json::from_str(&line).map_err(|_| unreadable(seq));
        self.entry_lines(filter)?.into_iter().map(parse).collect()
    }

    /// Returns the `seq` of the last entry in `low + 1..=high` that is earlier than `at`, or `low` if none is. This is
    /// a binary search, so time must not go backwards within the range.
    fn last_before(&mut self, at: Timestamp, mut low: u64, mut high: u64) -> Result<u64> {
        while low < high {
            let middle = low.midpoint(high);
            // Every entry starts with its `seq` and then its `at`, so the rest need not be read.
            let statement = "SELECT substr(entry, 1, 64) FROM ledger WHERE seq > ?1 ORDER BY seq LIMIT 1";
            let start = self.first(statement, params![middle], Row::text)?.unwrap_or_default();
            if start.split('"').nth(5).and_then(|its| its.parse().ok()).is_some_and(|its: Timestamp| its < at)
            {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        Ok(low)
    }
}

fn unreadable(seq: u64) -> super::Error {
    failed(format!("ledger entry {seq} cannot be read; run `counterfoil ledger verify`"))
}
