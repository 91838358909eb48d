//! Stores the SVIDs of instance keys, and pins the keys that all instances share.

use std::sync::Arc;

use counterfoil_verify::jose::{Digest, Jws};
use counterfoil_verify::spiffe::SignerDocument;
use jiff::Timestamp;

use super::sql::{Row, params, to_json};
use super::{Command, Db, Result, Tx};
use crate::keys::{Identity, Instance, SigningKey};

/// A command that stores an instance key's SVID, which must be on disk before the key signs anything. It returns false
/// if the trust-domain key has changed since the SVID was issued.
pub(crate) struct AddSigner(pub Arc<Instance>);

impl Command for AddSigner {
    type Output = bool;

    fn run(&self, tx: &mut Tx) -> Result<bool> {
        tx.add_signer(&self.0)
    }
}

impl Db {
    /// Returns the signer document of every SVID ever issued to an instance key, oldest first.
    pub fn signers(&mut self) -> Result<Vec<SignerDocument>> {
        self.all("SELECT document FROM signers ORDER BY issued_at, kid", &[], Row::json)
    }

    /// Returns the signer document with the newest SVID for the instance key `kid`.
    pub fn signer(&mut self, kid: Digest) -> Result<Option<SignerDocument>> {
        let statement = "SELECT document FROM signers WHERE kid = ?1 ORDER BY issued_at DESC LIMIT 1";
        self.first(statement, params![&kid.to_string()], Row::json)
    }

    /// Pins the shared keys' fingerprints in the database at the first start. Returns the name of a key in `identity`
    /// that differs from its pin, if any.
    pub fn pin_shared_keys(&mut self, identity: &Identity) -> Result<Option<&'static str>> {
        for (name, ours) in Identity::SHARED_KEYS.into_iter().zip(identity.fingerprints()) {
            let setting = format!("key.{name}");
            let pin = "INSERT INTO settings (name, value) VALUES (?1, ?2) ON CONFLICT (name) DO NOTHING";
            if self.setting(&setting)?.is_none() {
                self.transaction(|db| db.execute(pin, params![&setting, &ours]))?;
            }
        }
        self.outdated_key(identity)
    }

    /// Registers the instance key `key` at startup: reuses its SVID, or issues and stores a new one.
    pub fn enrol(
        &mut self,
        identity: &Identity,
        key: SigningKey,
        now: Timestamp,
    ) -> anyhow::Result<Instance> {
        let earlier = self.signer(key.public().thumbprint())?;
        let instance = identity.vouch(key, earlier.clone(), now)?;
        if earlier.is_none_or(|earlier| earlier.svid != instance.document.svid) {
            anyhow::ensure!(
                self.transaction(|db| db.add_signer(&instance))?,
                "the trust-domain key has just changed; start again"
            );
        }
        Ok(instance)
    }

    fn add_signer(&mut self, instance: &Instance) -> Result<bool> {
        let pinned = self.setting("key.trust-domain")?;
        if pinned.is_some() && pinned.as_deref() != Jws::parse(&instance.document.svid)?.kid() {
            return Ok(false);
        }
        // Two SVIDs issued in the same second must both be kept, so the later one gets the next higher `issued_at`.
        self.execute(
            "INSERT INTO signers (kid, issued_at, document)
             SELECT ?1, CASE WHEN max(issued_at) >= ?2 THEN max(issued_at) + 1 ELSE ?2 END, ?3 FROM signers",
            params![instance.key.kid(), instance.issued_at * 1000, &to_json(&instance.document)?],
        )
        .map(|()| true)
    }
}
