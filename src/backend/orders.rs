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

    /// Returns the maximum time that one operation on the merchant's order system, such as reserving stock, can take.
    fn longest_call(&self) -> SignedDuration;

    /// Reserves stock by creating an unpaid order in the merchant's own system at exactly the prices in `priced`, and
    /// returns that order's id. The error `item_unavailable` means that the system totals its orders and carts
    /// differently, which the merchant must fix.
    async fn hold(
        &self,
        backend_order: &BackendOrder,
        cart: &Cart,
        priced: &PricedCart,
    ) -> Result<String, Refusal>;

    /// Releases reserved stock by canceling the unpaid order that `hold` created in the merchant's own system, even if
    /// that call never got a response.
    async fn release(&self, backend_order: &BackendOrder) -> anyhow::Result<()>;

    /// Marks a held order as paid in the merchant's own system, unless staff have canceled it.
    async fn confirm(&self, backend_order: &BackendOrder, sale: &Sale) -> anyhow::Result<()>;

    async fn read(&self, reference: &str) -> anyhow::Result<Option<BackendOrderStatus>>;

    /// Returns the orders created by Counterfoil that have changed since `since`, and the time of the latest change to
    /// any order in the back end.
    async fn changes(&self, since: Timestamp)
    -> anyhow::Result<(Vec<BackendOrderChange>, Option<Timestamp>)>;
}
