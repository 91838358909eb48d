//! A simulated commerce back end, like Medusa. It keeps the stock and the orders, and its staff ship, cancel and refund
//! orders there.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};

use super::cluster::Cluster;
use super::world::{Life, World, pause};
use crate::backend::catalog::CatalogBackend;
use crate::backend::{Asker, Backend, BackendOrders, CatalogHealth};
use crate::model::id::{BackendOrderId, PaymentId};
use crate::model::{
    BackendOrder, BackendOrderChange, BackendOrderStatus, BackendParcel, Cart, Code, Limits, Order,
    PricedCart, Product, Refusal, Sale, StockReading, Tracking, Variant,
};
use crate::products::Query;

const MUGS: u32 = 3;

/// An order in the merchant's simulated order system (the back end). Its index in `World::kept` is its id there.
pub struct Kept {
    backend_order: BackendOrderId,
    units: Vec<(String, u32)>,
    total: u64,
    paid_by: Option<PaymentId>,
    canceled_by: Option<Party>,
    refunded: u64,
    is_shipped: bool,
    changed_at: Timestamp,
}

/// Who canceled a back-end order.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Party {
    Seller,
    Staff,
}

/// One seller process's client for the merchant's simulated order system (the back end). Prices come from the catalog.
pub struct BackOffice {
    pub catalog: Arc<CatalogBackend>,
    pub life: Life,
}

fn mugs(units: &[(String, u32)]) -> u32 {
    units.iter().filter(|(item, _)| item == "mug").map(|(_, count)| count).sum()
}

impl World {
    /// Applies `change` to a back-end order, and stamps it with a time that is later than every earlier change.
    fn change(&mut self, number: usize, what: &str, change: impl FnOnce(&mut Kept)) {
        let latest = self.kept.iter().map(|kept| kept.changed_at).max().unwrap_or(self.now);
        self.kept[number].changed_at = self.now.max(latest + SignedDuration::from_micros(1));
        change(&mut self.kept[number]);
        self.note(what, format!("order {number} there"));
    }
}

impl BackOffice {
    /// Runs `work` as a network call to the back end, in which the request or the reply can be lost.
    async fn call<T>(&self, work: impl FnOnce(&mut World) -> T) -> anyhow::Result<T> {
        pause(&self.life.world).await;
        anyhow::ensure!(!self.life.fails(16), "the request was lost");
        let done = work(&mut self.life.world.lock());
        pause(&self.life.world).await;
        anyhow::ensure!(!self.life.fails(16), "the reply was lost");
        Ok(done)
    }
}

#[async_trait]
impl BackendOrders for BackOffice {
    fn name(&self) -> &'static str {
        "the back office"
    }

    fn longest_call(&self) -> SignedDuration {
        SignedDuration::from_secs(60)
    }

    async fn hold(
        &self,
        backend_order: &BackendOrder,
        _: &Cart,
        priced: &PricedCart,
    ) -> Result<String, Refusal> {
        let units: Vec<_> = priced.lines.iter().map(|line| (line.item.clone(), line.quantity)).collect();
        let held = self.call(|world| {
            let live = world.kept.iter().filter(|kept| kept.canceled_by.is_none());
            if live.map(|kept| mugs(&kept.units)).sum::<u32>() + mugs(&units) > MUGS {
                return Err(Code::OutOfStock.because("The mugs are held."));
            }
            world.kept.push(Kept {
                backend_order: backend_order.id.clone(),
                units,
                total: priced.total(),
                paid_by: None,
                canceled_by: None,
                refunded: 0,
                is_shipped: false,
                changed_at: world.now,
            });
            world.change(world.kept.len() - 1, "held", |_| ());
            Ok((world.kept.len() - 1).to_string())
        });
        held.await.map_err(|lost| Code::BackendUnavailable.because(lost.to_string()))?
    }

    async fn release(&self, backend_order: &BackendOrder) -> anyhow::Result<()> {
        self.call(|world| {
            let found = world
                .kept
                .iter()
                .position(|kept| kept.backend_order == backend_order.id && kept.canceled_by.is_none());
            if let Some(number) = found {
                world.change(number, "hold freed", |kept| kept.canceled_by = Some(Party::Seller));
            }
        })
        .await
    }

    async fn confirm(&self, backend_order: &BackendOrder, sale: &Sale) -> anyhow::Result<()> {
        let reference = backend_order.id_there()?;
        let number: usize = reference.parse()?;
        self.call(|world| {
            if world.kept[number].canceled_by.is_none() && world.kept[number].paid_by.is_none() {
                world.change(number, "marked paid", |kept| kept.paid_by = Some(sale.proof.payment.clone()));
            }
        })
        .await
    }

    async fn read(&self, reference: &str) -> anyhow::Result<Option<BackendOrderStatus>> {
        let number: usize = reference.parse()?;
        self.call(|world| {
            let Kept { units, total, paid_by, canceled_by, refunded, is_shipped, .. } = &world.kept[number];
            let parcel = BackendParcel {
                reference: format!("parcel {number}"),
                units: units.clone(),
                tracking: Tracking::default(),
                is_delivered: false,
            };
            Some(BackendOrderStatus {
                is_canceled: canceled_by.is_some(),
                paid: paid_by.as_ref().map_or(0, |_| *total),
                refunded: *refunded,
                parcels: Vec::from_iter(is_shipped.then_some(parcel)),
            })
        })
        .await
    }

    async fn changes(
        &self,
        since: Timestamp,
    ) -> anyhow::Result<(Vec<BackendOrderChange>, Option<Timestamp>)> {
        self.call(|world| {
            let changed = world.kept.iter().enumerate().filter(|(_, kept)| kept.changed_at >= since);
            let changes: Vec<_> = changed
                .map(|(number, kept)| BackendOrderChange {
                    backend_order: kept.backend_order.clone(),
                    reference: number.to_string(),
                    at: kept.changed_at,
                    bears_our_name: true,
                })
                .collect();
            let newest = changes.iter().map(|change| change.at).max();
            (changes, newest)
        })
        .await
    }
}

