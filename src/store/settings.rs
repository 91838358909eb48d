//! What every instance must agree on, and who has signed.

use super::sql::{Row, params, to_json};
use super::{Db, Result, Tx};
use crate::identity::{Instance, SignerDocument};

impl super::Store {
    pub async fn setting(&self, name: &str) -> Result<Option<String>> {
        let name = name.to_owned();
        self.read(move |db| db.setting(&name)).await
    }
}

impl Db {
    pub fn setting(&mut self, name: &str) -> Result<Option<String>> {
        self.first("SELECT value FROM settings WHERE name = ?1", params![name], Row::text)
    }

    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        self.execute(
            "INSERT INTO settings (name, value) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
            params![name, value],
        )
    }

    pub(super) fn unset(&mut self, name: &str) -> Result<()> {
        self.execute("DELETE FROM settings WHERE name = ?1", params![name])
    }

    pub fn counter(&mut self, name: &str) -> Result<u64> {
        Ok(self.first("SELECT value FROM counters WHERE name = ?1", params![name], Row::number)?.unwrap_or(0))
    }

    /// Every SVID ever issued, oldest first.
    pub fn signers(&mut self) -> Result<Vec<SignerDocument>> {
        self.all("SELECT document FROM signers ORDER BY issued_at, kid", &[], Row::json)
    }

    /// The newest SVID for one instance key.
    pub fn signer(&mut self, kid: crate::jose::Digest) -> Result<Option<SignerDocument>> {
        let statement = "SELECT document FROM signers WHERE kid = ?1 ORDER BY issued_at DESC LIMIT 1";
        self.first(statement, params![&kid.to_string()], Row::json)
    }
}

impl Tx<'_> {
    pub fn count(&mut self, name: &str, more: u64) -> Result<()> {
        self.execute(
            "INSERT INTO counters (name, value) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = counters.value + ?2",
            params![name, more],
        )
    }

    pub fn add_signer(&mut self, instance: &Instance) -> Result<()> {
        // Two SVIDs of one second must both be kept, so the later one takes the next number.
        self.execute(
            "INSERT INTO signers (kid, issued_at, document)
             SELECT ?1, CASE WHEN max(issued_at) >= ?2 THEN max(issued_at) + 1 ELSE ?2 END, ?3 FROM signers",
            params![instance.key.kid(), instance.issued_at * 1000, &to_json(&instance.document)?],
        )
    }
}
