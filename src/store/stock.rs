//! Tracks the units that sales have taken, and computes how much of the catalog's stock counts is left to sell.

use std::collections::HashMap;

use jiff::Timestamp;

use super::sql::{Param, Row, params, to_json};
use super::{Command, Db, Lookup, Result, Tx, Wanted, failed};
use crate::model::id::QuoteId;
use crate::model::{
    Answer, Call, Event, IdempotencyKey, IdempotencyRecord, Refusal, StockBaseline, StockFigure, StockReading,
};

/// The placeholder in the `heard_at` column (when the merchant's own system learned of a sale) for a sale that has not
/// been entered there yet.
pub(super) const NOT_YET: i64 = i64::MAX;

/// An item's stored stock row: the units that sales have taken, and the last accepted stock count.
#[derive(Clone, Copy, Default)]
struct Counted {
    taken: u64,
    baseline: Option<StockBaseline>,
}

/// An item's stock level, computed from the catalog's stock count and the recorded sales.
pub(crate) struct Level {
    /// The units left to sell, or `None` if there is no limit.
    pub left: Option<u64>,
    /// The new stock count to store for the item, if the catalog's count supersedes the stored one.
    news: Option<StockBaseline>,
}

impl Lookup {
    /// An item's units sold and stock count, by item id.
    pub const STOCK: Self = Self("SELECT taken, baseline FROM stock WHERE item_id = ?1");
}

impl Wanted {
    pub fn stock(&mut self, readings: &[StockReading]) {
        readings.iter().for_each(|reading| self.add(Lookup::STOCK, &reading.item));
    }
}

impl Db {
    /// Returns the units left to sell, by item id. Items with unlimited stock are left out.
    pub fn stock_left(&mut self, readings: &[StockReading]) -> Result<HashMap<String, u64>> {
        let levels = readings.iter().zip(self.stock_levels(readings)?);
        Ok(levels.filter_map(|(reading, level)| Some((reading.item.clone(), level.left?))).collect())
    }

    /// Returns the id of every item that has been sold or given a stock count, with its last accepted count.
    pub fn counted_items(&mut self) -> Result<Vec<(String, Option<StockBaseline>)>> {
        self.all("SELECT item_id, baseline FROM stock", &[], |row| {
            Ok((row.text()?, row.optional(Row::json)?))
        })
    }

    /// Returns the units that are paid for but not yet shipped, by item id.
    pub fn units_to_ship(&mut self) -> Result<HashMap<String, u64>> {
        let statement = "SELECT quote_id FROM orders WHERE state IN ('to_ship', 'to_deliver', 'disputed', 'refund_due', 'withdrawn')";
        let mut units = HashMap::<String, u64>::new();
        for quote in self.all(statement, &[], Row::quote)? {
            for line in self.order_of(&quote)?.progress() {
                *units.entry(line.line.stock_id().into()).or_default() += u64::from(line.to_ship());
            }
        }
        Ok(units)
    }

    fn counted(&mut self, item: &str) -> Result<Counted> {
        let read = |row: &mut Row| Ok(Counted { taken: row.number()?, baseline: row.optional(Row::json)? });
        Ok(self.look_up_one(Lookup::STOCK, item, read)?.unwrap_or_default())
    }

    fn stock_levels(&mut self, readings: &[StockReading]) -> Result<Vec<Level>> {
        let mut levels = Vec::with_capacity(readings.len());
        // A whole catalog is read in steps, so that no round trip is long.
        for readings in readings.chunks(512) {
            let mut wanted = Wanted::default();
            wanted.stock(readings);
            self.prefetch(wanted)?;
            for reading in readings {
                levels.push(self.level(reading)?);
            }
        }
        Ok(levels)
    }

    fn level(&mut self, reading: &StockReading) -> Result<Level> {
        let Counted { taken, baseline } = self.counted(&reading.item)?;
        let (offered, news) = match baseline {
            Some(stored @ StockBaseline { entered_then: Some(then), .. }) if reading.may_confirm(&stored) => {
                let heard = taken.saturating_sub(self.units_unheard(&reading.item, reading.as_of)?);
                let confirmed = reading.applied(heard.min(then), then);
                let offered = confirmed.offered.max(stored.offered);
                (offered, Some(StockBaseline { offered, ..confirmed }))
            }
            Some(stored) if stored.figure == reading.figure => (stored.offered, None),
            stored => {
                let needs_sales = taken > 0 && matches!(reading.figure, StockFigure::OnHand(_));
                let unheard = if needs_sales { self.units_unheard(&reading.item, reading.as_of)? } else { 0 };
                let unentered = if unheard > 0 { self.units_unentered(&reading.item)? } else { 0 };
                let applied = reading.applied(taken.saturating_sub(unheard), taken.saturating_sub(unentered));
                // If this instance's catalog is older than the stored count, sell no more than the lower of the two
                // allows.
                let newer =
                    stored.filter(|stored| stored.as_of > reading.as_of).and_then(|stored| stored.offered);
                (
                    applied.offered.into_iter().chain(newer).min(),
                    reading.is_news(stored.as_ref()).then_some(applied),
                )
            }
        };
        let left = offered.map(|offered| offered.saturating_sub(taken));
        Ok(Level { left: if reading.is_closed { Some(0) } else { left }, news })
    }

