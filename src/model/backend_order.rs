//! Back-end orders: a purchase's order in the merchant's own system, from its stock reservation to its last refund.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Tracking;
use super::id::{BackendOrderId, QuoteId};

/// The local record of an order in the merchant's own system. It is saved before that system is called, so a crash
/// cannot leave an order there that this server does not know about.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct BackendOrder {
    pub id: BackendOrderId,
    pub quote_id: QuoteId,
    pub opened_at: Timestamp,
    pub state: BackendOrderState,
    /// The order's id in the merchant's own system.
    pub reference: Option<String>,
    /// The total that staff have refunded in the merchant's own system, in minor units.
    pub refunded: u64,
    /// When the order last changed in the merchant's own system, by that system's clock.
    pub changed_at: Option<Timestamp>,
    /// When the background job should next sync this order with the merchant's own system. While the job is working on
    /// the order, this is when its claim expires.
    pub due_at: Option<Timestamp>,
    /// The error from the last try at syncing this order with the merchant's own system, if that try failed.
    pub fault: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BackendOrderState {
    /// The order is being created in the merchant's own system, to reserve its stock.
    Opening,
    /// The stock is reserved, and a payment attempt is in progress.
    Held,
    /// The buyer has paid, but the order in the merchant's own system is not marked as paid yet.
    Paid,
    Placed,
    /// Nothing was sold, and the stock may still be reserved in the merchant's own system.
    #[serde(rename = "void")]
    Abandoned,
    Released,
}

/// An order's status as reported by the merchant's own system. Amounts are in minor units.
pub(crate) struct BackendOrderStatus {
    pub is_canceled: bool,
    pub paid: u64,
    pub refunded: u64,
    /// The parcels that have been shipped for the order, oldest first.
    pub parcels: Vec<BackendParcel>,
}

#[derive(Clone, Serialize)]
pub(crate) struct BackendParcel {
    pub reference: String,
    /// The parcel's contents, as pairs of an item id and a quantity.
    pub units: Vec<(String, u32)>,
    pub tracking: Tracking,
    #[serde(skip)]
    pub is_delivered: bool,
}

/// A report that an order has changed in the merchant's own system, with the id of this server's record of that order.
#[derive(Clone)]
pub(crate) struct BackendOrderChange {
    pub backend_order: BackendOrderId,
    pub reference: String,
    pub at: Timestamp,
    /// Whether the order in the merchant's own system was created under this server's current public URL. False for the
    /// orders of another seller or a test run.
    pub bears_our_name: bool,
}

impl BackendOrder {
    /// How long the background job waits after a declined payment before it releases the reserved stock. The delay lets
    /// the request that was declined release the stock first.
    pub const HEAD_START: SignedDuration = SignedDuration::from_secs(2);

    pub fn id_there(&self) -> anyhow::Result<&str> {
        anyhow::Context::context(self.reference.as_deref(), "its order's id there is not known")
    }

    pub fn is_live(&self) -> bool {
        !matches!(self.state, BackendOrderState::Abandoned | BackendOrderState::Released)
    }
}
