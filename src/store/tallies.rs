//! Hourly counts of sales, refunds and refusals.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::sql::params;
use super::{Db, Result, failed};
use crate::model::{Event, Tally, TallyKind};

const HOUR_MILLISECONDS: i64 = 3_600_000;

/// What one transaction adds: entries and their sum, by kind, label and step.
#[derive(Default)]
pub(super) struct PendingTallies(BTreeMap<(TallyKind, &'static str, u8), (u64, u64)>);

impl PendingTallies {
    pub fn add(&mut self, event: &Event) {
        if let Some((kind, label, step, amount)) = event.tally() {
            let (entries, sum) = self.0.entry((kind, label, step)).or_default();
            (*entries, *sum) = (*entries + 1, sum.saturating_add(amount));
        }
    }

    pub fn write(self, db: &mut Db, now: Timestamp) -> Result<()> {
        let hour = now.as_millisecond() / HOUR_MILLISECONDS * HOUR_MILLISECONDS;
        self.0.into_iter().try_for_each(|((kind, label, step), (entries, amount))| {
            db.execute(
                "INSERT INTO tallies (hour, kind, label, step, entries, amount) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                 ON CONFLICT (hour, kind, label, step)
                 DO UPDATE SET entries = tallies.entries + ?5, amount = tallies.amount + ?6",
                params![hour, <&str>::from(kind), label, u64::from(step), entries, amount],
            )
        })
    }
}

impl Db {
    pub fn tallies(&mut self, from: Timestamp) -> Result<Vec<Tally>> {
        let statement = "SELECT hour, kind, label, step, entries, amount FROM tallies WHERE hour >= ?1";
        self.all(statement, params![from], |row| {
            let (hour, kind, label) = (row.time()?, row.text()?.parse().map_err(failed)?, row.text()?);
            Ok(Tally {
                hour,
                kind,
                label,
                step: row.number()?,
                entries: row.number()?,
                amount: row.number()?,
            })
        })
    }
}
