//! Dispute files: one purchase's evidence, in a form that a bank can check with no network or database.

mod file;
mod offer;
mod review;
mod summary;

pub use file::{Contents, FORMAT, Proven, Receipts, SEAL_TYPE, Seal, Sealed, hash};
pub use offer::has_destination;
pub use review::{Error, check_issuer, review};
pub use summary::{DisputeSummary, Section};
