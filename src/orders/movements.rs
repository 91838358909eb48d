//! The money that moved, with one row for each sale, refund or chargeback and tax rate. It is read from the ledger, so
//! it sums to the ledger's revenue.

use counterfoil_verify::ledger::EntryType;
use counterfoil_verify::money::Currency;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Orders;
use crate::model::id::OrderId;
use crate::model::{Adjustment, Brief, Filter, Order, Portion};
use crate::store::{self, Db};
use crate::util::spreadsheet::{self, inert, major};

const PAGE: u64 = 200;

/// The part of a sale, refund or chargeback that is taxed at one rate. Money that goes back to the buyer is negative.
pub(crate) struct Movement {
    at: Timestamp,
    kind: &'static str,
    number: String,
    order_id: OrderId,
    /// The payment processor's id of the payment, refund or dispute.
    reference: String,
    pub currency: Currency,
    /// The country where the order was taxed, or else the one that it was shipped to.
    pub country: Option<String>,
    pub region: Option<String>,
    /// The tax rate in percent. `None` if no tax rule applied, and for orders from release 0.1.
    pub percent: Option<String>,
    pub tax_name: Option<String>,
    pub gross: i64,
    pub tax: i64,
    /// See [`Portion::stacked_net`].
    pub stacked_net: i64,
}

impl Movement {
    pub const CSV_HEADER: &str = "date,time,type,order_number,order_id,reference,currency,country,region,tax_percent,net,tax,gross,tax_name,stacked_net\n";

    pub fn is_sale(&self) -> bool {
        self.kind == "sale"
    }

    pub fn csv(movements: &[Self], zone: &TimeZone) -> String {
        spreadsheet::csv(movements.iter().map(|each| {
            let local = zone.to_datetime(each.at);
            let head = [
                local.date().to_string(),
                local.strftime("%T").to_string(),
                each.kind.into(),
                each.number.clone(),
            ];
            let ids = [each.order_id.to_string(), inert(&each.reference), each.currency.to_string()];
            let place = [&each.country, &each.region, &each.percent]
                .map(|text| inert(text.as_deref().unwrap_or_default()));
            let amounts =
                [each.gross - each.tax, each.tax, each.gross].map(|minor| major(minor, each.currency));
            let stacked = stacked_cells(each.tax_name.as_deref(), each.stacked_net, each.currency);
            head.into_iter().chain(ids).chain(place).chain(amounts).chain(stacked)
        }))
    }

    fn all_of(
        entry: &Brief,
        order: &Order,
        (sign, amount): (i64, counterfoil_verify::money::Money),
    ) -> Vec<Self> {
        let id = entry.facts.reversal_id.as_deref();
        let adjustment = order.adjustments.iter().find(|each| Some(each.id.as_str()) == id);
        let portions = match adjustment {
            Some(adjustment) if adjustment.amount == amount => order.portions_of(adjustment),
            // A dispute's amount can change after an entry has recorded it.
            Some(adjustment) => {
                order.portions_of(&Adjustment { amount, portions: Vec::new(), ..adjustment.clone() })
            }
            None if id.is_none() => order.portions(),
            None => vec![Portion { amount: amount.minor(), ..Portion::default() }],
        };
        let kind = match (id, entry.is(EntryType::PaymentDisputed), sign > 0) {
            (None, ..) => "sale",
            (_, false, false) => "refund",
            (_, false, true) => "refund_failed",
            (_, true, false) => "chargeback",
            (_, true, true) => "chargeback_won",
        };
        let (country, region) = order.session.as_ref().map(|session| session.tax_place()).unwrap_or_default();
        let movement = |portion: Portion| Self {
            at: entry.at,
            kind,
            number: order.label(),
            order_id: order.sale.order_id(),
            reference: id.unwrap_or(order.sale.proof.payment.as_str()).into(),
            currency: amount.currency(),
            country: country.clone(),
            region: region.clone(),
            percent: portion.rate,
            tax_name: portion.name,
            stacked_net: sign * portion.stacked_net.cast_signed(),
            gross: sign * portion.amount.cast_signed(),
            tax: sign * portion.tax.cast_signed(),
        };
        // An order that cost nothing still has its row, so that no number is missing from the books.
        let free = portions.is_empty().then(Portion::default);
        portions.into_iter().chain(free).map(movement).collect()
    }
}

/// Returns the cells `tax_name` and `stacked_net`, which are empty for an ordinary tax.
pub(super) fn stacked_cells(name: Option<&str>, net: i64, currency: Currency) -> [String; 2] {
    [inert(name.unwrap_or_default()), if net == 0 { String::new() } else { major(net, currency) }]
}

impl Orders {
    /// Returns the next page of the money that moved in the filter's period, oldest first, and the filter for the rest
    /// if there may be more. Test purchases are left out.
    pub async fn movements(&self, filter: Filter) -> store::Result<(Vec<Movement>, Option<Filter>)> {
        self.store.read(move |db| page(db, filter)).await
    }
}

fn page(db: &mut Db, filter: Filter) -> store::Result<(Vec<Movement>, Option<Filter>)> {
    let mut entries = Vec::new();
    for kind in Brief::MONEY {
        let of_kind = Filter { kind: Some(kind.as_str().into()), limit: Some(PAGE), ..filter.clone() };
        entries.extend(db.briefs(&of_kind)?.into_iter().map(|(entry, _)| entry));
    }
    entries.sort_by_key(|entry| entry.seq);
    entries.truncate(PAGE as usize);
    let has_live_sales = db.has_live_sales()?;
    let mut movements = Vec::new();
    for entry in &entries {
        if let Some((moved, quote)) = entry.revenue(has_live_sales).zip(entry.facts.quote_id.as_ref()) {
            movements.extend(Movement::all_of(entry, &db.order_of(quote)?, moved));
        }
    }
    let last = entries.last().filter(|_| entries.len() as u64 == PAGE);
    Ok((movements, last.map(|last| Filter { after: last.seq, ..filter })))
}
