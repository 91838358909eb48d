//! Hourly counts of sales, refunds and refusals, so that the console never scans the ledger.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::sql::params;
use super::{Db, Result, Tx};
use crate::ledger::{Entry, EntryType};

const HOUR_MILLISECONDS: i64 = 3_600_000;

/// What one transaction adds: entries and their sum, by kind, label and step.
#[derive(Default)]
pub(super) struct Pending(BTreeMap<(&'static str, String, u64), (u64, u64)>);

pub(crate) struct Tally {
    pub hour: Timestamp,
    /// `sale`, `return`, `recovery` (of a return) or `refusal`.
    pub kind: String,
    /// A refusal's reason, or else the currency.
    pub label: String,
    /// 0 outside the checks.
    pub step: u64,
    pub entries: u64,
    pub amount: u64,
}

impl Pending {
    pub fn add(&mut self, entry: &Entry) {
        let (key, amount) = match (entry.fact("reason"), entry.direction().zip(entry.amount())) {
            // An unknown outcome is not a refusal yet, and most end as sales.
            _ if entry.is(EntryType::PaymentAmbiguous) => return,
            (Some(reason), _) => (("refusal", reason.into(), entry.step().unwrap_or(0)), 0),
            (None, Some((direction, amount))) => {
                let came_in = if entry.is(EntryType::CheckoutCompleted) { "sale" } else { "recovery" };
                (
                    (if direction > 0 { came_in } else { "return" }, amount.currency().to_string(), 0),
                    amount.minor(),
                )
            }
            (None, None) => return,
        };
        let (entries, sum) = self.0.entry(key).or_default();
        (*entries, *sum) = (*entries + 1, sum.saturating_add(amount));
    }
}

impl Tx<'_> {
    pub(super) fn flush_tallies(&mut self) -> Result<()> {
        let hour = self.now.as_millisecond() / HOUR_MILLISECONDS * HOUR_MILLISECONDS;
        for ((kind, label, step), (entries, amount)) in std::mem::take(&mut self.tallies.0) {
            self.execute(
                "INSERT INTO tallies (hour, kind, label, step, entries, amount) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                 ON CONFLICT (hour, kind, label, step)
                 DO UPDATE SET entries = tallies.entries + ?5, amount = tallies.amount + ?6",
                params![hour, kind, &label, step, entries, amount],
            )?;
        }
        Ok(())
    }
}

impl Db {
    pub fn tallies(&mut self, from: Timestamp) -> Result<Vec<Tally>> {
        let statement = "SELECT hour, kind, label, step, entries, amount FROM tallies WHERE hour >= ?1";
        self.all(statement, params![from], |row| {
            let (hour, kind, label) = (row.time()?, row.text()?, row.text()?);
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
