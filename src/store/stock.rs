//! The units that sales have taken, and what that leaves of the catalog's figures.

use std::collections::HashMap;

use jiff::Timestamp;

use super::sql::{Row, params, to_json};
use super::{Command, Db, Result, Tx, failed};
use crate::model::id::QuoteId;
use crate::model::{
    Answer, Call, Event, IdempotencyKey, IdempotencyRecord, Refusal, StockBaseline, StockFigure, StockReading,
};

/// The `heard_at` of a sale that the merchant's system has not heard of.
pub(super) const NOT_YET: i64 = i64::MAX;

#[derive(Clone, Copy, Default)]
struct Counted {
    taken: u64,
    baseline: Option<StockBaseline>,
}

pub(crate) struct Level {
    /// `None` is no limit.
    pub left: Option<u64>,
    /// The baseline to store, if the reading is news.
    news: Option<StockBaseline>,
}

impl Db {
    /// By item, for those that have a limit.
    pub fn stock_left(&mut self, readings: &[StockReading]) -> Result<HashMap<String, u64>> {
        let levels = readings.iter().zip(self.stock_levels(readings)?);
        Ok(levels.filter_map(|(reading, level)| Some((reading.item.clone(), level.left?))).collect())
    }

    /// Every item that has been sold or set, with the figure that was last believed.
    pub fn counted_items(&mut self) -> Result<Vec<(String, Option<StockBaseline>)>> {
        self.all("SELECT item_id, baseline FROM stock", &[], |row| {
            Ok((row.text()?, row.optional(Row::json)?))
        })
    }

    fn baseline(&mut self, item: &str) -> Result<Option<StockBaseline>> {
        let statement = "SELECT baseline FROM stock WHERE item_id = ?1 AND baseline IS NOT NULL";
        self.first(statement, params![item], Row::json)
    }

    /// The units that are paid for and still on the shelf, by item.
    pub fn units_to_ship(&mut self) -> Result<HashMap<String, u64>> {
        let statement = "SELECT quote_id FROM orders WHERE state IN ('to_ship', 'disputed', 'refund_due')";
        let mut units = HashMap::<String, u64>::new();
        for quote in self.all(statement, &[], |row| row.text().map(QuoteId))? {
            for line in self.order_of(&quote)?.progress() {
                *units.entry(line.line.stock_id().into()).or_default() += u64::from(line.to_ship());
            }
        }
        Ok(units)
    }

    fn counted(&mut self, readings: &[StockReading]) -> Result<HashMap<String, Counted>> {
        let mut found = HashMap::new();
        // Few lengths, so that few statements are prepared.
        for readings in readings.chunks(16) {
            let marks: Vec<_> = (1..=readings.len()).map(|number| format!("?{number}")).collect();
            let statement =
                format!("SELECT item_id, taken, baseline FROM stock WHERE item_id IN ({})", marks.join(", "));
            let params: Vec<_> = readings.iter().map(|reading| (&reading.item).into()).collect();
            found.extend(self.all(&statement, &params, |row| {
                Ok((row.text()?, Counted { taken: row.number()?, baseline: row.optional(Row::json)? }))
            })?);
        }
        Ok(found)
    }

    fn stock_levels(&mut self, readings: &[StockReading]) -> Result<Vec<Level>> {
        let counted = self.counted(readings)?;
        readings
            .iter()
            .map(|reading| self.level(reading, counted.get(&reading.item).copied().unwrap_or_default()))
            .collect()
    }

    fn level(&mut self, reading: &StockReading, Counted { taken, baseline }: Counted) -> Result<Level> {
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
                // An instance whose catalog is behind sells no more than either figure allows.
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

    /// An item's units that the merchant's system has not been told of, including those that are still being paid for.
    fn units_unentered(&mut self, item: &str) -> Result<u64> {
        let statement = "SELECT CAST(coalesce(sum(units), 0) AS BIGINT) FROM stock_sales WHERE item_id = ?1 AND heard_at = ?2";
        Ok(self.first(statement, params![item, NOT_YET], Row::number)?.unwrap_or(0))
    }

    /// The units in payments that are still under way.
    fn units_reserved(&mut self, item: &str) -> Result<u64> {
        let statement =
            "SELECT CAST(coalesce(sum(units), 0) AS BIGINT) FROM stock_sales JOIN attempts USING (quote_id)
                         WHERE item_id = ?1 AND heard_at = ?2 AND state = 'reserved'";
        Ok(self.first(statement, params![item, NOT_YET], Row::number)?.unwrap_or(0))
    }

    /// The units that are sold, and that the merchant's own system is not known to have, by item.
    pub fn units_not_entered(&mut self) -> Result<HashMap<String, u64>> {
        let statement =
            "SELECT item_id, CAST(sum(units) AS BIGINT) FROM stock_sales WHERE heard_at = ?1 AND units > 0
            AND quote_id NOT IN (SELECT quote_id FROM attempts WHERE state = 'reserved') GROUP BY item_id";
        Ok(self
            .all(statement, params![NOT_YET], |row| Ok((row.text()?, row.number()?)))?
            .into_iter()
            .collect())
    }

    pub fn code_uses(&mut self, code: &str) -> Result<u64> {
        self.counter(&code_counter(code))
    }
}

fn code_counter(code: &str) -> String {
    format!("uses of the code {}", code.to_lowercase())
}

impl Tx<'_> {
    /// The levels that the readings come to, with whichever are news stored. A refusal may follow, since it undoes nothing.
    pub fn apply_figures(&mut self, readings: &[StockReading]) -> Result<Vec<Level>> {
        let levels = self.stock_levels(readings)?;
        for (reading, level) in readings.iter().zip(&levels) {
            level.news.iter().try_for_each(|baseline| self.save_baseline(&reading.item, baseline))?;
        }
        Ok(levels)
    }

