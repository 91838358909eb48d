//! Opening the app, either to serve or to run one command, and closing it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail};

use super::assembly::{App, Outside, documents, location, seller};
use super::fitness::check_fit_to_serve;
use crate::config::{Config, FareSource, RailKind};
use crate::flights::fares::SerpApi;
use crate::keys::{Keyring, SigningKey};
use crate::orders::Sender;
use crate::orders::mail::Mailer;
use crate::rail::{Rail, Simulation, Stripe};
use crate::store::{self, Connect, Db, Location, Reads};
use crate::util::clock::Clock;

impl App {
    /// Opens the app for serving, and runs the startup checks. Creates the keys and the database if they do not exist.
    pub(super) async fn open_to_serve(config: &Config) -> anyhow::Result<Self> {
        let rail = rail(config)?;
        let fares = &config.fares;
        check_fit_to_serve(config, rail.mode())?;
        let serpapi = || {
            SerpApi::new(
                fares.base_url.as_ref(),
                config.environment.serpapi_api_key.clone(),
                config.merchant.currency,
            )
        };
        let serpapi = (fares.source == FareSource::Serpapi).then(serpapi).transpose()?;

        let mailer = mailer(config)?.map(|mailer| Arc::new(mailer) as Arc<dyn Sender>);
        let app = Self::open(config, Location::connect_to_serve, rail, serpapi, mailer).await?;
        app.high_water.check(&app.store).await?;
        app.check_not_mixing_test_and_live().await?;
        app.services.witnessing.check().await?;
        app.note_head().await;
        if app.location.database_url.is_some() {
            app.location.mark_as_on_postgres();
        }
        app.load_backend().await?;
        let now = app.services.clock.now();
        super::backend::load(&app.catalog, now).await?;
        if !app.catalog.cache.is_stale() {
            app.report_catalog(None, now).await?;
        }
        // Check that the store knows the payment processor's payments. If this times out, the background job continues
        // the check, and nothing is sold until it passes.
        drop(tokio::time::timeout(Duration::from_secs(5), app.services.payments.check_memory()).await);
        Ok(app)
    }

    /// Opens the existing store and loads the products, for a command that needs them.
    pub async fn open_with_catalog(config: &Config) -> anyhow::Result<Self> {
        let app = Self::open_existing(config).await?;
        app.load_backend().await?;
        app.catalog.cache.load(app.services.clock.now()).await.map(|()| app)
    }

    async fn load_backend(&self) -> anyhow::Result<()> {
        let Some((remote, _)) = &self.backend else { return Ok(()) };
        remote.load().await
    }

    /// Opens the app with the configured payment processor, and runs a command that moves or reconciles money.
    pub async fn for_payments<T>(
        config: &Config,
        command: impl AsyncFnOnce(&Self) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let app = Self::open(config, Location::connect_existing, rail(config)?, None, None).await?;
        app.run_remembered(async |app| {
            app.services.witnessing.check().await?;
            command(app).await
        })
        .await
    }

    /// Runs a command, closes the app, and saves the ledger's latest position outside the database. If the database
    /// later loses what the command wrote, the seller detects that and refuses to run.
    pub async fn run_remembered<T>(
        &self,
        command: impl AsyncFnOnce(&Self) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        self.high_water.check(&self.store).await?;
        let outcome = command(self).await;
        self.close().await;
        outcome
    }

    /// Opens the existing store for a command that needs neither products nor the payment processor. No secrets of
    /// external services are required.
    pub async fn open_existing(config: &Config) -> anyhow::Result<Self> {
        Self::open(config, Location::connect_existing, Arc::new(Simulation::default()), None, None).await
    }

    pub(super) async fn open(
        config: &Config,
        connect: fn(&Location) -> anyhow::Result<Connect>,
        rail: Arc<dyn Rail>,
        serpapi: Option<SerpApi>,
        mailer: Option<Arc<dyn Sender>>,
    ) -> anyhow::Result<Self> {
        let config = config.clone();
        let open = move || {
            let location = location(&config);
            let clock = Clock::system();
            let connect = connect(&location)?;
            let (db, keyring) = open_store(&config, &location, &connect, &clock)?;
            let outside = Outside {
                clock,
                connect,
                reads: Reads::OnThreads,
                rail,
                serpapi,
                sender: None,
                mailer,
                backend: None,
            };
            let (app, writer) = Self::assemble(&config, outside, db, keyring.into(), documents(&config)?)?;
            Ok(Self { writer: Some(writer.spawn()?), ..app })
        };
        tokio::task::spawn_blocking(open).await?
    }

    /// Stops the store's writer, and saves the ledger's latest position so that a rollback can be detected. Call this
    /// after the last request has finished.
    pub(super) async fn close(&self) {
        self.writer.iter().for_each(|writer| writer.stop());
        self.note_head().await;
    }

    async fn note_head(&self) {
        if let Err(error) = self.high_water.save(&self.store).await {
            tracing::warn!(error = format!("{error:#}"), "cannot note the ledger's head");
        }
    }
}

fn rail(config: &Config) -> anyhow::Result<Arc<dyn Rail>> {
    Ok(match config.rail.kind {
        RailKind::Simulation => Arc::new(Simulation::default()),
        RailKind::Stripe => {
            Arc::new(Stripe::new(&config.rail, config.environment.stripe_secret_key.clone())?)
        }
    })
}

pub(super) fn mailer(config: &Config) -> anyhow::Result<Option<Mailer>> {
    let Some(settings) = &config.mail else { return Ok(None) };
    let url = config
        .environment
        .smtp_url
        .as_ref()
        .context("[mail] is set, so set SMTP_URL, such as smtps://user:password@host")?;
    Mailer::new(config, settings, url, seller(config, &*documents(config)?).into()).map(Some)
}

fn open_store(
    config: &Config,
    location: &Location,
    connect: &Connect,
    clock: &Clock,
) -> anyhow::Result<(Db, Keyring)> {
    let keys = location.keys();
    let identity = config.identity()?;
    let mut db =
        store::open(connect, store::before_migration(location)).context("cannot open the database")?;
    let identity = db.catch_up(identity, &keys)?;
    // An instance with other shared keys would sign entries and checkpoints that nobody can verify.
    if let Some(name) = db.pin_shared_keys(&identity)? {
        let file = keys.path(name);
        bail!(
            "{} is not the {name} key that this database was started with, or has changed to; put that file there. Keys that were replaced are in {}",
            file.display(),
            keys.retired().0.display()
        );
    }
    if identity.is_revoked(keys.read_or_create("instance")?.kid()) {
        keys.replace("instance", SigningKey::generate()?.to_pkcs8()?)?;
    }
    let instance = db.enrol(&identity, keys.read("instance")?, clock.now())?;
    Ok((db, Keyring::new(identity, instance)))
}