    fn units_unheard(&mut self, item: &str, as_of: Timestamp) -> Result<u64> {
        let statement = "SELECT CAST(coalesce(sum(units), 0) AS BIGINT) FROM stock_sales WHERE item_id = ?1 AND heard_at >= ?2";
        Ok(self.first(statement, params![item, as_of], Row::number)?.unwrap_or(0))
    }

    /// Returns an item's sold units that are not yet entered in the merchant's system, including payments in progress.
    fn units_unentered(&mut self, item: &str) -> Result<u64> {
        let statement = "SELECT CAST(coalesce(sum(units), 0) AS BIGINT) FROM stock_sales WHERE item_id = ?1 AND heard_at = ?2";
        Ok(self.first(statement, params![item, NOT_YET], Row::number)?.unwrap_or(0))
    }

    /// Returns the number of an item's units that are reserved by payments in progress.
    fn units_reserved(&mut self, item: &str) -> Result<u64> {
        let statement =
            "SELECT CAST(coalesce(sum(units), 0) AS BIGINT) FROM stock_sales JOIN attempts USING (quote_id)
                         WHERE item_id = ?1 AND heard_at = ?2 AND state = 'reserved'";
        Ok(self.first(statement, params![item, NOT_YET], Row::number)?.unwrap_or(0))
    }

    /// Returns the sold units that are not known to be entered in the merchant's own system, by item id.
    pub fn units_not_entered(&mut self) -> Result<HashMap<String, u64>> {
        let statement =
            "SELECT item_id, CAST(sum(units) AS BIGINT) FROM stock_sales WHERE heard_at = ?1 AND units > 0
            AND quote_id NOT IN (SELECT quote_id FROM attempts WHERE state = 'reserved') GROUP BY item_id";
        Ok(self
            .all(statement, params![NOT_YET], |row| Ok((row.text()?, row.number()?)))?
            .into_iter()
            .collect())
    }
}

impl Tx<'_> {
    /// Stores any stock counts in `readings` that have changed, and returns each item's stock level. The command may
    /// still refuse afterwards, since these writes never need undoing.
    pub fn apply_figures(&mut self, readings: &[StockReading]) -> Result<Vec<Level>> {
        let levels = self.stock_levels(readings)?;
        for (reading, level) in readings.iter().zip(&levels) {
            level.news.iter().try_for_each(|baseline| self.save_baseline(&reading.item, baseline))?;
        }
        Ok(levels)
    }

    fn save_baseline(&mut self, item: &str, baseline: &StockBaseline) -> Result<()> {
        self.execute_for(
            &[item],
            "INSERT INTO stock (item_id, taken, baseline) VALUES (?1, 0, ?2) ON CONFLICT (item_id) DO UPDATE SET baseline = ?2",
            params![item, &to_json(baseline)?],
        )
    }

    pub(super) fn keep_newer_baseline(&mut self, item: &str, baseline: &StockBaseline) -> Result<()> {
        match self.counted(item)?.baseline {
            Some(stored) if stored.as_of >= baseline.as_of => Ok(()),
            _ => self.save_baseline(item, baseline),
        }
    }

    /// Puts canceled or returned units back on sale. If the catalog's stock count already reflects the sale, the units
    /// come back only with the next count, because the merchant's system restocks them too and they would count twice.
    pub fn restock_units(&mut self, quote: &QuoteId, item: &str, units: u64) -> Result<()> {
        // In data from release 0.1, all sales of an item share one row, whose quote id is 'earlier'.
        let row = "SELECT quote_id FROM stock_sales WHERE item_id = ?2 AND (quote_id = ?1 OR (quote_id = 'earlier' AND units >= ?3))
                   ORDER BY quote_id = 'earlier'";
        let quote =
            &self.first(row, params![quote.as_str(), item, units], Row::text)?.map_or(quote.clone(), QuoteId);
        let heard = "SELECT item_id FROM stock_sales WHERE quote_id = ?1 AND item_id = ?2 AND heard_at < ?3";
        if let Some(mut baseline @ StockBaseline { figure: StockFigure::OnHand(_), is_by_hand: false, .. }) =
            self.counted(item)?.baseline
            && self.first(heard, params![quote.as_str(), item, baseline.as_of], Row::text)?.is_some()
        {
            baseline.offered = baseline.offered.map(|offered| offered.saturating_sub(units));
            baseline.entered_then = baseline.entered_then.map(|taken| taken.saturating_sub(units));
            self.save_baseline(item, &baseline)?;
        }
        self.return_stock(quote, item, units.cast_signed())
    }

    /// Records that a purchase has taken `units` of an item. Items with unlimited stock are counted too, since the
    /// merchant may set a limit later.
    pub fn take_stock(&mut self, quote: &QuoteId, item: &str, units: i64) -> Result<()> {
        self.add_to_prefetched(Lookup::STOCK, item, units, params![units, Param::Null]);
        self.execute_for(
            &[],
            "INSERT INTO stock (item_id, taken) VALUES (?1, ?2) ON CONFLICT (item_id) DO UPDATE SET taken = stock.taken + ?2",
            params![item, units],
        )?;
        self.execute(
            "INSERT INTO stock_sales (quote_id, item_id, units, heard_at) VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT (quote_id, item_id) DO UPDATE SET units = ?3, heard_at = ?4",
            params![quote.as_str(), item, units, NOT_YET],
        )
    }

    pub fn return_stock(&mut self, quote: &QuoteId, item: &str, units: i64) -> Result<()> {
        if let Some(row) = self.prefetched_rows(Lookup::STOCK, item).and_then(|rows| rows.first_mut()) {
            row.add_to_first(-units);
        }
        self.execute_for(
            &[],
            "UPDATE stock SET taken = taken - ?2 WHERE item_id = ?1",
            params![item, units],
        )?;
        self.execute(
            "UPDATE stock_sales SET units = units - ?3 WHERE quote_id = ?1 AND item_id = ?2",
            params![quote.as_str(), item, units],
        )
    }

    /// Records that the merchant's system learned of this sale at `at`, so later stock counts may already reflect it.
    /// If called more than once, the earliest time is kept.
    pub fn merchant_heard(&mut self, quote: &QuoteId, at: Timestamp) -> Result<()> {
        self.execute(
            "UPDATE stock_sales SET heard_at = ?2 WHERE quote_id = ?1 AND heard_at > ?2",
            params![quote.as_str(), at],
        )
    }
}

