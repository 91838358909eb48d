//! Recovers what a restore must not lose, such as later orders and key revocations, from the databases it replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use counterfoil_verify::ledger::EntryType;
use jiff::{SignedDuration, Timestamp};
use tempfile::NamedTempFile;

use super::sql::{Row, params};
use super::sqlite::Sqlite;
use super::{Command, Db, Location, Result, Tx, failed, schema};
use crate::model::id::QuoteId;
use crate::model::{
    Adjustment, AdjustmentKind, Filter, Fulfillment, Order, PlacedOrder, StockBaseline, StrayPayment,
};
use crate::util::clock;

/// How far before the backup to look for lost orders. A payment can stay reserved this long before it is an order.
const MARGIN: SignedDuration = SignedDuration::from_hours(48);

/// The data recovered from the databases that restores have replaced.
#[derive(Default)]
pub(crate) struct Replaced {
    pub revoked_keys: BTreeSet<String>,
    pub erased: BTreeSet<QuoteId>,
    /// The orders made since shortly before the backup. The restored store may already have some of them.
    pub orders: Vec<Order>,
    /// The orders that were shipped, delivered or canceled since shortly before the backup.
    worked_on: BTreeMap<QuoteId, PlacedOrder>,
    /// The orders that were refunded since shortly before the backup.
    refunded: BTreeMap<QuoteId, Order>,
    baselines: Vec<(String, Option<StockBaseline>)>,
    /// The paths of the replaced databases that could not be read in full.
    pub unreadable: Vec<String>,
}

impl Replaced {
    /// Reads the data to recover from every replaced database in the data folder. `backed_up_at` is the time of the
    /// restored store's last payment attempt.
    pub fn read(location: &Location, backed_up_at: Timestamp) -> Self {
        let mut replaced = Self::default();
        let is_replaced = |path: &&std::path::PathBuf| {
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("replaced-"))
        };
        // Read the newest database first, since it has the latest state of a lost order.
        for path in location.copies().iter().filter(is_replaced).rev() {
            if replaced.add(path, clock::after(backed_up_at, -MARGIN)).is_err() {
                replaced.unreadable.push(path.display().to_string());
            }
        }
        replaced
    }

    fn add(&mut self, path: &Path, since: Timestamp) -> Result<()> {
        // The file may have an earlier release's schema, and must stay as it is, so read a migrated copy.
        let copy = NamedTempFile::new_in(path.parent().unwrap_or(path)).map_err(failed)?;
        let mut db = Db::new(Box::new(Sqlite::copy(path, copy.path())?));
        schema::migrate(&mut db, |_| Ok(()))?;
        let changes = db.key_history()?.changes.into_iter();
        self.revoked_keys.extend(changes.filter(|change| change.revoked).map(|change| change.kid));

        let erased = "SELECT quote_id FROM ledger WHERE type = ?1 AND quote_id IS NOT NULL";
        self.erased.extend(db.all(erased, params![EntryType::EvidenceErased.as_str()], Row::quote)?);

        let listed: BTreeSet<_> =
            self.orders.iter().map(|order| order.sale.attempt.quote_id.clone()).collect();
        let sold = "SELECT quote_id FROM attempts WHERE state = 'paid' AND at >= ?1 ORDER BY at";
        for sold in db.all(sold, params![since], Row::quote)?.iter().filter(|sold| !listed.contains(sold)) {
            self.orders.push(db.order_of(sold)?);
        }
        let work = [EntryType::OrderShipped, EntryType::OrderDelivered, EntryType::OrderCanceled];
        for quote in quotes_with(&mut db, &work, since)? {
            if let Some(placed) = db.session(&quote)?.and_then(|session| session.order) {
                self.worked_on.entry(quote).or_insert(placed);
            }
        }
        for quote in quotes_with(&mut db, &[EntryType::PaymentRefunded, EntryType::RefundPending], since)? {
            if let Some(sale) = db.sale(quote.as_str())? {
                self.refunded.entry(quote).or_insert(db.order(sale)?);
            }
        }
        self.baselines.extend(db.counted_items()?);
        Ok(())
    }
}

/// Returns the purchases that have a ledger entry of one of these kinds since `since`.
fn quotes_with(db: &mut Db, kinds: &[EntryType], since: Timestamp) -> Result<BTreeSet<QuoteId>> {
    let mut quotes = BTreeSet::new();
    for kind in kinds {
        let mut filter = Filter { kind: Some(kind.as_str().into()), from: Some(since), ..Filter::default() };
        while let entries @ [.., last] = &db.entries(&filter)?[..] {
            filter.after = last.seq;
            quotes.extend(
                entries.iter().filter_map(|entry| entry.fact("quote_id")).map(|id| QuoteId(id.into())),
            );
        }
    }
    Ok(quotes)
}

/// What the replaced databases have, and the restored one lacks.
pub(crate) struct Lost {
    pub orders: Vec<Order>,
    /// Each refund, with the number of its order.
    pub refunds: Vec<(String, Adjustment)>,
}

/// A command that accounts for the orders that a restore lost: it deducts their stock and discount code uses, and
/// raises alerts for their payments.
pub(crate) struct CarryOver(pub std::sync::Arc<Replaced>);

impl Command for CarryOver {
    type Output = Lost;

    fn run(&self, tx: &mut Tx) -> Result<Lost> {
        let mut lost = Vec::new();
        for order in &self.0.orders {
            let attempt = &order.sale.attempt;
            if attempt.details.is_exercise() {
                continue;
            }
            // The recovery job finishes a payment that the backup has as reserved.
            if tx.find_attempt(&attempt.id)?.is_some() || tx.stray(&order.sale.proof.payment)?.is_some() {
                continue;
            }
            let mut units = Vec::new();
            if let Fulfillment::Stock(stock) = &attempt.details.fulfillment {
                stock.code_counters.iter().try_for_each(|code| tx.count_code_use(code, 1))?;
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
        let mut refunds = Vec::new();
        for order in self.0.refunded.values() {
            let known = tx.adjustments(&order.sale.attempt.id)?;
            let is_lost = |refund: &&Adjustment| {
                refund.kind == AdjustmentKind::Refund
                    && !refund.is_failed_refund()
                    && known.iter().all(|(_, kept)| kept.id != refund.id)
            };
            refunds.extend(
                order.adjustments.iter().filter(is_lost).map(|refund| (order.label(), refund.clone())),
            );
        }
        Ok(Lost { orders: lost, refunds })
    }
}

/// Copies an order's shipments and cancellation from a replaced database, so that it is not shipped twice or after
/// being canceled. Refunds are not copied, because they are read again from the payment processor.
fn keep_parcels_and_cancellation(tx: &mut Tx, quote: &QuoteId, later: &PlacedOrder) -> Result<()> {
    let Some(mut session) = tx.session(quote)? else { return Ok(()) };
    let Some(placed) = &mut session.order else { return Ok(()) };
    // Undoing a parcel is a second step after recording it.
    let steps = |order: &PlacedOrder| order.shipments.len() + 2 * order.undone.len();
    if steps(later) >= steps(placed) {
        placed.shipments.clone_from(&later.shipments);
        placed.undone.clone_from(&later.undone);
    }
    placed.canceled_at = placed.canceled_at.or(later.canceled_at);
    tx.save_session(&session)?;
    let order = tx.order_of(quote)?;
    tx.index_order(&order)
}
