//! Reconciling the orders in the merchant's own system with the ledger.

use counterfoil_verify::jose::Digest;
use counterfoil_verify::money::Money;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::backend::BackendOrders;
use crate::model::{Alert, BackendOrder, BackendOrderState};
use crate::orders::Orders;
use crate::store::EndTurn;
use crate::util::clock;

const DAY: SignedDuration = SignedDuration::from_hours(24);
/// How far back the daily reconciliation of orders with the merchant's own system looks.
const LOOK_BACK: SignedDuration = SignedDuration::from_hours(30 * 24);
const ALERT_PREFIX: &str = "difference/";

/// The result of reconciling the orders in the merchant's own system, such as Medusa, with Counterfoil's ledger.
#[derive(Serialize)]
pub(crate) struct Comparison {
    pub name: &'static str,
    pub matched: u64,
    pub differences: Vec<String>,
}

impl Orders {
    /// Reconciles the orders in the merchant's own system with the ledger, if the daily run is due. It covers recent
    /// orders, and older ones for as long as they have an alert.
    pub async fn compare_backend_orders_daily(&self, now: Timestamp) -> anyhow::Result<()> {
        let Some(job) = self.store.take_turn("compare orders".into(), DAY, now).await? else { return Ok(()) };
        let standing = self.store.read(|db| db.faults_starting(ALERT_PREFIX)).await?;
        let since = standing.iter().map(|alert| alert.since).fold(clock::after(now, -LOOK_BACK), Ord::min);
        self.compare_backend_orders(since).await?;
        Ok(self.store.run(EndTurn(job, DAY)).await?)
    }

    /// Raises an alert for each difference between the ledger and the merchant's own system, called `name`.
    /// `differences` has (order's time, description) pairs. Alerts about other differences in orders from `since` on
    /// are cleared.
    async fn list_differences(
        &self,
        since: Timestamp,
        name: &str,
        differences: &[(Timestamp, String)],
    ) -> anyhow::Result<()> {
        let id = |text: &str| format!("{ALERT_PREFIX}{:.16}", Digest::of(text).to_string());
        for ended in self.store.read(|db| db.faults_starting(ALERT_PREFIX)).await? {
            if ended.since.as_second() >= since.as_second()
                && differences.iter().all(|(_, text)| id(text) != ended.id)
            {
                self.store.clear_fault(&ended.id).await?;
            }
        }
        for (at, text) in differences {
            self.store
                .raise_fault(Alert::out_of_step(
                    id(text),
                    *at,
                    &format!("{name}: {text}. Once that is mended, run `counterfoil reconcile`"),
                ))
                .await?;
        }
        Ok(())
    }

    /// Compares the orders in the merchant's own system from `since` on with the ledger, and updates the alerts about
    /// differences. Returns `None` if the shop has no such system.
    pub async fn compare_backend_orders(&self, since: Timestamp) -> anyhow::Result<Option<Comparison>> {
        let Some(backend_orders) = self.backend.orders() else { return Ok(None) };
        let mut report = Comparison { name: backend_orders.name(), matched: 0, differences: Vec::new() };
        let mut after = String::new();
        // The differences that no job is working on. The others get their alerts from their back-end order records.
        let mut lasting = Vec::new();
        loop {
            let page = self.store.read(move |db| db.backend_orders_after(&after)).await?;
            let Some(last) = page.last() else { break };
            after = last.id.to_string();
            for backend_order in page.iter().filter(|backend_order| backend_order.opened_at >= since) {
                match self.difference(backend_orders, backend_order).await? {
                    Some(difference) => {
                        let difference = format!("{} {difference}", backend_order.quote_id.order());
                        lasting.extend(
                            backend_order
                                .due_at
                                .is_none()
                                .then(|| (backend_order.opened_at, difference.clone())),
                        );
                        report.differences.push(difference);
                    }
                    None => report.matched += u64::from(backend_order.state == BackendOrderState::Placed),
                }
            }
        }
        for change in backend_orders.changes(since).await?.0 {
            let known = self.store.read(move |db| db.backend_order(&change.backend_order)).await?;
            if known.map_or(change.bears_our_name, |known| known.state == BackendOrderState::Released)
                && backend_orders.read(&change.reference).await?.is_some_and(|there| !there.is_canceled)
            {
                let difference =
                    format!("{} stands there, and the ledger has no such sale", change.reference);
                lasting.push((change.at, difference.clone()));
                report.differences.push(difference);
            }
        }
        self.list_differences(since, backend_orders.name(), &lasting).await?;
        Ok(Some(report))
    }

    async fn difference(
        &self,
        backend_orders: &dyn BackendOrders,
        backend_order: &BackendOrder,
    ) -> anyhow::Result<Option<String>> {
        let why = backend_order.fault.as_deref().unwrap_or("the running seller will see to it");
        let reference = match (backend_order.state, &backend_order.reference) {
            (BackendOrderState::Abandoned, _) => {
                return Ok(Some(format!("was not sold, and may still hold stock there: {why}")));
            }
            (BackendOrderState::Paid, _) => {
                return Ok(Some(format!("is paid, and not yet marked so there: {why}")));
            }
            (BackendOrderState::Placed, Some(reference)) => reference,
            _ => return Ok(None),
        };
        let Some(there) = backend_orders.read(reference).await? else {
            return Ok(Some(format!("is missing there, as {reference}")));
        };
        let order = self.find(backend_order.quote_id.as_str()).await?;
        let paid = order.sale.amount();
        let money = |minor| Money::new(minor, order.sale.amount().currency());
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
