//! Named settings and counters that all instances share through the database.

use jiff::Timestamp;

use super::sql::{Row, params};
use super::{Db, Lookup, Result, Tx, failed};

/// The name of the setting that holds the time of the last restore.
pub(super) const RESTORED_AT: &str = "restored_at";

/// The name of the setting that takes a SQLite database out of service. Its value says why: `MOVING` or `MOVED` to
/// PostgreSQL, or the file is a `BACKUP`.
pub(super) const RETIRED: &str = "retired";
pub(super) const MOVING: &str = "moving";
pub(super) const MOVED: &str = "moved";
pub(super) const BACKUP: &str = "backup";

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
        self.time_setting(RESTORED_AT)
    }

    pub(super) fn time_setting(&mut self, name: &str) -> Result<Option<Timestamp>> {
        self.setting(name)?.map(|at| at.parse().map_err(failed)).transpose()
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
