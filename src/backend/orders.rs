//! The interface to a back end that keeps its own stock and orders.

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};

use crate::model::{BackendOrder, BackendOrderChange, BackendOrderStatus, Cart, PricedCart, Refusal, Sale};

/// The order API of a merchant's system that keeps its own stock and orders, and in which staff ship and refund.
///
/// Any call may be interrupted. Every call except `hold` is then retried, so it must be idempotent.
#[async_trait]
pub(crate) trait BackendOrders: Send + Sync {
    fn name(&self) -> &'static str;

    /// Returns the maximum time that any single method of this trait can take.
    fn longest_call(&self) -> SignedDuration;

    /// Reserves stock by creating an unpaid back-end order at exactly the priced terms, and returns the order's id. The
    /// error `item_unavailable` means that the back end totals its orders and carts differently, which the merchant
    /// must fix.
    async fn hold(
        &self,
        backend_order: &BackendOrder,
        cart: &Cart,
        priced: &PricedCart,
    ) -> Result<String, Refusal>;

    /// Cancels any back-end order that `hold` created, even if that call never returned a response.
    async fn release(&self, backend_order: &BackendOrder) -> anyhow::Result<()>;

    /// Marks the back-end order as paid, unless staff have canceled it.
    async fn confirm(&self, reference: &str, sale: &Sale) -> anyhow::Result<()>;

    async fn read(&self, reference: &str) -> anyhow::Result<Option<BackendOrderStatus>>;

    /// Returns the orders created by Counterfoil that have changed since `since`, and the time of the latest change to
    /// any order in the back end.
    async fn changes(&self, since: Timestamp)
    -> anyhow::Result<(Vec<BackendOrderChange>, Option<Timestamp>)>;
}
