//! The report of sales, refunds and tax by country and tax rate. It is built from ledger entries, so its totals match
//! the ledger's revenue.

use std::collections::BTreeMap;

use counterfoil_verify::jose::json;
use counterfoil_verify::ledger::{Entry, EntryType};
use counterfoil_verify::money::Currency;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Orders;
use crate::model::id::QuoteId;
use crate::model::{AdjustmentState, Filter, Order, Portion};
use crate::store::{self, Db};

/// The sales and refunds for one currency, country and tax rate. Amounts are in minor units and include tax.
#[derive(Clone, Serialize)]
pub(crate) struct ReportRow {
    pub currency: Currency,
    /// The country where the orders were taxed, or else the one that they were shipped to.
    pub country: Option<String>,
    /// The tax rate in percent. `None` if no tax rule applied, and for orders from release 0.1.
    pub percent: Option<String>,
    pub sales: i128,
    pub sales_tax: i128,
    /// The amount refunded, including lost chargebacks, minus refunds that later failed.
    pub refunds: i128,
    pub refunds_tax: i128,
    pub net: i128,
    pub net_tax: i128,
}

/// The fields that the report reads from a ledger entry for a sale, refund or dispute.
#[derive(Deserialize)]
struct Moved {
    quote_id: QuoteId,
    #[serde(rename = "reversal_id")]
    adjustment_id: Option<String>,
    state: Option<AdjustmentState>,
    #[serde(default)]
    won_back: bool,
}

type Rows = BTreeMap<(&'static str, Option<String>, Option<String>), ReportRow>;

impl Orders {
    /// Returns the sales, refunds and tax for the money that moved between `from` and `to`. Purchases that the caller
    /// tagged as tests are left out, and so are all test-mode orders if the database has any live-mode sale.
    pub async fn report(&self, from: Timestamp, to: Timestamp) -> store::Result<Vec<ReportRow>> {
        use EntryType::*;
        let mut rows = Rows::new();
        let until = to.checked_add(jiff::SignedDuration::from_nanos(1)).ok();
        let is_live = self.store.read(|db| db.has_live_sales()).await?;
        for kind in [CheckoutCompleted, PaymentRefunded, RefundReversed, PaymentDisputed] {
            let mut after = Some(0);
            // Read a page at a time, so that a long report does not keep a database snapshot open.
            while let Some(seq) = after {
                let filter = Filter {
                    kind: Some(kind.as_str().into()),
                    from: Some(from),
                    until,
                    after: seq,
                    limit: Some(256),
                    ..Filter::default()
                };
                (rows, after) = self.store.read(move |db| add_page(db, &filter, is_live, rows)).await?;
            }
        }
        Ok(rows.into_values().collect())
    }
}

/// Adds one page of ledger entries to the report's rows. Returns the rows and the sequence number of the page's last
/// entry.
fn add_page(
    db: &mut Db,
    filter: &Filter,
    is_live: bool,
    mut rows: Rows,
) -> store::Result<(Rows, Option<u64>)> {
    let entries = db.entries(filter)?;
    for entry in &entries {
        let moved: Moved = json::typed(&entry.facts)?;
        let order = db.order_of(&moved.quote_id)?;
        let currency = order.sale.amount().currency();
        let (sign, portions) = movement(entry, &moved, &order);
        let session = order.session.as_ref();
        let country = session.and_then(|session| {
            session.priced.tax_country.clone().or(session
                .cart
                .place()
                .0
                .map(|country| country.as_str().into()))
        });
        let details = &order.sale.attempt.details;
        let counts = !details.is_exercise() && details.rail.is_live() == is_live;
        for Portion { amount, rate, tax } in portions.into_iter().filter(|_| counts) {
            let empty = ReportRow {
                currency,
                country: country.clone(),
                percent: rate.clone(),
                sales: 0,
                sales_tax: 0,
                refunds: 0,
                refunds_tax: 0,
                net: 0,
                net_tax: 0,
            };
            let row = rows.entry((currency.code(), country.clone(), rate)).or_insert(empty);
            let amount = sign * i128::from(amount);
            let tax = sign * i128::from(tax);
            row.net += amount;
            row.net_tax += tax;
            if entry.is(EntryType::CheckoutCompleted) {
                row.sales += amount;
                row.sales_tax += tax;
            }
            row.refunds = row.sales - row.net;
            row.refunds_tax = row.sales_tax - row.net_tax;
        }
    }
    Ok((rows, entries.last().map(|entry| entry.seq)))
}

/// Returns (sign, amounts by tax rate) for the money that a ledger entry moved. The sign is 1 for money to the
/// merchant, -1 for money back to the buyer, and 0 if none moved.
fn movement(entry: &Entry, moved: &Moved, order: &Order) -> (i128, Vec<Portion>) {
    let adjustment = order
        .adjustments
        .iter()
        .find(|adjustment| Some(adjustment.id.as_str()) == moved.adjustment_id.as_deref());
    let reversed = || adjustment.map(|adjustment| order.portions_of(adjustment)).unwrap_or_default();
    match moved.state {
        _ if entry.is(EntryType::CheckoutCompleted) => (1, order.portions()),
        _ if moved.won_back || entry.is(EntryType::RefundReversed) => (1, reversed()),
        Some(AdjustmentState::Done) => (-1, reversed()),
        _ => (0, Vec::new()),
    }
}

impl ReportRow {
    pub const COLUMNS: [&str; 9] =
        ["currency", "country", "percent", "sales", "sales_tax", "refunds", "refunds_tax", "net", "net_tax"];

    /// Returns the row's cells in the order of [`Self::COLUMNS`], with amounts in major units. No cell contains
    /// user-supplied text, so none needs escaping.
    pub fn cells(&self) -> Vec<String> {
        let major = |minor| {
            rust_decimal::Decimal::try_from_i128_with_scale(minor, self.currency.exponent())
                .unwrap_or_default()
                .to_string()
        };
        let labels = [
            self.currency.to_string(),
            self.country.clone().unwrap_or_default(),
            self.percent.clone().unwrap_or_default(),
        ];
        labels
            .into_iter()
            .chain(
                [self.sales, self.sales_tax, self.refunds, self.refunds_tax, self.net, self.net_tax]
                    .map(major),
            )
            .collect()
    }

    /// Sums the report's rows into one row for each currency, with `Total` as its country.
    pub fn totals(rows: &[Self]) -> Vec<Self> {
        let total = |rows: &[Self]| {
            let sum = |part: fn(&Self) -> i128| rows.iter().map(part).sum();
            Some(Self {
                currency: rows.first()?.currency,
                country: Some("Total".into()),
                percent: None,
                sales: sum(|row| row.sales),
                sales_tax: sum(|row| row.sales_tax),
                refunds: sum(|row| row.refunds),
                refunds_tax: sum(|row| row.refunds_tax),
                net: sum(|row| row.net),
                net_tax: sum(|row| row.net_tax),
            })
        };
        rows.chunk_by(|a, b| a.currency == b.currency).filter_map(total).collect()
    }

    pub fn csv(rows: &[Self]) -> String {
        let lines = [Self::COLUMNS.join(",")].into_iter().chain(rows.iter().map(|row| row.cells().join(",")));
        lines.map(|line| line + "\n").collect()
    }
}
