//! Retrying refunds in the background: those that the payment processor never answered, and those owed on canceled
//! orders.

use jiff::{SignedDuration, Timestamp};

use super::Orders;
use crate::model::id::QuoteId;
use crate::model::{Alert, Call, Order, Refusal};
use crate::store::{self, Db, UnansweredRefund};

/// How long a refund is retried automatically. After that, the merchant may have repaid the buyer in another way.
const RETRY_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);

impl Orders {
    /// Retries the refunds that the payment processor never answered, and those still owed on canceled orders. A refund
    /// that fails again keeps its alert, and is retried in a later run.
    pub async fn retry_refunds(&self, now: Timestamp) -> store::Result<()> {
        let read =
            |db: &mut Db| Ok((db.unanswered_refunds()?, db.orders_with_refund_due()?, db.alert_marks()?));
        let (unanswered, due, marks) = self.store.read(read).await?;
        let is_still_wanted = |alert: &Alert| {
            now.duration_since(alert.since) < RETRY_FOR
                && !marks.get(&alert.id).is_some_and(|mark| mark.is_dismissed)
        };
        for UnansweredRefund { name, refund, quote, asked_at } in unanswered {
            if let Some(order) = self.worked_here(quote).await?
                && is_still_wanted(&Alert::refund_unanswered(&order, &name, &refund, asked_at))
                && self.store.may_retry(format!("refund/{}", refund.key.unwrap_or_default()), now).await?
            {
                let outcome = self
                    .refunds
                    .resend_unattended(&order.sale, &name, asked_at, &self.retry_call(&order))
                    .await;
                log_failure(&order, outcome.and_then(|made| made.map_err(super::actions::refusal)).err());
            }
        }
        for quote in due {
            if let Some(order) = self.worked_here(quote).await?.filter(Order::is_cancellation_unfinished)
                && Alert::refund_owed(&order).is_some_and(|alert| is_still_wanted(&alert))
                && self.store.may_retry(format!("cancellation/{}", order.sale.order_id()), now).await?
            {
                log_failure(&order, self.finish_cancellation(&order).await.err());
            }
        }
        Ok(())
    }

    /// Returns the order with this quote id if Counterfoil manages it, or `None` if the merchant's own system does. A
    /// separate sync job pays the refunds of that system's orders.
    async fn worked_here(&self, quote: QuoteId) -> store::Result<Option<Order>> {
        let order = self.store.read(move |db| db.order_of(&quote)).await?;
        Ok(self.kept_in(&order).await?.is_none().then_some(order))
    }

    async fn finish_cancellation(&self, order: &Order) -> Result<(), Refusal> {
        let call = self.retry_call(order);
        let name = order.sale.attempt.quote_id.as_str();
        self.refunds.check_rail(&order.sale).await?;
        // Staff may have refunded the order in the payment processor's dashboard, or an earlier refund may have failed.
        self.refunds.catch_up(&order.sale, &call).await?.map_err(Refusal::invalid)?;
        if self.find(name).await?.is_cancellation_unfinished() {
            self.refund_canceled(name, &call).await?;
        }
        Ok(())
    }

    fn retry_call(&self, order: &Order) -> Call {
        Call::internal(&self.clock, "refund", "upkeep")
            .within(&order.sale.attempt.details.call.correlation_id)
    }
}

fn log_failure(order: &Order, failure: Option<Refusal>) {
    if let Some(refusal) = failure {
        tracing::error!(order = %order.sale.order_id(), why = refusal.message, "a refund that is owed was not made");
    }
}
