//! Marks the store as restored from a backup.

use jiff::Timestamp;

use super::settings::RESTORED_AT;
use super::sql::params;
use super::witnessed::ROLLED_BACK;
use super::{Command, Result, Tx};
use crate::keys::KeyHistory;
use crate::model::{Alert, Call, Event};

/// A command that marks the store as restored from a backup, and records that in the ledger. It returns the number of
/// entries that the ledger had before.
pub(crate) struct MarkRestored {
    pub call: Call,
    pub at: Timestamp,
    /// The ledger's public name as `[old, new]`, if the restore renames it. The outside servers that cosign the ledger
    /// (witnesses) would permanently reject a restored ledger under its old name.
    pub origins: Option<[String; 2]>,
}

impl Command for MarkRestored {
    type Output = u64;

    fn run(&self, tx: &mut Tx) -> Result<u64> {
        let kept = tx.head.seq();
        tx.set(RESTORED_AT, &self.at.to_string())?;
        tx.unset(ROLLED_BACK)?;
        tx.clear_fault(Alert::SELLING_STOPPED)?;
        // The lost orders' numbers have been mailed to their buyers, so leave room for them.
        tx.count(super::order_index::ORDER_NUMBERS, 1000)?;
        // Make every job due now, so that the refunds and disputes missing from the backup are read at once.
        let now = tx.now;
        tx.execute("UPDATE jobs SET due_at = ?1", params![now])?;
        if self.origins.is_some() {
            let history = KeyHistory { epoch: Some(self.at.as_second()), ..tx.key_history()? };
            tx.set_key_history(&history)?;
        }
        tx.append(&self.call, &Event::Restored { at: self.at, origins: self.origins.as_ref() }).map(|_| kept)
    }
}
