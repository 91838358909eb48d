//! Named settings and counters that all instances share through the database, and the marking of a restore.

use jiff::Timestamp;

use super::sql::{Row, params};
use super::witnessed::ROLLED_BACK;
use super::{Command, Db, Lookup, Result, Tx, failed};
use crate::keys::KeyHistory;
use crate::model::{Alert, Call, Event};

/// The name of the setting that holds the time of the last restore.
pub(super) const RESTORED_AT: &str = "restored_at";

/// The name of the setting that takes a SQLite database out of service. Its value says why: `MOVING` or `MOVED` to
/// PostgreSQL, or the file is a `BACKUP`.
pub(super) const RETIRED: &str = "retired";
pub(super) const MOVING: &str = "moving";
pub(super) const MOVED: &str = "moved";
pub(super) const BACKUP: &str = "backup";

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
        tx.execute("UPDATE jobs SET due_at = 0", &[])?;
        if self.origins.is_some() {
            let history = KeyHistory { epoch: Some(self.at.as_second()), ..tx.key_history()? };
            tx.set_key_history(&history)?;
        }
        tx.append(&self.call, &Event::Restored { at: self.at, origins: self.origins.as_ref() }).map(|_| kept)
    }
}

impl Lookup {
    /// A counter, by name.
    pub const COUNTER: Self = Self("SELECT value FROM counters WHERE name = ?1");
}

impl Db {
    pub(super) fn setting(&mut self, name: &str) -> Result<Option<String>> {
        self.first("SELECT value FROM settings WHERE name = ?1", params![name], Row::text)
    }

    pub(super) fn set(&mut self, name: &str, value: &str) -> Result<()> {
        self.execute(
            "INSERT INTO settings (name, value) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
            params![name, value],
        )
    }

    pub(super) fn unset(&mut self, name: &str) -> Result<()> {
        self.execute("DELETE FROM settings WHERE name = ?1", params![name])
    }

    pub fn restored_at(&mut self) -> Result<Option<Timestamp>> {
        self.setting(RESTORED_AT)?.map(|at| at.parse().map_err(failed)).transpose()
    }

    pub(super) fn check_in_service(&mut self) -> Result<()> {
        match self.setting(RETIRED)?.as_deref() {
            None => Ok(()),
            Some(BACKUP) => {
                Err(failed("this file is a backup; move it away, and give it to `counterfoil restore`"))
            }
            Some(_) => Err(failed(
                "`counterfoil migrate` has retired this database; set DATABASE_URL, or finish that command",
            )),
        }
    }

    pub fn counter(&mut self, name: &str) -> Result<u64> {
        Ok(self.look_up_one(Lookup::COUNTER, name, Row::number)?.unwrap_or(0))
    }
}

impl Tx<'_> {
    pub fn count(&mut self, name: &str, change: i64) -> Result<()> {
        self.add_to_prefetched(Lookup::COUNTER, name, change, params![change]);
        self.execute_for(
            &[],
            "INSERT INTO counters (name, value) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = counters.value + ?2",
            params![name, change],
        )
    }
}
