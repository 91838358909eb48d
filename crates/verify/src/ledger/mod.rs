//! The ledger: signed entries in a hash chain, which are also the leaves of a Merkle tree.
//!
//! [`Auditor`] checks what `counterfoil ledger export` writes.
//!
//! ```no_run
//! use counterfoil_verify::ledger::Auditor;
//!
//! let export = std::fs::read_to_string("ledger.jsonl")?;
//! let pinned = serde_json::from_slice(&std::fs::read("spiffe-bundle.json")?)?;
//! let mut lines = export.lines();
//! let mut auditor = Auditor::new(lines.next().unwrap_or_default(), Some(&pinned))?;
//! for line in lines {
//!     auditor.accept(auditor.examine(line))?;
//! }
//! println!("{} entries hold", auditor.finish()?.entries);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod audit;
pub mod checkpoint;
mod entry;
pub mod merkle;
mod policy;
mod receipt;
#[cfg(test)]
mod vectors;

pub use crate::id::EntryHash;
pub use audit::{Audit, Auditor, Examined, Finding};
pub use audit::{Preamble, Signers};
pub use entry::{Entry, EntryType, timestamp};
pub use policy::{Policy, Witnessed};
pub use receipt::ReceiptProof;
