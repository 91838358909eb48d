//! A seller's private record of why it allowed a purchase. The ledger has its hash, and a dispute file has the record.

mod canonical;
mod record;
mod unsigned;

pub use record::{Ap2Evidence, PurchaseEvidence, SignedAuthorization, SignedToken, TokenTie};
pub use unsigned::{PersonAuthorization, PlatformAuthorization};
