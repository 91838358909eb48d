//! Holding the merchant's own system against the ledger.

use jiff::Timestamp;
use serde::Serialize;

use crate::merchant::OrderBook;
use crate::model::{Booking, BookingState};
use crate::money::Money;
use crate::orders::Orders;

#[derive(Serialize)]
pub(crate) struct Comparison {
    pub name: &'static str,
    pub matched: u64,
    pub differences: Vec<String>,
}

impl Orders {
    /// `None` where the orders are kept only here.
    pub async fn compare_bookings(&self, since: Timestamp) -> anyhow::Result<Option<Comparison>> {
        let Some(book) = self.merchant.order_book() else { return Ok(None) };
        let (mut report, mut after) =
            (Comparison { name: book.name(), matched: 0, differences: Vec::new() }, String::new());
        loop {
            let page = self.store.read(move |db| db.bookings_after(&after)).await?;
            let Some(last) = page.last() else { break };
            after = last.id.to_string();
            for booking in page.iter().filter(|booking| booking.opened_at >= since) {
                match self.difference(book, booking).await? {
                    Some(difference) => {
                        report.differences.push(format!("{} {difference}", booking.quote_id.order()))
                    }
                    None => report.matched += u64::from(booking.state == BookingState::Placed),
                }
            }
        }
        for change in book.changes(since).await?.0 {
            let known = self.store.read(move |db| db.booking(&change.booking)).await?;
            if known.map_or(change.bears_our_name, |known| known.state == BookingState::Released)
                && book.read(&change.reference).await?.is_some_and(|there| !there.is_canceled)
            {
                report
                    .differences
                    .push(format!("{} stands there, and the ledger has no such sale", change.reference));
            }
        }
        Ok(Some(report))
    }

    async fn difference(&self, book: &dyn OrderBook, booking: &Booking) -> anyhow::Result<Option<String>> {
        let why = booking.fault.as_deref().unwrap_or("the running seller will see to it");
        let reference = match (booking.state, &booking.reference) {
            (BookingState::Void, _) => {
                return Ok(Some(format!("was not sold, and may still hold stock there: {why}")));
            }
            (BookingState::Paid, _) => {
                return Ok(Some(format!("is paid, and not yet marked so there: {why}")));
            }
            (BookingState::Placed, Some(reference)) => reference,
            _ => return Ok(None),
        };
        let Some(there) = book.read(reference).await? else {
            return Ok(Some(format!("is missing there, as {reference}")));
        };
        let order = self.find(booking.quote_id.as_str()).await?;
        let (paid, money) = (order.sale.amount(), |minor| Money::new(minor, order.sale.amount().currency()));
        let refunded = order.refunded();
        let owed = if there.is_canceled { paid.minor() } else { there.refunded };
        Ok(if !there.is_canceled && there.paid != paid.minor() {
            Some(format!("was paid {paid}, and {reference} says {}", money(there.paid)?))
        } else if !(refunded..=paid.minor() - order.refundable()).contains(&owed) {
            Some(format!("has had {} refunded, and {reference} says {}", money(refunded)?, money(owed)?))
        } else if there.is_canceled != order.is_canceled()
            || there.parcels.len() < order.shipments().len()
            || there.parcels.iter().any(|parcel| !order.unreported_units(parcel).is_empty())
        {
            Some(format!("lacks a parcel or a cancellation that {reference} has: {why}"))
        } else {
            None
        })
    }
}