#[async_trait]
impl Backend for BackOffice {
    async fn search(&self, query: Query, now: Timestamp) -> Result<(Vec<Product>, usize), Refusal> {
        self.catalog.search(query, now).await
    }

    async fn look_up(&self, ids: &[String], now: Timestamp) -> Result<Vec<Product>, Refusal> {
        self.catalog.look_up(ids, now).await
    }

    async fn variants(&self, now: Timestamp) -> Result<Box<dyn Iterator<Item = Variant> + Send>, Refusal> {
        self.catalog.variants(now).await
    }

    async fn price(&self, cart: &Cart, asker: Asker, now: Timestamp) -> Result<PricedCart, Refusal> {
        self.catalog.price(cart, asker, now).await
    }

    async fn limits(&self, _: &Cart, _: &PricedCart) -> Result<Limits, Refusal> {
        Ok(Limits::default())
    }

    fn orders(&self) -> Option<&dyn BackendOrders> {
        Some(self)
    }

    fn stock_reading(&self, id: &str) -> Result<StockReading, Refusal> {
        self.catalog.stock_reading(id)
    }

    fn health(&self) -> CatalogHealth {
        self.catalog.health()
    }
}

/// Has the back end's staff cancel, ship or refund a recent order, while two runs of the seller's sync job race them.
pub async fn act(cluster: &Cluster<'_>) {
    let staff = async {
        pause(&cluster.world).await;
        let back = cluster.below(2);
        let choice = cluster.below(6);
        let world = &mut *cluster.world.lock();
        let live = world.kept.iter().enumerate().rev().filter(|(_, kept)| kept.canceled_by.is_none());
        let Some((number, kept)) = live.take(1 + back).last() else { return };
        match (choice, &kept.paid_by) {
            (0, _) if !kept.is_shipped => {
                world.change(number, "staff cancel", |kept| kept.canceled_by = Some(Party::Staff))
            }
            (1, Some(_)) => world.change(number, "staff ship", |kept| kept.is_shipped = true),
            (_, Some(_)) => world
                .change(number, "staff refund", |kept| kept.refunded = kept.total.min(kept.refunded + 400)),
            _ => {}
        }
    };
    tokio::join!(staff, follow(cluster), follow(cluster));
}

pub async fn follow(cluster: &Cluster<'_>) {
    let app = cluster.any_instance().app;
    drop(app.services.orders.read_backend_order_changes(cluster.now()).await);
    drop(app.services.orders.advance_backend_orders(cluster.now()).await);
}

/// Asserts that the seller's orders agree with those in the merchant's order system (the back end). `references` has
/// the back end's id for each order.
pub fn check(orders: &[Order], references: &[usize], world: &World) {
    for (number, kept) in world.kept.iter().enumerate() {
        let is_sale = references.contains(&number);
        assert!(
            is_sale || (kept.canceled_by.is_some() && kept.paid_by.is_none()),
            "order {number} there is no sale"
        );
    }
    for (order, number) in orders.iter().zip(references) {
        let kept = &world.kept[*number];
        let payment = &order.sale.proof.payment;
        assert_eq!(kept.total, order.sale.amount().minor());
        assert_ne!(kept.canceled_by, Some(Party::Seller), "the goods of {payment} were freed");
        assert!(
            kept.paid_by.as_ref().map_or(kept.canceled_by.is_some(), |id| id == payment),
            "{payment} is not there"
        );
        assert_eq!(
            (order.shipments().len(), order.is_canceled()),
            (kept.is_shipped.into(), kept.canceled_by.is_some())
        );

        let owed = kept.canceled_by.map_or(kept.refunded, |_| kept.total);
        let returned = world.refunded(payment);
        let was_returned_outside =
            world.payments.iter().any(|made| made.id == *payment && made.refunded_outside_at.is_some());
        // A refund that fails at the payment processor is left for a person to handle.
        let has_failed = order.adjustments.iter().any(|each| each.is_failed_refund());
        assert!(
            was_returned_outside || returned == owed || (has_failed && returned < owed),
            "{payment} is owed {owed}, and has had {returned}"
        );
    }
}