    fn save_baseline(&mut self, item: &str, baseline: &StockBaseline) -> Result<()> {
        self.execute(
            "INSERT INTO stock (item_id, taken, baseline) VALUES (?1, 0, ?2) ON CONFLICT (item_id) DO UPDATE SET baseline = ?2",
            params![item, &to_json(baseline)?],
        )
    }

    pub(super) fn keep_newer_baseline(&mut self, item: &str, baseline: &StockBaseline) -> Result<()> {
        match self.baseline(item)? {
            Some(stored) if stored.as_of >= baseline.as_of => Ok(()),
            _ => self.save_baseline(item, baseline),
        }
    }

    /// Puts canceled or returned units back on sale. If the catalog's figure already excludes the sale, the units come
    /// back only with the next figure, because the merchant's system restocks them too and they would count twice.
    pub fn restock_units(&mut self, quote: &QuoteId, item: &str, units: u64) -> Result<()> {
        // Release 0.1's sales of an item share one row.
        let row = "SELECT quote_id FROM stock_sales WHERE item_id = ?2 AND (quote_id = ?1 OR (quote_id = 'earlier' AND units >= ?3))
                   ORDER BY quote_id = 'earlier'";
        let quote =
            &self.first(row, params![quote.as_str(), item, units], Row::text)?.map_or(quote.clone(), QuoteId);
        let heard = "SELECT item_id FROM stock_sales WHERE quote_id = ?1 AND item_id = ?2 AND heard_at < ?3";
        if let Some(mut baseline @ StockBaseline { figure: StockFigure::OnHand(_), is_by_hand: false, .. }) =
            self.baseline(item)?
            && self.first(heard, params![quote.as_str(), item, baseline.as_of], Row::text)?.is_some()
        {
            baseline.offered = baseline.offered.map(|offered| offered.saturating_sub(units));
            baseline.entered_then = baseline.entered_then.map(|taken| taken.saturating_sub(units));
            self.save_baseline(item, &baseline)?;
        }
        self.return_stock(quote, item, units.cast_signed())
    }

    /// Counted even with no limit, since the merchant may set one later.
    pub fn take_stock(&mut self, quote: &QuoteId, item: &str, units: i64) -> Result<()> {
        self.execute(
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
        self.execute("UPDATE stock SET taken = taken - ?2 WHERE item_id = ?1", params![item, units])?;
        self.execute(
            "UPDATE stock_sales SET units = units - ?3 WHERE quote_id = ?1 AND item_id = ?2",
            params![quote.as_str(), item, units],
        )
    }

    /// From `at`, the merchant's figures may allow for this sale. Only the first word of it counts.
    pub fn merchant_heard(&mut self, quote: &QuoteId, at: Timestamp) -> Result<()> {
        self.execute(
            "UPDATE stock_sales SET heard_at = ?2 WHERE quote_id = ?1 AND heard_at > ?2",
            params![quote.as_str(), at],
        )
    }

    pub fn forget_code_uses(&mut self, code: &str) -> Result<()> {
        self.execute("DELETE FROM counters WHERE name = ?1", params![&code_counter(code)])
    }

    pub fn count_code_use(&mut self, code: &str, change: i64) -> Result<()> {
        self.count(&code_counter(code), change)
    }
}

/// Stores the figures that have changed, so that one which changes back is known to have changed twice.
pub(crate) struct ApplyFigures(pub Vec<StockReading>);

impl Command for ApplyFigures {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> Result<()> {
        tx.apply_figures(&self.0).map(drop)
    }
}

/// The merchant's word that their own system has every order that was paid by a time. It gives their units.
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

/// The merchant's own count, which stands until the catalog's figure changes. It gives the units that are left to sell.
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
        let taken = tx.counted(std::slice::from_ref(reading))?.get(item).map_or(0, |counted| counted.taken);
        // What is being paid for is still on the shelf.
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
