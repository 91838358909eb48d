//! Completed sales, and the possible outcomes of a payment.

use counterfoil_verify::id::EntryHash;
use counterfoil_verify::money::Money;
use serde::{Deserialize, Serialize};

use super::id::OrderId;
use super::{Attempt, AttemptRecord, Decline, SaleProof, Status};

/// A payment attempt that succeeded, with its payment id, signed receipts and ledger entries.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Sale {
    pub attempt: Attempt,
    #[serde(rename = "settlement")]
    pub proof: Box<SaleProof>,
}

/// The outcome of trying to pay. An `EntryHash` identifies the ledger entry, if any, that this request wrote about it.
pub(crate) enum PayResult {
    Paid(Sale),
    /// An earlier request already completed this same purchase.
    AlreadyPaid(Sale),
    Declined(Decline, Option<EntryHash>),
    NotTaken(Option<EntryHash>),
    /// The outcome is unknown. Money may have moved, so the purchase stays reserved.
    Pending(Option<EntryHash>),
}

impl Sale {
    pub fn order_id(&self) -> OrderId {
        self.attempt.quote_id.order()
    }

    pub fn amount(&self) -> Money {
        self.attempt.details.amount
    }
}

impl AttemptRecord {
    pub fn into_sale(self) -> Option<Sale> {
        let Status::Paid(proof) = self.status else { return None };
        Some(Sale { attempt: self.attempt, proof })
    }
}

/// Converts a stored payment attempt into the result to return when its request is repeated.
impl From<AttemptRecord> for PayResult {
    fn from(AttemptRecord { attempt, status }: AttemptRecord) -> Self {
        match status {
            Status::Paid(proof) => Self::AlreadyPaid(Sale { attempt, proof }),
            Status::Declined(decline) => Self::Declined(decline, None),
            Status::Abandoned => Self::NotTaken(None),
            Status::Reserved(_) => Self::Pending(None),
        }
    }
}
