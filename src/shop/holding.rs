//! Reserving a checkout's goods, locally and in the merchant's back end, after authorization and before the charge.

use jiff::SignedDuration;

use super::Shop;
use crate::authorize::Verdict;
use crate::backend::BackendOrders;
use crate::model::id::BackendOrderId;
use crate::model::{
    Alert, BackendOrder, BackendOrderState, Call, Code, IdempotencyKey, PayResult, Refusal, Session,
    SessionState, StockLimits,
};
use crate::store::{self, Command, Lookup, Tx, Wanted};
use crate::util::clock;

impl Shop {
    /// Reserves a checkout's goods and charges the payment that `verdict` authorized. `repriced` is whether `session`,
    /// the checkout, has newer prices than its stored copy.
    pub(super) async fn hold_and_pay(
        &self,
        verdict: Verdict,
        (session, repriced): (&Session, bool),
        key: Option<IdempotencyKey>,
        call: &Call,
    ) -> Result<PayResult, Refusal> {
        if let Verdict::Repeat(_) = verdict {
            return self.payments.pay(verdict, StockLimits::default(), key, call).await;
        }
        let limits = self.backend.limits(&session.cart, &session.priced).await?;
        let hold = StockLimits { limits, repriced: repriced.then(|| session.clone()), backend_order: None };
        let Some(backend_orders) = self.backend.orders() else {
            return self.payments.pay(verdict, hold, key, call).await;
        };
        let backend_order = self.open_backend_order(backend_orders, session).await?;
        let result = self
            .payments
            .pay(verdict, StockLimits { backend_order: Some(backend_order.clone()), ..hold }, key, call)
            .await;
        // Release an unpaid hold at once, so that the buyer's next attempt finds the stock. If this fails, the
        // background job releases it.
        let abandon = AbandonOrder { id: backend_order.id.clone(), lease: backend_orders.longest_call() };
        if !matches!(result, Ok(PayResult::Paid(_)))
            && self.store.run(abandon).await.unwrap_or(false)
            && backend_orders.release(&backend_order).await.is_ok()
        {
            drop(self.store.run(MarkReleased(backend_order.id)).await);
        }
        result
    }

    /// Refuses with "being paid" if another request has already reserved this open checkout's goods in the merchant's
    /// own system. Without this check, that reservation could make the checkout's goods look sold out.
    pub(super) async fn check_not_being_held(&self, session: &Session) -> Result<(), Refusal> {
        if self.backend.orders().is_none() || session.state != SessionState::Open {
            return Ok(());
        }
        let quote = session.quote_id.clone();
        self.store
            .read(move |db| db.live_backend_order(&quote))
            .await?
            .map_or(Ok(()), |_| Err(Refusal::being_paid()))
    }

    async fn open_backend_order(
        &self,
        backend_orders: &dyn BackendOrders,
        session: &Session,
    ) -> Result<BackendOrder, Refusal> {
        let now = self.clock.now();
        let backend_order = BackendOrder {
            id: self.clock.fresh(),
            quote_id: session.quote_id.clone(),
            opened_at: now,
            state: BackendOrderState::Opening,
            reference: None,
            refunded: 0,
            changed_at: None,
            due_at: Some(clock::after(now, backend_orders.longest_call())),
            fault: None,
        };
        self.store.run(OpenBackendOrder(backend_order.clone())).await??;
        match backend_orders.hold(&backend_order, &session.cart, &session.priced).await {
            Ok(reference) => Ok(BackendOrder { reference: Some(reference), ..backend_order }),
            Err(refusal) => {
                // A request that timed out may still be running in the back end, so the job cleans up only after a
                // delay.
                drop(
                    self.store
                        .run(AbandonOrder { id: backend_order.id, lease: backend_orders.longest_call() / 2 })
                        .await,
                );
                if refusal.code == Code::ItemUnavailable {
                    self.store
                        .raise_fault(Alert::order_refused(backend_orders.name(), &session.priced, now))
                        .await?;
                }
                Err(refusal)
            }
        }
    }
}

struct OpenBackendOrder(BackendOrder);

impl Command for OpenBackendOrder {
    type Output = Result<(), Refusal>;

    fn prefetch(&self, wanted: &mut Wanted) {
        wanted.add(Lookup::LIVE_BACKEND_ORDER, self.0.quote_id.as_str());
    }

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        match tx.live_backend_order(&self.0.quote_id)? {
            Some(_) => Ok(Err(Refusal::being_paid())),
            None => tx.save_backend_order(&self.0).map(Ok),
        }
    }
}

/// Store command that marks an unpaid order in the merchant's own system as abandoned, and takes an exclusive lease on
/// it so that only one task cancels it. Returns whether it got the lease.
struct AbandonOrder {
    id: BackendOrderId,
    lease: SignedDuration,
}

impl Command for AbandonOrder {
    type Output = bool;

    fn run(&self, tx: &mut Tx) -> store::Result<bool> {
        let unleased = Some(clock::after(tx.now, BackendOrder::HEAD_START));
        let is_free = |backend_order: &BackendOrder| match backend_order.state {
            BackendOrderState::Abandoned => backend_order.due_at <= unleased,
            state => state == BackendOrderState::Opening,
        };
        let Some(backend_order) = tx.backend_order(&self.id)?.filter(is_free) else { return Ok(false) };
        let due_at = Some(clock::after(tx.now, self.lease));
        tx.save_backend_order(&BackendOrder { state: BackendOrderState::Abandoned, due_at, ..backend_order })
            .map(|()| true)
    }
}

struct MarkReleased(BackendOrderId);

impl Command for MarkReleased {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> store::Result<()> {
        let Some(backend_order) = tx.backend_order(&self.0)? else { return Ok(()) };
        tx.save_backend_order(&BackendOrder {
            state: BackendOrderState::Released,
            due_at: None,
            ..backend_order
        })
    }
}
