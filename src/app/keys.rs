//! Changing the instance's key, and renewing its SVID.

use std::sync::Arc;

use jiff::Timestamp;

use super::App;
use crate::identity::Instance;
use crate::jose::SigningKey;
use crate::model::{Call, Event};
use crate::store::{AddSigner, Append};

impl App {
    /// A seller that is serving takes the new key up within a second or two.
    pub async fn rotate_instance_key(&self) -> anyhow::Result<Arc<Instance>> {
        let (keyring, clock) = (&self.services.keyring, &self.services.clock);
        let fresh = self.enrol(SigningKey::generate()?, clock.now()).await?;
        self.location.keys().replace("instance", &fresh.key)?;
        let [previous_kid, kid] =
            [&keyring.instance(), &fresh].map(|instance| instance.key.public().thumbprint());
        keyring.take_up(fresh.clone());
        self.store
            .run(Append(Call::internal(clock, "keys rotate", "cli"), Event::KeyRotated { previous_kid, kid }))
            .await?;
        Ok(fresh)
    }

    /// Takes up a rotated key, and renews an SVID that is past half its life.
    pub async fn refresh_instance(&self, now: Timestamp) -> anyhow::Result<()> {
        let (current, key) = (self.services.keyring.instance(), self.location.keys().read("instance")?);
        if key.kid() != current.key.kid() || current.needs_renewal(now) {
            self.services.keyring.take_up(self.enrol(key, now).await?);
        }
        Ok(())
    }

    async fn enrol(&self, key: SigningKey, now: Timestamp) -> anyhow::Result<Arc<Instance>> {
        let earlier = self.services.ledger.signer(key.public().thumbprint()).await?;
        let instance = Arc::new(self.services.keyring.shared.vouch(key, earlier.clone(), now)?);
        if earlier.is_none_or(|earlier| earlier.svid != instance.document.svid) {
            self.store.run(AddSigner(instance.clone())).await?;
        }
        Ok(instance)
    }
}
