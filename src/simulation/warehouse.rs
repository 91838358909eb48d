//! The merchant's simulated inventory system. It counts the stock, receives order webhooks and exports the catalog.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use jiff::Timestamp;

use super::world::World;
use crate::model::Order;

const FIRST_MUGS: u64 = 3;
/// How many times each of the shop's discount codes may be used.
pub const CODE_USES: usize = 2;

pub struct Warehouse {
    /// The time of the last stock count, and how many mugs the warehouse then knew to be sold.
    last_count: Cell<Option<(Timestamp, u64)>>,
    /// The total number of mugs that the warehouse has ever received. Tea, the other product, has unlimited stock.
    received: Cell<u64>,
    /// The latest catalog export: its CSV text, and when it was written.
    pub export: RefCell<(String, Timestamp)>,
    figure: Cell<u64>,
    /// Whether `figure` leaves out a sale that the warehouse had heard of when it counted.
    is_late: Cell<bool>,
}

/// Returns how many mugs an order took from stock, less those that were restocked.
fn mugs(order: &Order) -> u64 {
    let lines = order
        .session
        .iter()
        .flat_map(|session| session.priced.lines.iter().enumerate())
        .filter(|(_, line)| line.item == "mug");
    let restocked =
        |index| order.placed().and_then(|placed| placed.restocked.get(index).copied()).unwrap_or(0);
    lines.map(|(index, line)| u64::from(line.quantity - restocked(index))).sum()
}

impl Warehouse {
    pub fn new(world: &mut World) -> Self {
        let warehouse = Self {
            last_count: None.into(),
            received: FIRST_MUGS.into(),
            export: RefCell::default(),
            figure: FIRST_MUGS.into(),
            is_late: false.into(),
        };
        warehouse.write(1250, world.now);
        warehouse
    }

    /// Exports the catalog with a random price. Half the time it repeats the old stock count, whatever has been sold.
    pub fn export_again(&self, world: &mut World) {
        // The exported count can be out of date, but by less than the shop's `stock_lag_seconds`.
        let now = world.now;
        let is_recent = |(at, _): &(Timestamp, u64)| now.duration_since(*at).as_secs() < 3000;
        let must_count = self.is_late.get() && !self.last_count.get().is_some_and(|count| is_recent(&count));
        if world.random.bool() || must_count {
            self.received.update(|had| had + world.random.u64(..2));
            let told = world.webhooks.iter().filter(|(is_merchant, ..)| *is_merchant);
            let heard: HashMap<_, _> =
                told.map(|(_, _, order, _)| (order.sale.order_id(), mugs(order))).collect();
            let known = heard.values().sum();
            let earlier = self.last_count.replace(Some((world.now, known)));
            let late = earlier.filter(is_recent).filter(|(_, sold)| *sold < known);
            self.is_late.set(late.is_some());
            let sold = late.map_or(known, |(_, sold)| sold);
            self.figure.set(self.received.get().saturating_sub(sold));
            world.recounted_at = Some(world.now);
            world.note(if late.is_some() { "late recount" } else { "recount" }, self.figure.get());
        }
        let price = 1000 + 100 * world.random.u64(..30);
        world.note("new price", price);
        self.write(price, world.now);
    }

    fn write(&self, cents: u64, now: Timestamp) {
        let price = super::rail::euros(cents);
        let units = self.figure.get();
        *self.export.borrow_mut() =
            (format!("id,title,price,quantity\nmug,Mug,{price},{units}\ntea,Tea,8.90,\n"), now);
    }

    /// Asserts that mug sales and discount code uses stayed within their limits, and that the shop's stock count is
    /// right. `offered` is that count, and `lost` is the number of mugs in orders that a database rollback lost.
    pub fn check(&self, orders: &[Order], lost: u64, offered: u64, world: &mut World) {
        let left = self
            .received
            .get()
            .checked_sub(orders.iter().map(mugs).sum())
            .expect("more mugs were sold than there were");
        // The shop ignores a recount that happens to equal the old count, so it may offer fewer than there are.
        let may_be_fewer = world.recounted_at.is_some();
        assert!(
            offered == left.saturating_sub(lost) || (may_be_fewer && offered <= left),
            "{offered} mugs are offered, and there are {left}, less {lost} in lost orders"
        );
        for code in ["FEW", "MORE"] {
            let sessions = orders.iter().flat_map(|order| &order.session);
            let uses = sessions.filter(|session| session.priced.codes().any(|used| used == code)).count();
            assert!(uses <= CODE_USES, "the code {code} was used {uses} times");
            if uses == CODE_USES {
                world.note("code used up", code);
            }
        }
    }
}
