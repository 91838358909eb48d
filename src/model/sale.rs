use counterfoil_verify::id::EntryHash;
use counterfoil_verify::money::Money;
use serde::{Deserialize, Serialize};

use super::id::OrderId;
use super::{Attempt, AttemptRecord, Decline, SaleProof, Status};

/// An attempt that was paid.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Sale {
    pub attempt: Attempt,
    #[serde(rename = "settlement")]
    pub proof: Box<SaleProof>,
}

/// How paying ended. A hash is that of the entry which this call wrote about it.
pub(crate) enum PayResult {
    Paid(Sale),
    /// An earlier call made this same purchase.
    AlreadyPaid(Sale),
    Declined(Decline, Option<EntryHash>),
    NotTaken(Option<EntryHash>),
    /// Money may have moved, and the reservation holds.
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

/// The answer to a repeat.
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
