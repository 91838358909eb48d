//! The traits through which payments update stock and orders. Each method runs inside the payment's own transaction.

use counterfoil_verify::money::Money;

use crate::model::{
    Adjustment, Attempt, Call, Decline, Offer, Order, Portion, RefundPurpose, RefundRequest, Refusal, Sale,
    Session, StockLimits,
};
use crate::store::{Result, Tx, Wanted};

/// The stock operations that a payment needs: hold, release and sell. `shop/goods.rs` implements this trait.
pub(crate) trait Goods: Send + Sync {
    /// Adds to `wanted` the rows that `hold` reads.
    fn prefetch_hold(&self, wanted: &mut Wanted, offer: &Offer, limits: &StockLimits);

    /// Adds to `wanted` the rows that `release` and `place` read.
    fn prefetch_outcome(&self, wanted: &mut Wanted, attempt: &Attempt);

    /// Sets the goods aside for a payment that is about to be charged. A refusal means that nothing was set aside.
    fn hold(
        &self,
        tx: &mut Tx,
        offer: &Offer,
        limits: &StockLimits,
    ) -> Result<std::result::Result<(), Refusal>>;

    /// Puts the goods of a failed payment back on sale.
    fn release(&self, tx: &mut Tx, attempt: &Attempt, decline: Option<&Decline>) -> Result<()>;

    /// Marks a sale's goods as sold, and returns its completed shop checkout. Returns `None` for a flight.
    fn place(&self, tx: &mut Tx, sale: &Sale) -> Result<Option<Session>>;
}

/// The order updates that a payment or a refund causes. `orders/bookkeeper.rs` implements this trait.
pub(crate) trait OrderKeeper: Send + Sync {
    /// Saves a new order, and queues the webhooks and emails that announce it.
    fn order_placed(&self, tx: &mut Tx, sale: &Sale, session: Option<Session>) -> Result<()>;

    /// Applies a new or changed refund or chargeback to its order: it restocks, and queues webhooks and emails.
    fn order_adjusted(&self, tx: &mut Tx, call: &Call, sale: &Sale, adjustment: &Adjustment) -> Result<()>;

    /// Tells the merchant that a lost dispute can be appealed.
    fn appeal_opened(&self, tx: &mut Tx, sale: &Sale, dispute: Adjustment) -> Result<()>;

    /// Returns the most that may be refunded of a sale in total, if the merchant's own system sets that limit. `None`
    /// allows the whole payment.
    fn refund_limit(&self, tx: &mut Tx, sale: &Sale) -> Result<Option<u64>>;

    /// Works out a new refund's terms, as (what it is for, such as which units; its amount at each tax rate). `left` is
    /// the amount not yet refunded.
    fn refund_terms(
        &self,
        order: &Order,
        request: &RefundRequest,
        left: Money,
    ) -> std::result::Result<(RefundPurpose, Vec<Portion>), String>;
}
