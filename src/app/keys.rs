//! Rotating and revoking the seller's keys, and picking up key changes made by other processes.

use std::sync::Arc;

use anyhow::{Context as _, bail, ensure};
use counterfoil_verify::spiffe::{KeyChange, KeyRole};
use jiff::Timestamp;

use super::App;
use crate::keys::{Identity, Instance, SigningKey, Successor};
use crate::model::{Call, Event};
use crate::store::{AddSigner, Append, ChangeKey, Db};

impl App {
    /// Replaces the seller's key with this role, and revokes the old one if `is_stolen`. Returns the key ids, old then
    /// new. A running seller starts to use the new key within a second.
    pub async fn rotate_key(
        &self,
        key: KeyRole,
        is_stolen: bool,
        call: &Call,
    ) -> anyhow::Result<[String; 2]> {
        let keyring = &self.services.keyring;
        let now = self.services.clock.now();
        let Some((kid, jwk)) = keyring.shared().public_half(key) else {
            return self.rotate_instance_key(is_stolen, call).await;
        };
        let successor = keyring.shared().successor(key, now.as_second())?;
        let kids = [kid.clone(), successor.kid.clone()];
        self.change(KeyChange { key, kid, jwk, revoked: is_stolen, at: 0, seq: 0 }, Some(successor), call)
            .await
            .map(|()| kids)
    }

    /// Replaces this instance's signing key, and returns the old and new key ids. The key file is written last, so that
    /// a retry after a crash still finds the stolen key to revoke.
    async fn rotate_instance_key(&self, is_stolen: bool, call: &Call) -> anyhow::Result<[String; 2]> {
        let keyring = &self.services.keyring;
        let key = KeyRole::Instance;
        let fresh = self.enrol(&keyring.shared(), SigningKey::generate()?, self.services.clock.now()).await?;
        let [old, new] = [keyring.instance().key.kid(), fresh.key.kid()].map(str::to_owned);
        keyring.take_up(fresh.clone());
        let rotated = Event::KeyRotated { key, previous_kid: old.clone(), kid: new.clone() };
        self.store.run(Append(call.clone(), rotated)).await?;
        if is_stolen {
            self.record(
                KeyChange { key, kid: old.clone(), jwk: None, revoked: true, at: 0, seq: 0 },
                None,
                call,
            )
            .await?;
        }
        self.location.keys().replace("instance", fresh.key.to_pkcs8()?).map(|()| [old, new])
    }

    /// Revokes a key, and replaces it if it is in use here. Returns the key's role, and the new key's id if it was
    /// replaced.
    pub async fn revoke_key(&self, kid: &str, call: &Call) -> anyhow::Result<(KeyRole, Option<String>)> {
        let keyring = &self.services.keyring;
        let known = self.services.ledger.keys(self.services.clock.now()).await?;
        let Some(found) = known.iter().find(|known| known.kid == kid) else {
            bail!("this seller has had no key {kid:?}; `counterfoil keys list` shows them")
        };
        let key = found.key;
        if found.revoked_at_seq.is_some() {
            return Ok((key, None));
        }
        if keyring
            .shared()
            .public_half(key)
            .map_or(keyring.instance().key.kid() == kid, |(ours, _)| ours == kid)
        {
            return self.rotate_key(key, true, call).await.map(|[_, next]| (key, Some(next)));
        }
        let change = KeyChange { key, kid: kid.into(), jwk: None, revoked: true, at: 0, seq: 0 };
        self.change(change, None, call).await.map(|()| (key, None))
    }

    /// Records a key change in the store, and then reloads the keys. The store gets the new key before the key folder
    /// does, so a crash in between loses nothing.
    async fn change(
        &self,
        change: KeyChange,
        successor: Option<Successor>,
        call: &Call,
    ) -> anyhow::Result<()> {
        self.record(change, successor, call).await?;
        self.refresh_keys(self.services.clock.now()).await
    }

    async fn record(
        &self,
        change: KeyChange,
        successor: Option<Successor>,
        call: &Call,
    ) -> anyhow::Result<()> {
        let command =
            ChangeKey { identity: self.services.keyring.shared(), change, successor, call: call.clone() };
        self.store
            .run(command)
            .await?
            .map(drop)
            .context("another command has just changed a key; run this again")
    }

    /// Brings this process's keys up to date: loads rotated keys, replaces a revoked instance key, and renews the
    /// instance's SVID (its identity document) when due.
    pub async fn refresh_keys(&self, now: Timestamp) -> anyhow::Result<()> {
        let keyring = &self.services.keyring;
        let folder = self.location.keys();
        let known = keyring.shared();
        let keys = folder.clone();
        let catch_up = move |db: &mut Db| {
            if db.key_history()? == known.history && db.outdated_key(&known)?.is_none() {
                return Ok(Ok((None, None)));
            }
            let caught_up = known.read_again(&keys).and_then(|found| db.catch_up(found, &keys));
            Ok(caught_up.and_then(|identity| Ok((db.outdated_key(&identity)?, Some(Arc::new(identity))))))
        };
        let (outdated, newer) = self.store.read(catch_up).await??;
        if let (Some(name), Some(identity)) = (outdated, &newer) {
            // Apply the revocations even though a key file is out of date.
            keyring.take_up_shared(identity.clone());
            bail!(
                "{} has been replaced; copy the new one from another instance",
                folder.path(name).display()
            );
        }
        let identity = newer.clone().unwrap_or(keyring.shared());
        let current = keyring.instance();
        let key = folder.read("instance")?;
        // Update the SVID before the shared keys, because verifiers learn of a new checkpoint key from it.
        if identity.is_revoked(key.kid()) {
            keyring.take_up(self.replace_instance_key(&identity, now).await?);
        } else if newer.is_some() || key.kid() != current.key.kid() || current.needs_renewal(now) {
            keyring.take_up(self.enrol(&identity, key, now).await?);
        }
        keyring.take_up_shared(identity);
        Ok(())
    }

    async fn replace_instance_key(
        &self,
        identity: &Identity,
        now: Timestamp,
    ) -> anyhow::Result<Arc<Instance>> {
        let fresh = self.enrol(identity, SigningKey::generate()?, now).await?;
        self.location.keys().replace("instance", fresh.key.to_pkcs8()?).map(|()| fresh)
    }

    async fn enrol(
        &self,
        identity: &Identity,
        key: SigningKey,
        now: Timestamp,
    ) -> anyhow::Result<Arc<Instance>> {
        let earlier = self.services.ledger.signer(key.public().thumbprint()).await?;
        let instance = Arc::new(identity.vouch(key, earlier.clone(), now)?);
        if earlier.is_none_or(|earlier| earlier.svid != instance.document.svid) {
            ensure!(
                self.store.run(AddSigner(instance.clone())).await?,
                "the trust-domain key has just changed; try again"
            );
        }
        Ok(instance)
    }
}
