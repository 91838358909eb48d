//! What payments ask of the parts that know what is sold. Each method runs inside the payment's own transaction.

use counterfoil_verify::money::Money;

use crate::model::{
    Adjustment, Attempt, Call, Decline, Offer, Order, Portion, RefundPurpose, RefundRequest, Refusal, Sale,
    Session, StockLimits,
};
use crate::store::{Result, Tx};

/// The goods' part in a payment. `shop/goods.rs` implements it.
pub(crate) trait Goods: Send + Sync {
    /// Sets the goods aside for a payment that is about to be charged. A refusal means that nothing was set aside.
    fn hold(
        &self,
        tx: &mut Tx,
        offer: &Offer,
        limits: &StockLimits,
    ) -> Result<std::result::Result<(), Refusal>>;

    /// Puts the goods of a failed payment back on sale.
    fn release(&self, tx: &mut Tx, attempt: &Attempt, decline: Option<&Decline>) -> Result<()>;

    /// Marks the goods as sold, and returns the completed checkout. A flight has no checkout.
    fn place(&self, tx: &mut Tx, sale: &Sale) -> Result<Option<Session>>;
}

/// The order's part in a payment or a refund. `orders/bookkeeper.rs` implements it.
pub(crate) trait OrderKeeper: Send + Sync {
    /// Saves a new order, and queues the webhooks and emails that announce it.
    fn order_placed(&self, tx: &mut Tx, sale: &Sale, session: Option<Session>) -> Result<()>;

    /// Applies a new or changed refund or chargeback to its order: it restocks, and queues webhooks and emails.
    fn order_adjusted(&self, tx: &mut Tx, call: &Call, sale: &Sale, adjustment: &Adjustment) -> Result<()>;

    /// Tells the merchant that a lost dispute can be appealed.
    fn appeal_opened(&self, tx: &mut Tx, sale: &Sale, dispute: Adjustment) -> Result<()>;

    /// The most that may be refunded in all, if a back end decides that. `None` allows the whole payment.
    fn refund_limit(&self, tx: &mut Tx, sale: &Sale) -> Result<Option<u64>>;

    /// Which units a new refund is for, and its amount at each tax rate. `left` is what has not been refunded yet.
    fn refund_terms(
        &self,
        order: &Order,
        request: &RefundRequest,
        left: Money,
    ) -> std::result::Result<(RefundPurpose, Vec<Portion>), String>;
}
