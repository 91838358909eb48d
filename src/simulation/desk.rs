//! Simulated staff who ship, cancel and refund orders by line, and buyers who withdraw. They race each other, and send some actions twice.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use counterfoil_verify::ledger::{Entry, EntryType};

use super::cluster::Cluster;
use super::operator::call;
use super::world::{World, pause};
use crate::model::id::PaymentId;
use crate::model::{Order, OrderFilter, RefundRequest, Text, Tracking, WantedUnits};
use crate::orders::{Action, Change};

/// The simulated staff who manage orders.
#[derive(Default)]
pub struct Desk {
    /// Every order action that staff have chosen, as (the order's payment id, the action). An action's index serves as
    /// its idempotency key and its tracking number.
    actions: RefCell<Vec<(PaymentId, Rc<Action>)>>,
}

impl Desk {
    pub async fn act(&self, cluster: &Cluster<'_>) {
        let filter = OrderFilter { limit: 2, ..OrderFilter::default() };
        let Ok(page) = cluster.any_instance().app.services.orders.list(filter).await else { return };
        let shop_orders: Vec<_> = page.orders.iter().filter(|order| order.session.is_some()).collect();
        let Some(order) = shop_orders.get(cluster.below(2)).or(shop_orders.first()) else { return };
        let [one, other] = [(); 2].map(|()| self.choose(cluster, order));
        let rival = async {
            pause(&cluster.world).await;
            self.send(cluster, other).await;
        };
        tokio::join!(self.send(cluster, one), rival);
    }

    fn choose(&self, cluster: &Cluster, order: &Order) -> usize {
        let number = self.actions.borrow().len();
        let one = || vec![WantedUnits { id: ["mug", "tea"][cluster.below(2)].into(), quantity: Some(1) }];
        let tracking = Tracking { tracking_number: Some(number.to_string()), ..Tracking::default() };
        let action = match cluster.below(13) {
            0..2 if number > 0 => return number - 1 - cluster.below(number.min(3)),
            0..3 => Action::Change(Change::Ship(one(), tracking)),
            3 => Action::Change(Change::Ship(Vec::new(), tracking)),
            4 | 5 => Action::Change(Change::Cancel),
            6 if number.is_multiple_of(2) => Action::Change(Change::Unship(None)),
            6 => Action::Change(Change::Deliver(None)),
            11 | 12 if number.is_multiple_of(4) => Action::Change(Change::CloseWithdrawals),
            11 | 12 => Action::Change(Change::Withdraw(Text("A buyer".into()), one())),
            _ => Action::Refund(RefundRequest {
                lines: one(),
                restock: cluster.below(4) > 0,
                shipped: Some(false),
                shipping: number.is_multiple_of(3),
                ..RefundRequest::default()
            }),
        };
        self.actions.borrow_mut().push((order.sale.proof.payment.clone(), action.into()));
        number
    }

    async fn send(&self, cluster: &Cluster<'_>, number: usize) {
        let (payment, action) = self.actions.borrow()[number].clone();
        let app = cluster.any_instance().app;
        let acted =
            app.services.orders.act(payment.as_str(), &action, &format!("desk {number}"), &call(&app)).await;
        let outcome = acted.map_or_else(
            |refusal| refusal.code.name(),
            |acted| if acted.is_new { action.operation() } else { "repeated" },
        );
        cluster.note(outcome, format!("action {number} on {payment}"));
    }

    /// Sends every staff action on an order again, twice, so that every refund ends with a known outcome.
    pub async fn insist(&self, cluster: &Cluster<'_>) {
        let sent = self.actions.borrow().len();
        for number in (0..sent).chain(0..sent) {
            self.send(cluster, number).await;
        }
    }
}

/// Asserts that each order's shipped, restocked and refunded amounts are consistent. The counts come from the ledger
/// and the payment processor's records, and not from the order's own totals.
pub fn check(orders: &[Order], entries: &[Entry], world: &mut World) {
    let numbers: HashSet<_> = orders.iter().filter_map(|order| order.number).collect();
    assert_eq!(numbers.len(), orders.len(), "two orders have one number");
    for order in orders {
        let Some(session) = &order.session else { continue };
        let units = |kind| {
            let ours = entries
                .iter()
                .filter(|entry| entry.is(kind) && entry.fact("quote_id") == Some(session.quote_id.as_str()));
            ours.map(|entry| entry.facts["units"].as_u64().unwrap()).sum::<u64>()
        };
        let ordered = session.priced.units().values().sum::<u64>();
        let restocked = units(EntryType::StockReturned);
        let shipped = units(EntryType::OrderShipped) - units(EntryType::ShipmentUndone);
        assert!(shipped <= ordered && restocked <= ordered, "more was shipped or restocked than was ordered");
        assert!(
            order.withholding().filter(|refund| refund.purpose.shipping).count() <= 1,
            "shipping was refunded twice"
        );
        assert!(order.progress().iter().all(|line| line.shipped <= line.line.quantity));
        // Units that were refunded without restocking stay off sale, unless that refund has failed.
        let written_off = order.adjustments.iter().chain(order.unanswered.iter().map(|(_, refund)| refund));
        let written_off = written_off.filter(|refund| refund.withholds() && !refund.purpose.restock);
        let written_off: u64 =
            written_off.flat_map(|refund| &refund.purpose.lines).map(|units| u64::from(units.quantity)).sum();
        assert!(
            !order.is_canceled()
                || (order.shipments().is_empty() && restocked >= ordered.saturating_sub(written_off)),
            "a canceled order has goods out"
        );
        let asked = order
            .adjustments
            .iter()
            .filter(|refund| refund.purpose.restock)
            .flat_map(|refund| &refund.purpose.lines);
        assert!(
            order.is_canceled() || restocked <= asked.map(|units| u64::from(units.quantity)).sum(),
            "something was restocked twice"
        );
        let withdrawn = order.withdrawals().iter().flat_map(|withdrawal| &withdrawal.lines);
        let withdrawn: u64 = withdrawn.map(|units| u64::from(units.quantity)).sum();
        assert_eq!(
            withdrawn,
            units(EntryType::OrderWithdrawn),
            "the ledger and the order disagree on withdrawals"
        );
        assert!(
            order.progress().iter().all(|line| line.withdrawn + line.refunded <= line.line.quantity),
            "a buyer is owed for more than they bought"
        );
        let mut numbers = HashSet::new();
        assert!(
            order.shipments().iter().all(|parcel| numbers.insert(&parcel.tracking.tracking_number)),
            "one action made two parcels"
        );
        let tax: u64 =
            order.withholding().flat_map(|refund| order.portions_of(refund)).map(|portion| portion.tax).sum();
        assert!(
            order.refundable() > 0
                || world.refunded(&order.sale.proof.payment) < order.sale.amount().minor()
                || tax.abs_diff(session.priced.tax.unwrap_or(0)) <= 1,
            "a whole refund has {tax} of tax"
        );
        if restocked > 0 {
            world.note("restocked", "");
        }
    }
}
