//! Copying what staff did in the back end to the local order: shipments, cancellation, and refunds, which only
//! Counterfoil can pay out.

use anyhow::ensure;

use crate::model::id::BackendOrderId;
use crate::model::{
    BackendOrder, BackendOrderStatus, BackendParcel, Call, Code, Order, RefundRequest, Shipment,
};
use crate::orders::{Action, Change, Orders};
use crate::store::{self, Command, Tx};

impl Orders {
    /// Copies the shipments, cancellation and refunds in `there`, the order's status in the merchant's own system, to
    /// the local order. Each step is idempotent, so an interrupted run can safely be repeated.
    pub(super) async fn mirror(
        &self,
        backend_order: &BackendOrder,
        order: Order,
        there: BackendOrderStatus,
    ) -> anyhow::Result<()> {
        let paid = order.sale.amount().minor();
        let refunded = if there.is_canceled { paid } else { there.refunded.min(paid) };
        if refunded > backend_order.refunded {
            self.store.run(NoteRefunded(backend_order.id.clone(), refunded)).await?;
        }
        // A failure to copy a shipment must not block the buyer's refund.
        let goods = self.mirror_goods(order, &there).await;
        self.mirror_refunds(backend_order, refunded).await.and(goods)
    }

    async fn mirror_goods(&self, mut order: Order, there: &BackendOrderStatus) -> anyhow::Result<()> {
        for parcel in &there.parcels {
            order = self.mirror_parcel(order, parcel).await?;
        }
        if there.is_canceled && !order.is_canceled() {
            self.as_staff(&order, Action::Change(Change::Cancel), "cancel").await?;
        }
        Ok(())
    }

    /// Pays out the refunds that staff recorded in the merchant's own system and that are still unpaid. `refunded` is
    /// the total that they recorded, in minor units.
    async fn mirror_refunds(&self, backend_order: &BackendOrder, refunded: u64) -> anyhow::Result<()> {
        let order = self.find(backend_order.quote_id.as_str()).await?;
        if refunded <= order.refunded() && order.unanswered.is_empty() {
            return Ok(());
        }
        // Fetch refunds made in the payment processor's dashboard first, so that they are not paid twice.
        self.refunds.catch_up(&order.sale, &self.staff_call("refund")).await?.map_err(anyhow::Error::msg)?;
        let order = self.find(backend_order.quote_id.as_str()).await?;
        let unanswered: Vec<_> = order.unanswered_ids().map(|(id, _)| id.to_owned()).collect();
        for id in unanswered {
            self.perform(
                backend_order.quote_id.as_str(),
                &Action::ResendRefund,
                &id,
                &self.staff_call("refund"),
            )
            .await?;
        }
        let order = self.find(backend_order.quote_id.as_str()).await?;
        ensure!(
            refunded <= order.refunded() || !order.has_open_chargeback(),
            Code::ActionRefused.because("its refund waits for a dispute to end")
        );
        if refunded > order.sale.amount().minor() - order.refundable() {
            self.as_staff(&order, Action::Refund(RefundRequest::default()), &format!("refund to {refunded}"))
                .await?;
        }
        Ok(())
    }

    async fn mirror_parcel(&self, mut order: Order, parcel: &BackendParcel) -> anyhow::Result<Order> {
        let BackendParcel { reference, tracking, is_delivered, .. } = parcel;
        let find = |order: &Order| {
            let mut ours = order.shipments().iter().cloned().enumerate();
            ours.find(|(_, shipment)| shipment.reference.as_ref() == Some(reference))
        };
        if !order.unreported_units(parcel).is_empty() {
            order = self.as_staff(&order, Action::Change(Change::Report(parcel.clone())), reference).await?;
        }
        let Some((index, ours)) = find(&order) else { return Ok(order) };
        let name = Some(Shipment::id(order.placed().map_or(0, |placed| placed.parcel_number(index))));
        if tracking.tracking_number.is_some() && tracking.tracking_number != ours.tracking.tracking_number {
            let id = format!("{reference} tracking {}", ours.corrected.len());
            order = self
                .as_staff(&order, Action::Change(Change::Track(name.clone(), tracking.clone())), &id)
                .await?;
        }
        if *is_delivered && ours.delivered_at.is_none() {
            order = self
                .as_staff(&order, Action::Change(Change::Deliver(name)), &format!("{reference} delivery"))
                .await?;
        }
        Ok(order)
    }

    async fn as_staff(&self, order: &Order, action: Action, id: &str) -> anyhow::Result<Order> {
        let id = format!("backend/{id}");
        let call = self.staff_call(action.operation());
        Ok(self.perform(order.sale.attempt.quote_id.as_str(), &action, &id, &call).await?.order)
    }

    fn staff_call(&self, operation: &'static str) -> Call {
        Call::internal(&self.clock, operation, "backend")
            .by(self.backend.orders().map_or("", |backend_orders| backend_orders.name()))
    }
}

/// Store command that saves the total, in minor units, that staff have marked as refunded on an order in the merchant's
/// own system. The saved total only ever rises, and caps the refunds that may be paid.
struct NoteRefunded(BackendOrderId, u64);

impl Command for NoteRefunded {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> store::Result<()> {
        let Some(backend_order) = tx.backend_order(&self.0)? else { return Ok(()) };
        tx.save_backend_order(&BackendOrder { refunded: backend_order.refunded.max(self.1), ..backend_order })
    }
}
