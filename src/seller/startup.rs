//! Opening a seller: its keys, its store and its SVID.

use std::path::PathBuf;
use std::sync::{Arc, PoisonError, RwLock};

use anyhow::{Context as _, bail};
use serde_json::json;

use super::admission::Admission;
use super::metrics::Metrics;
use super::shop::Shelf;
use super::sourcing::Source;
use super::{Seller, Trail, restoration};
use crate::clock::Clock;
use crate::config::{Config, FareSource, RailKind};
use crate::documents::Documents;
use crate::identity::{Identity, Instance};
use crate::jose::SigningKey;
use crate::ledger::EntryType;
use crate::rail::{Rail, Simulation, Stripe};
use crate::store::{self, Connect, Store};
use crate::trust::Trust;

impl Seller {
    /// For serving. It makes the keys and the database if they are not there yet.
    pub async fn open(config: Config) -> anyhow::Result<Arc<Self>> {
        let (rail, fares, connect) =
            (rail(&config)?, Source::new(&config)?, store::connect_to_serve(&config).await?);
        if rail.mode().is_live() {
            check_fit_for_real_money(&config)?;
        }
        let seller = Self::open_with(config, Clock::system(), connect, rail, fares).await?;
        seller.high_water.check(&seller.store).await?;
        if let Err(error) = seller.high_water.save(&seller.store).await {
            tracing::warn!(error = format!("{error:#}"), "cannot note the ledger's head");
        }
        if seller.config.environment.database_url.is_some() {
            store::mark_as_on_postgres(&seller.config);
        }
        seller.shelf.load(&seller.config).map(|()| seller)
    }

    /// For commands that move or compare money.
    pub async fn open_for_payments(config: Config) -> anyhow::Result<Arc<Self>> {
        let (connect, rail) = (store::connect_existing(&config).await?, rail(&config)?);
        let seller = Self::open_with(config, Clock::system(), connect, rail, Source::None).await?;
        seller.high_water.check(&seller.store).await.map(|()| seller)
    }

    pub async fn open_to_mark(config: Config) -> anyhow::Result<Arc<Self>> {
        let connect = store::connect_to_mark(&config)?;
        Self::open_with(config, Clock::system(), connect, Arc::new(Simulation), Source::None).await
    }

    /// After the last call has ended.
    pub async fn close(&self) {
        if let Err(error) = self.record_shed().await {
            tracing::error!(%error, "cannot record shed requests");
        }
        self.store.close();
        if let Err(error) = self.high_water.save(&self.store).await {
            tracing::warn!(error = format!("{error:#}"), "cannot note the ledger's head");
        }
    }

    /// For every other command. It needs none of the services' secrets.
    pub async fn open_existing(config: Config) -> anyhow::Result<Arc<Self>> {
        let connect = store::connect_existing(&config).await?;
        Self::open_with(config, Clock::system(), connect, Arc::new(Simulation), Source::None).await
    }

    pub(super) async fn open_with(
        config: Config,
        clock: Clock,
        connect: Connect,
        rail: Arc<dyn Rail>,
        fares: Source,
    ) -> anyhow::Result<Arc<Self>> {
        let (trust, shelf) = (Trust::load(&config)?, Shelf::new(&config)?);
        let (folder, url) = (config.keys(), config.public_url.as_str());
        let identity = Identity::open(&folder, &config.trust_domain(), &config.merchant.id, url)?;
        let metrics = Metrics::new();
        let store = Store::open(
            connect,
            clock.clone(),
            metrics.commit_seconds.clone(),
            store::before_migration(&config),
        );
        let store = store.await.context("cannot open the database")?;
        pin_shared_keys(&store, &identity, &config).await?;
        let instance = enrol(&store, &identity, folder.read_or_create("instance")?, &clock).await?;
        Ok(Arc::new(Self {
            documents: Documents::new(&config)?,
            instance: RwLock::new(instance),
            tasks: Default::default(),
            in_flight: Default::default(),
            lanes: Default::default(),
            high_water: store::HighWaterFile::in_folder(&config.path(&config.data_dir)),
            is_rail_refusing: false.into(),
            overdue_erasures: 0.into(),
            admission: Admission::new(&config.limits),
            restored_at: RwLock::new(restoration::mark(&store).await?),
            metrics,
            config,
            clock,
            identity,
            store,
            trust,
            shelf,
            fares,
            rail,
        }))
    }

    /// Replaces this instance's key. A seller that is serving takes it up within a second or two.
    pub async fn rotate_instance_key(&self) -> anyhow::Result<Arc<Instance>> {
        let fresh = enrol(&self.store, &self.identity, SigningKey::generate()?, &self.clock).await?;
        self.config.keys().replace("instance", &fresh.key)?;
        let (trail, signer) = (Trail::internal("keys rotate", "cli"), fresh.clone());
        let facts = trail.facts(json!({"previous_kid": self.instance().key.kid(), "kid": fresh.key.kid()}));
        self.store
            .write(move |tx| tx.append(&signer, EntryType::KeyRotated, &trail.correlation_id, facts))
            .await?;
        Ok(fresh)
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

fn rail(config: &Config) -> anyhow::Result<Arc<dyn Rail>> {
    Ok(match config.rail.kind {
        RailKind::Simulation => Arc::new(Simulation),
        RailKind::Stripe => Arc::new(Stripe::new(config)?),
    })
}

fn check_fit_for_real_money(config: &Config) -> anyhow::Result<()> {
    // A sandbox is known by its names, or by its private key lying beside the key set.
    let is_sandbox = |name: &str, file: &Option<PathBuf>| {
        name.ends_with(".sandbox.test")
            || file.as_ref().is_some_and(|file| config.path(file).with_file_name("revoked.pem").exists())
    };
    let sandboxed =
        config.authorities.iter().any(|authority| is_sandbox(&authority.issuer.host(), &authority.jwks_file))
            || config.buyers.iter().any(|buyer| is_sandbox(&buyer.domain, &buyer.jwks_file))
            || config
                .platforms
                .iter()
                .any(|platform| is_sandbox(platform.profile_url.host_str().unwrap_or_default(), &None));
    let (source, flights) = (config.fares.source, config.sells_flights());
    let faults = [
        (
            source == FareSource::Fixture,
            "fixture fares are invented; set fares.source to \"serpapi\" or \"none\"",
        ),
        (
            source == FareSource::Serpapi && config.fares.fixture_fallback,
            "the fallback's fares are invented; set fares.fixture_fallback = false",
        ),
        (
            flights && config.merchant.order_webhook.is_none(),
            "nothing would book the flights; set merchant.order_webhook",
        ),
        (
            sandboxed,
            "sandbox keys are trusted; remove their [[authorities]], [[buyers]] and [[platforms]] tables",
        ),
    ];
    let found: Vec<_> = faults.into_iter().filter_map(|(applies, fault)| applies.then_some(fault)).collect();
    if !found.is_empty() {
        bail!("STRIPE_SECRET_KEY is a live key, but:\n- {}", found.join("\n- "));
    }
    Ok(())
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