/// A command that stores the catalog's changed stock counts without waiting for a sale. A count that goes from 5 to 3
/// and back to 5 is then recognized as a fresh count.
pub(crate) struct ApplyFigures(pub Vec<StockReading>);

impl Command for ApplyFigures {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> Result<()> {
        tx.apply_figures(&self.0).map(drop)
    }
}

/// A command that records the merchant's confirmation that every order paid up to the given time has been entered in
/// their own inventory system. It returns the number of sold units that this newly marks as entered.
pub(crate) struct MarkEntered(pub Timestamp, pub Call);

impl Command for MarkEntered {
    type Output = u64;

    fn run(&self, tx: &mut Tx) -> Result<u64> {
        let Self(through, call) = self;
        let now = tx.now;
        let waiting = |tx: &mut Tx| tx.units_not_entered().map(|units| units.values().sum::<u64>());
        let before = waiting(tx)?;
        tx.execute(
            "UPDATE stock_sales SET heard_at = ?2 WHERE heard_at = ?1
             AND quote_id NOT IN (SELECT quote_id FROM attempts WHERE state = 'reserved' OR at > ?3)",
            params![NOT_YET, now, *through],
        )?;
        let units = before.saturating_sub(waiting(tx)?);
        tx.append(call, &Event::StockEntered { units }).map(|_| units)
    }
}

/// A command that sets an item's stock from the merchant's manual count, which applies until the catalog's count
/// changes. It returns the units left to sell.
pub(crate) struct SetStock {
    pub reading: StockReading,
    pub on_hand: u64,
    pub key: IdempotencyKey,
    pub call: Call,
}

impl Command for SetStock {
    type Output = std::result::Result<u64, Refusal>;

    fn run(&self, tx: &mut Tx) -> Result<Self::Output> {
        let Self { reading: reading @ StockReading { item, figure, .. }, on_hand, key, call } = self;
        match tx.idempotency_record(Some(key))? {
            IdempotencyRecord::Unused => {}
            IdempotencyRecord::Answered(_, Answer::Rendered(left)) => {
                return left.parse().map(Ok).map_err(failed);
            }
            _ => return Ok(Err(Refusal::key_conflict())),
        }
        let taken = tx.counted(item)?.taken;
        // Units whose payment is in progress are still on the shelf, so the manual count includes them.
        let offered = on_hand.saturating_add(taken.saturating_sub(tx.units_reserved(item)?));
        tx.save_baseline(
            item,
            &StockBaseline {
                figure: *figure,
                as_of: tx.now.max(reading.as_of),
                offered: Some(offered),
                is_by_hand: true,
                entered_then: None,
            },
        )?;
        tx.append(call, &Event::StockSet { item, on_hand: *on_hand })?;
        let left = offered.saturating_sub(taken);
        tx.remember_reply(key, &tx.clock.fresh(), &left.to_string()).map(|()| Ok(left))
    }
}
