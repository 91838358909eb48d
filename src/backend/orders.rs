use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};

use crate::model::{BackendOrder, BackendOrderChange, BackendOrderStatus, Cart, PricedCart, Refusal, Sale};

/// A merchant's system that keeps the stock and the orders itself, and where staff ship and refund.
///
/// Any call may be cut short. All but `hold` are then made again, and must do nothing twice.
#[async_trait]
pub(crate) trait BackendOrders: Send + Sync {
    fn name(&self) -> &'static str;

    /// The longest that any one of these calls can take.
    fn longest_call(&self) -> SignedDuration;

    /// Makes an unpaid order at exactly these terms, which holds the stock. It gives that order's id.
    /// The error `item_unavailable` means that the system's orders and carts disagree, which the merchant must mend.
    async fn hold(
        &self,
        backend_order: &BackendOrder,
        cart: &Cart,
        priced: &PricedCart,
    ) -> Result<String, Refusal>;

    /// Undoes whatever `hold` did, even if that never answered.
    async fn release(&self, backend_order: &BackendOrder) -> anyhow::Result<()>;

    /// Marks the order as paid, unless staff have canceled it.
    async fn confirm(&self, reference: &str, sale: &Sale) -> anyhow::Result<()>;

    async fn read(&self, reference: &str) -> anyhow::Result<Option<BackendOrderStatus>>;

    /// Our orders that have changed since a time, and the time of the newest change to any order.
    async fn changes(&self, since: Timestamp)
    -> anyhow::Result<(Vec<BackendOrderChange>, Option<Timestamp>)>;
}
