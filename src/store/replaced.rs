//! What a restore must not lose, read from the databases that restores have put aside.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use counterfoil_verify::ledger::EntryType;
use jiff::{SignedDuration, Timestamp};

use super::sql::{Db, Row, params};
use super::sqlite::Sqlite;
use super::{Command, Location, Result, Tx};
use crate::model::id::QuoteId;
use crate::model::{Filter, Fulfillment, Order, PlacedOrder, StockBaseline, StrayPayment};
use crate::util::clock;

/// A payment can be reserved this long before it becomes an order.
const MARGIN: SignedDuration = SignedDuration::from_hours(48);

#[derive(Default)]
pub(crate) struct Replaced {
    pub revoked_keys: BTreeSet<String>,
    pub erased: BTreeSet<QuoteId>,
    /// The orders from about the time of the backup on. The backup may have some of them.
    pub orders: Vec<Order>,
    /// The orders that were shipped or canceled from about that time on.
    worked_on: BTreeMap<QuoteId, PlacedOrder>,
    baselines: Vec<(String, Option<StockBaseline>)>,
    /// The files that could not be read in full.
    pub unreadable: Vec<String>,
}

impl Replaced {
    /// `backed_up_at` is the time of the restored store's last payment.
    pub fn read(location: &Location, backed_up_at: Timestamp) -> Self {
        let mut replaced = Self::default();
        let is_replaced = |path: &&std::path::PathBuf| {
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("replaced-"))
        };
        // Newest first, since only that one shows a lost order as it last stood.
        for path in location.copies().iter().filter(is_replaced).rev() {
            if replaced.add(path, clock::after(backed_up_at, -MARGIN)).is_err() {
                replaced.unreadable.push(path.display().to_string());
            }
        }
        replaced
    }

    fn add(&mut self, path: &Path, since: Timestamp) -> Result<()> {
        let mut db = Db::new(Box::new(Sqlite::read_only(path)?));
        let changes = db.key_history()?.changes.into_iter();
        self.revoked_keys.extend(changes.filter(|change| change.revoked).map(|change| change.kid));

        let quote = |row: &mut Row| row.text().map(QuoteId);
        let erased = "SELECT quote_id FROM ledger WHERE type = ?1 AND quote_id IS NOT NULL";
        self.erased.extend(db.all(erased, params![EntryType::EvidenceErased.as_str()], quote)?);

        let listed: BTreeSet<_> =
            self.orders.iter().map(|order| order.sale.attempt.quote_id.clone()).collect();
        let sold = "SELECT quote_id FROM attempts WHERE state = 'paid' AND at >= ?1 ORDER BY at";
        for sold in db.all(sold, params![since], quote)?.iter().filter(|sold| !listed.contains(sold)) {
            self.orders.push(db.order_of(sold)?);
        }
        for kind in [EntryType::OrderShipped, EntryType::OrderDelivered, EntryType::OrderCanceled] {
            let mut filter =
                Filter { kind: Some(kind.as_str().into()), from: Some(since), ..Filter::default() };
            while let entries @ [.., last] = &db.entries(&filter)?[..] {
                filter.after = last.seq;
                for quote in
                    entries.iter().filter_map(|entry| entry.fact("quote_id")).map(|id| QuoteId(id.into()))
                {
                    if let Some(placed) = db.session(&quote)?.and_then(|session| session.order) {
                        self.worked_on.entry(quote).or_insert(placed);
                    }
                }
            }
        }
        self.baselines.extend(db.counted_items()?);
        Ok(())
    }
}

/// Takes the stock and the discount codes that lost orders used, and lists their payments as alerts. It gives those orders.
pub(crate) struct CarryOver(pub std::sync::Arc<Replaced>);

impl Command for CarryOver {
    type Output = Vec<Order>;

    fn run(&self, tx: &mut Tx) -> Result<Vec<Order>> {
        let mut lost = Vec::new();
        for order in &self.0.orders {
            let attempt = &order.sale.attempt;
            // The recovery job finishes a payment that the backup has as reserved.
            if tx.find_attempt(&attempt.id)?.is_some() || tx.stray(&order.sale.proof.payment)?.is_some() {
                continue;
            }
            let mut units = Vec::new();
            if let Fulfillment::Stock(stock) = &attempt.details.fulfillment {
                stock
                    .code
                    .iter()
                    .chain(&stock.customer_code)
                    .try_for_each(|code| tx.count_code_use(code, 1))?;
                let progress = order.progress();
                units.extend(stock.taken.iter().map(|(item, taken)| {
                    let lines = progress.iter().filter(|line| line.line.stock_id() == item);
                    (item.clone(), taken - lines.map(|line| i64::from(line.restocked)).sum::<i64>())
                }));
            }
            let stray = StrayPayment {
                payment: order.sale.proof.payment.clone(),
                quote: attempt.quote_id.clone(),
                amount: Some(order.sale.amount()),
                is_captured: true,
                found_at: tx.now,
                is_stock_unknown: false,
            };
            tx.add_stray(&stray, &units)?;
            if !attempt.details.is_charged() || order.refundable() == 0 {
                tx.save_stray(&stray, false)?;
            }
            lost.push(order.clone());
        }
        for (quote, later) in &self.0.worked_on {
            keep_parcels_and_cancellation(tx, quote, later)?;
        }
        for (item, baseline) in &self.0.baselines {
            baseline.iter().try_for_each(|baseline| tx.keep_newer_baseline(item, baseline))?;
        }
        Ok(lost)
    }
}

/// Otherwise an order would be shipped twice, or after it was canceled. Its refunds are read from the rail again.
fn keep_parcels_and_cancellation(tx: &mut Tx, quote: &QuoteId, later: &PlacedOrder) -> Result<()> {
    let Some(mut session) = tx.session(quote)? else { return Ok(()) };
    let Some(placed) = &mut session.order else { return Ok(()) };
    if later.shipments.len() >= placed.shipments.len() {
        placed.shipments.clone_from(&later.shipments);
    }
    placed.canceled_at = placed.canceled_at.or(later.canceled_at);
    tx.save_session(&session)?;
    let order = tx.order_of(quote)?;
    tx.index_order(&order)
}
