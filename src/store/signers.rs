//! Stores the SVIDs of instance keys, and pins the keys that all instances share.

use std::sync::Arc;

use counterfoil_verify::jose::{Digest, Jws};
use counterfoil_verify::spiffe::SignerDocument;
use jiff::Timestamp;

use super::sql::{Row, params, to_json};
use super::{Command, Db, Result, Tx};
use crate::keys::{Identity, Instance, SigningKey};

/// A command that stores the identity token (SVID) of a server instance's key, which must be on disk before the key
/// signs anything. It returns false if the seller's root key has changed since the token was issued.
pub(crate) struct AddSigner(pub Arc<Instance>);

impl Command for AddSigner {
    type Output = bool;

    fn run(&self, tx: &mut Tx) -> Result<bool> {
        tx.add_signer(&self.0)
    }
}

impl Db {
    /// Returns every identity token (SVID) ever issued to a server instance, each with its public key, oldest first.
    pub fn signers(&mut self) -> Result<Vec<SignerDocument>> {
        self.all("SELECT document FROM signers ORDER BY issued_at, kid", &[], Row::json)
    }

    /// Returns the server instance's public key `kid`, with the newest identity token (SVID) that certifies it.
    pub fn signer(&mut self, kid: Digest) -> Result<Option<SignerDocument>> {
        let statement = "SELECT document FROM signers WHERE kid = ?1 ORDER BY issued_at DESC LIMIT 1";
        self.first(statement, params![&kid.to_string()], Row::json)
    }

    /// Records the fingerprints of the seller's keys in the database at the first start. Returns the name of a key in
    /// `identity` that differs from its recorded fingerprint, if any.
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

    /// Registers this server instance's signing `key` at startup: reuses the identity token (SVID) that certifies it,
    /// or issues and stores a new one.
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
