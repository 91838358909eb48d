//! Opening a seller: its keys, its store and its SVID.

use std::sync::{Arc, PoisonError, RwLock};

use anyhow::{Context as _, bail};

use super::Seller;
use crate::clock::Clock;
use crate::config::Config;
use crate::documents::Documents;
use crate::identity::{Identity, Instance};
use crate::jose::SigningKey;
use crate::rail::{Rail, Simulation};
use crate::store::{self, Connect, Store};
use crate::trust::Trust;

impl Seller {
    /// Makes the keys and the database if they are not there yet.
    pub async fn open(config: Config) -> anyhow::Result<Arc<Self>> {
        let connect = store::sqlite(&config.database_file());
        Self::open_with(config, Clock::system(), connect, Arc::new(Simulation)).await
    }

    /// For commands that inspect a seller. It creates no database, and has no rail that moves money.
    pub async fn open_existing(config: Config) -> anyhow::Result<Arc<Self>> {
        let file = config.database_file();
        if !file.exists() {
            bail!(
                "there is no database at {}; run this in the seller's folder, or give --config",
                file.display()
            );
        }
        Self::open_with(config, Clock::system(), store::sqlite(&file), Arc::new(Simulation)).await
    }

    pub async fn open_with(
        config: Config,
        clock: Clock,
        connect: Connect,
        rail: Arc<dyn Rail>,
    ) -> anyhow::Result<Arc<Self>> {
        let trust = Trust::load(&config)?;
        let (folder, url) = (config.keys(), config.public_url.as_str());
        let identity = Identity::open(&folder, &config.trust_domain(), &config.merchant.id, url)?;
        let store = Store::open(connect, clock.clone()).await.context("cannot open the database")?;
        pin_shared_keys(&store, &identity, &config).await?;
        let instance = enrol(&store, &identity, folder.read_or_create("instance")?, &clock).await?;
        Ok(Arc::new(Self {
            documents: Documents::new(&config)?,
            instance: RwLock::new(instance),
            tasks: Default::default(),
            in_flight: Default::default(),
            config,
            clock,
            identity,
            store,
            trust,
            rail,
        }))
    }

    /// Takes up a rotated key, and renews an SVID that is past half its life.
    pub async fn refresh_instance(&self) -> anyhow::Result<()> {
        let (current, key) = (self.instance(), self.config.keys().read("instance")?);
        if key.kid() != current.key.kid() || current.needs_renewal(self.clock.now()) {
            let fresh = enrol(&self.store, &self.identity, key, &self.clock).await?;
            *self.instance.write().unwrap_or_else(PoisonError::into_inner) = fresh;
        }
        Ok(())
    }
}

/// An instance with other shared keys would sign entries and checkpoints that nobody can verify.
async fn pin_shared_keys(store: &Store, identity: &Identity, config: &Config) -> anyhow::Result<()> {
    for (name, ours) in Identity::SHARED_KEYS.into_iter().zip(identity.fingerprints()) {
        let setting = format!("key.{name}");
        let mut pinned = store.setting(&setting).await?;
        if pinned.is_none() {
            let ours = ours.clone();
            let pin = move |tx: &mut store::Tx| match tx.setting(&setting)? {
                None => tx.set(&setting, &ours).map(|()| Some(ours)),
                theirs => Ok(theirs),
            };
            pinned = store.write(pin).await?;
        }
        if pinned != Some(ours) {
            bail!(
                "{} is not the {name} key that this database was started with; put the original file there",
                config.keys().path(name).display()
            );
        }
    }
    Ok(())
}

/// The SVID is on disk before the key signs anything.
async fn enrol(
    store: &Store,
    identity: &Identity,
    key: SigningKey,
    clock: &Clock,
) -> anyhow::Result<Arc<Instance>> {
    let kid = key.public().thumbprint();
    let earlier = store.read(move |db| db.signer(kid)).await?;
    let earlier_svid = earlier.as_ref().map(|document| document.svid.clone());
    let instance = Arc::new(identity.vouch(key, earlier, clock.now())?);
    if earlier_svid.as_ref() != Some(&instance.document.svid) {
        let instance = instance.clone();
        store.write(move |tx| tx.add_signer(&instance)).await?;
    }
    Ok(instance)
}
