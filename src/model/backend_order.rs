//! A purchase's order in the merchant's own system, from the hold on its stock to its last refund.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Tracking;
use super::id::{BackendOrderId, QuoteId};

/// It is on disk before that system hears of it, so a crash leaves nothing there that is not known here.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct BackendOrder {
    pub id: BackendOrderId,
    pub quote_id: QuoteId,
    pub opened_at: Timestamp,
    pub state: BackendOrderState,
    /// The order's id there.
    pub reference: Option<String>,
    /// What staff have refunded there in all, in minor units.
    pub refunded: u64,
    /// When the order last changed there, by that system's clock.
    pub changed_at: Option<Timestamp>,
    /// When the job is next to take it up. While somebody is at work on it, that is the end of their lease.
    pub due_at: Option<Timestamp>,
    /// Why its last turn failed.
    pub fault: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BackendOrderState {
    /// The stock is being held.
    Opening,
    /// A payment is reserved against it.
    Held,
    /// The buyer has paid, and the order there does not say so yet.
    Paid,
    Placed,
    /// Nothing was sold, and the stock may still be held.
    #[serde(rename = "void")]
    Abandoned,
    Released,
}

/// An order as the merchant's system has it. Amounts are minor units.
pub(crate) struct BackendOrderStatus {
    pub is_canceled: bool,
    pub paid: u64,
    pub refunded: u64,
    /// Oldest first.
    pub parcels: Vec<BackendParcel>,
}

#[derive(Clone, Serialize)]
pub(crate) struct BackendParcel {
    pub reference: String,
    /// By item.
    pub units: Vec<(String, u32)>,
    pub tracking: Tracking,
    #[serde(skip)]
    pub is_delivered: bool,
}

/// An order that was made for a booking, and when it last changed.
#[derive(Clone)]
pub(crate) struct BackendOrderChange {
    pub backend_order: BackendOrderId,
    pub reference: String,
    pub at: Timestamp,
    /// Whether it was made under this seller's present URL, and so not by another seller or a rehearsal.
    pub bears_our_name: bool,
}

impl BackendOrder {
    /// For so long after a decline, the job leaves freeing the hold to the call that was declined.
    pub const HEAD_START: SignedDuration = SignedDuration::from_secs(2);
    pub fn is_live(&self) -> bool {
        !matches!(self.state, BackendOrderState::Abandoned | BackendOrderState::Released)
    }
}
