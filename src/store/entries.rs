//! Queries for ledger entries.

use counterfoil_verify::ledger::{Entry, EntryType};
use jiff::Timestamp;

use super::sql::{Row, params};
use super::{Db, Result, failed};
use crate::model::Filter;

impl Db {
    pub fn last_seq(&mut self) -> Result<u64> {
        Ok(self.first("SELECT seq FROM ledger ORDER BY seq DESC LIMIT 1", &[], Row::number)?.unwrap_or(0))
    }

    /// Returns the sequence number and stored JSON text of each ledger entry that matches `filter`.
    pub fn entry_lines(&mut self, filter: &Filter) -> Result<Vec<(u64, String)>> {
        if filter.from.is_none() && filter.until.is_none() {
            return self.lines_by_seq(filter);
        }
        let mut runs = self.runs_in_order_of_time()?;
        let mut lines = Vec::new();
        if filter.newest_first {
            runs.reverse();
        }
        for (start, end) in runs {
            let after = filter.from.map_or(Ok(start), |from| self.last_before(from, start, end))?;
            let last = filter.until.map_or(Ok(end), |until| self.last_before(until, start, end))?;
            lines.extend(self.lines_by_seq(&Filter {
                after: after.max(filter.after),
                before: Some(filter.before.unwrap_or(u64::MAX).min(last + 1)),
                limit: Some(filter.limit() - lines.len() as u64),
                ..filter.clone()
            })?);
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

    fn lines_by_seq(&mut self, filter: &Filter) -> Result<Vec<(u64, String)>> {
        let after = filter.after;
        let before = filter.before.unwrap_or(u64::MAX);
        let mut statement = String::from("SELECT seq, entry FROM ledger WHERE seq > ?1 AND seq < ?2");
        let mut params = params![after, before, filter.limit()].to_vec();
        for (index, (column, value)) in filter.conditions().enumerate() {
            if value.contains('\0') {
                return Ok(Vec::new());
            }
            params.push(value.into());
            // `|| ''` stops the planner from using a column's index, so that it uses the first condition's, which is
            // the best.
            let unindexed = if index == 0 { "" } else { " || ''" };
            statement += &format!(" AND {column}{unindexed} = ?{}", params.len());
        }
        if filter.is_untagged {
            statement += " AND exercise || '' IS NULL";
        }
        statement +=
            if filter.newest_first { " ORDER BY seq DESC LIMIT ?3" } else { " ORDER BY seq LIMIT ?3" };
        self.all(&statement, &params, |row| Ok((row.number()?, row.text()?)))
    }

    pub fn entries(&mut self, filter: &Filter) -> Result<Vec<Entry>> {
        let parse = |(seq, line): (u64, String)| {
            serde_json::from_str(&line).map_err(|_| failed(format!("ledger entry {seq} cannot be read")))
        };
        self.entry_lines(filter)?.into_iter().map(parse).collect()
    }

    /// Returns the `seq` of the last entry in `low + 1..=high` that is earlier than `at`, or `low` if none is. This is
    /// a binary search, so time must not go backwards within the range.
    fn last_before(&mut self, at: Timestamp, mut low: u64, mut high: u64) -> Result<u64> {
        while low < high {
            let middle = low.midpoint(high);
            let found = self.entries(&Filter { after: middle, limit: Some(1), ..Filter::default() })?;
            if found.first().is_some_and(|entry| entry.at.parse().is_ok_and(|its: Timestamp| its < at)) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        Ok(low)
    }
}
