//! Stores key rotations and revocations. The pinned key ids, the key history, the SVIDs and the ledger entry change in
//! one transaction.

use std::sync::Arc;

use counterfoil_verify::jose::Digest;
use counterfoil_verify::spiffe::{KeyChange, KeyRole, SignerDocument, revocation};
use jiff::Timestamp;

use super::sql::{Row, from_json, params, to_json};
use super::{Command, Db, Result, Tx};
use crate::keys::{Handover, Identity, KeyFolder, KeyHistory, Successor};
use crate::model::{Call, Event};

const HISTORY: &str = "key_history";
const HANDOVER_SECONDS: i64 = 24 * 3600;

/// Returns the name of the database setting through which a server instance that still has the keys in `identity`
/// receives the next rotated key, encrypted.
fn handover_from(identity: &Identity) -> String {
    format!("handover.{}", Digest::of_json(&identity.fingerprints()))
}

impl Db {
    pub fn key_history(&mut self) -> Result<KeyHistory> {
        Ok(self.setting(HISTORY)?.map(|text| from_json(&text)).transpose()?.unwrap_or_default())
    }

    pub(super) fn set_key_history(&mut self, history: &KeyHistory) -> Result<()> {
        self.set(HISTORY, &to_json(history)?)
    }

    /// Installs in `folder` any private keys that were rotated, by any server instance, since `identity` was loaded.
    /// Returns the updated keys, with the current key history.
    pub fn catch_up(&mut self, mut identity: Identity, folder: &KeyFolder) -> anyhow::Result<Identity> {
        while let Some(text) = self.setting(&handover_from(&identity))? {
            identity = identity.take_over(&from_json(&text)?, folder)?;
        }
        Ok(identity.with_history(self.key_history()?))
    }

    /// Returns the name of the first key in `identity` whose fingerprint differs from the one recorded in the database,
    /// if any.
    pub fn outdated_key(&mut self, identity: &Identity) -> Result<Option<&'static str>> {
        for (name, ours) in Identity::SHARED_KEYS.into_iter().zip(identity.fingerprints()) {
            if self.setting(&format!("key.{name}"))? != Some(ours) {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    pub fn unrevoked_signer(&mut self, kid: Digest) -> Result<Option<SignerDocument>> {
        if self.is_revoked(&kid.to_string())? { Ok(None) } else { self.signer(kid) }
    }

    pub(super) fn is_revoked(&mut self, kid: &str) -> Result<bool> {
        Ok(revocation(&self.key_history()?.changes, kid).is_some())
    }

    pub(super) fn drop_old_handovers(&mut self, now: Timestamp) -> Result<()> {
        let read = |row: &mut Row| Ok((row.text()?, row.json::<Handover>()?));
        let all = self.all(
            "SELECT name, value FROM settings WHERE name > 'handover.' AND name < 'handover/'",
            &[],
            read,
        )?;
        let old = all.iter().filter(|(_, handover)| handover.at + HANDOVER_SECONDS < now.as_second());
        old.into_iter().try_for_each(|(name, _)| self.unset(name))
    }
}

/// A command that records the rotation or revocation of a key.
pub(crate) struct ChangeKey {
    pub identity: Arc<Identity>,
    /// The key change to record. The command fills in its time and its ledger sequence number.
    pub change: KeyChange,
    /// The new key, if the change replaces a current key that all server instances share.
    pub successor: Option<Successor>,
    pub call: Call,
}

impl Command for ChangeKey {
    /// The sequence number of the key change's ledger entry, or `None` if nothing was done because another process
    /// rotated one of the seller's keys first.
    type Output = Option<u64>;

    fn run(&self, tx: &mut Tx) -> Result<Option<u64>> {
        let Self { identity, change: change @ KeyChange { key, kid, .. }, successor, call } = self;
        if tx.outdated_key(identity)?.is_some() {
            return Ok(None);
        }
        if let Some(next) = successor {
            tx.set(&format!("key.{}", key.name()), &next.kid)?;
            tx.set(&handover_from(identity), &to_json(&next.handover)?)?;
            tx.append(
                call,
                &Event::KeyRotated { key: *key, previous_kid: kid.clone(), kid: next.kid.clone() },
            )?;
        }
        if change.revoked {
            tx.append(call, &Event::KeyRevoked { key: *key, kid })?;
        }
        let next = successor
            .as_ref()
            .and_then(|next| next.trust_domain_key.as_ref())
            .filter(|_| *key == KeyRole::TrustDomain);
        if let Some(next) = next {
            let read = |row: &mut Row| Ok((row.number()?, row.json::<SignerDocument>()?));
            for (issued_at, document) in tx.all("SELECT issued_at, document FROM signers", &[], read)? {
                let reissued = to_json(&identity.reissue(&document, next)?)?;
                let statement = "UPDATE signers SET document = ?1 WHERE kid = ?2 AND issued_at = ?3";
                tx.execute(statement, params![&reissued, &document.instance_id, issued_at])?;
            }
        }
        let seq = tx.head.seq();
        let before = tx.key_history()?;
        let history =
            identity.record(&before, KeyChange { at: tx.now.as_second(), seq, ..change.clone() }, next)?;
        tx.set_key_history(&history).map(|()| Some(seq))
    }
}
