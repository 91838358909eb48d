//! The ledger's counts for each hour, day and month, so that a summary need not read every entry.
//!
//! They are worked out from the entries after the fact, so no sale waits for them, and they can always be rebuilt.

use std::collections::BTreeMap;

use counterfoil_verify::money::Currency;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::sql::{from_json, params, to_json};
use super::{Command, Db, Result, Tx, failed};
use crate::model::{Bucket, Class, Counter, Counts, Dimension, Tally};

const TALLIED: &str = "tallied";

/// How far the stored counts have got.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Tallied {
    /// The last entry that is counted.
    pub seq: u64,
    /// The time zone whose days and months the counts are for.
    pub zone: String,
    pub counter: Counter,
}

impl Db {
    /// Returns how far the counts have got. Counts for another time zone are of no use, so they have got nowhere.
    pub fn tallied(&mut self, zone: &str) -> Result<Tallied> {
        let stored = self.setting(TALLIED)?.map(|text| from_json::<Tallied>(&text)).transpose()?;
        Ok(stored
            .filter(|stored| stored.zone == zone)
            .unwrap_or(Tallied { zone: zone.into(), ..Tallied::default() }))
    }

    /// Returns the counts of the buckets that start from `from` and before `until`. With no dimension there is a tally for
    /// each bucket, and otherwise one for each label.
    pub fn tallies(
        &mut self,
        dimension: Dimension,
        (bucket, from, until): (Bucket, Timestamp, Timestamp),
    ) -> Result<Vec<Tally>> {
        let sums = ["calls", "refusals", "sales", "sold", "returned"]
            .map(|name| format!("CAST(sum({name}) AS BIGINT)"));
        let statement = format!(
            "SELECT min(start), label, class, currency, {} FROM tallies
             WHERE bucket = ?1 AND dimension = ?2 AND start >= ?3 AND start < ?4 GROUP BY {}label, class, currency",
            sums.join(", "),
            if dimension == Dimension::Nothing { "start, " } else { "" }
        );
        self.all(&statement, params![<&str>::from(bucket), <&str>::from(dimension), from, until], |row| {
            Ok(Tally {
                at: row.time()?,
                label: row.text()?,
                class: row.text()?.parse().map_err(failed)?,
                currency: row.text()?.parse().ok(),
                counts: Counts {
                    calls: row.number()?,
                    refusals: row.number()?,
                    sales: row.number()?,
                    sold: row.signed()?,
                    returned: row.signed()?,
                },
            })
        })
    }
}

/// A command that adds the counts of the entries after `after`, unless another instance has added them first.
pub(crate) struct AddTallies {
    after: u64,
    pub reached: Tallied,
    sums: BTreeMap<(Bucket, Dimension, Timestamp, String, Class, &'static str), Counts>,
}

impl AddTallies {
    pub fn new(tallied: Tallied) -> Self {
        Self { after: tallied.seq, reached: tallied, sums: BTreeMap::new() }
    }

    pub fn add(
        &mut self,
        (bucket, start): (Bucket, Timestamp),
        dimension: Dimension,
        label: String,
        tally: &Tally,
    ) {
        let key = (bucket, dimension, start, label, tally.class, tally.currency.map_or("", Currency::code));
        self.sums.entry(key).or_default().add(tally.counts);
    }
}

impl Command for AddTallies {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> Result<()> {
        if tx.tallied(&self.reached.zone)?.seq != self.after {
            return Ok(());
        }
        if self.after == 0 {
            tx.execute("DELETE FROM tallies", &[])?;
        }
        for ((bucket, dimension, start, label, class, currency), counts) in &self.sums {
            let [bucket, dimension, class]: [&str; 3] = [bucket.into(), dimension.into(), class.into()];
            let Counts { calls, refusals, sales, sold, returned } = *counts;
            tx.execute(
                "INSERT INTO tallies VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
                 ON CONFLICT (bucket, dimension, start, label, class, currency) DO UPDATE SET
                     calls = tallies.calls + ?7, refusals = tallies.refusals + ?8, sales = tallies.sales + ?9,
                     sold = tallies.sold + ?10, returned = tallies.returned + ?11",
                params![
                    bucket, dimension, *start, label, class, *currency, calls, refusals, sales, sold,
                    returned
                ],
            )?;
        }
        tx.set(TALLIED, &to_json(&self.reached)?)
    }
}
