//! Building the seller's services from the configuration, and wiring them together.

use std::sync::Arc;

use arc_swap::ArcSwap;
use counterfoil_verify::intent::MerchantFacts;
use jiff::{SignedDuration, Timestamp};

use crate::api::ucp::{Handlers, Offering, Platforms};
use crate::api::{Documents, FormChoices, ListedWebhook, Placeholders, Services, Site, WebhookSender};
use crate::authorize::trust::{Trust, TrustSettings};
use crate::authorize::{Authorizer, Rules};
use crate::backend::catalog::CatalogBackend;
use crate::backend::{Backend, RemoteBackend};
use crate::config::{BackendSettings, Config};
use crate::flights::fares::SerpApi;
use crate::flights::{FareProvider, Flights};
use crate::http::{Admission, Fetcher, Metrics};
use crate::keys::Keyring;
use crate::ledger::witness_client::Witness;
use crate::ledger::{LedgerReader, Witnessing};
use crate::locale::{Languages, Legal};
use crate::model::{RailMode, Seller};
use crate::orders::{
    Alerts, Bookkeeper, Downloads, Erasure, NotificationSettings, Orders, Outbox, Sender, Senders,
};
use crate::payments::{LeaseTerms, PaymentParts, Payments, Refunds};
use crate::rail::{Rail, RailEvents};
use crate::shop::{DetailRules, Shop, ShopGoods};
use crate::store::{Connect, Db, HighWaterFile, Location, Reads, Store, StoreSettings, Writer, WriterThread};
use crate::util::clock::Clock;

/// One running seller: its services, its store and the state of its background jobs.
pub(crate) struct App {
    pub services: Arc<Services>,

    pub outbox: Arc<Outbox>,
    pub catalog: Arc<CatalogBackend>,
    /// The merchant's remote shop system and its settings. If present, products are sold from it instead of from the
    /// catalog.
    pub(super) backend: Option<(Arc<dyn RemoteBackend>, BackendSettings)>,
    pub location: Location,
    pub(super) store: Arc<Store>,
    pub(super) parts: Parts,
    pub(super) listed_webhooks: Arc<ArcSwap<Vec<ListedWebhook>>>,
    pub(super) high_water: HighWaterFile,
    /// The interval between polls of the payment processor for refunds and disputes. Zero turns polling off.
    pub(super) poll_seconds: u32,
    pub(super) witness_seconds: u32,
    pub(super) writer: Option<WriterThread>,
}

/// The seller's external dependencies, such as the clock, database and payment processor. Simulation tests supply
/// fakes.
pub(crate) struct Outside {
    pub clock: Clock,
    pub connect: Connect,
    pub reads: Reads,
    pub rail: Arc<dyn Rail>,
    pub serpapi: Option<SerpApi>,
    /// A replacement for the HTTP webhook sender, for tests.
    pub sender: Option<Arc<dyn Sender>>,
    /// The email sender, set only when serving. Command-line commands queue emails without sending them.
    pub mailer: Option<Arc<dyn Sender>>,
    /// Builds a test stand-in for the merchant's remote shop system (Medusa) from the catalog.
    pub backend: Option<MakeBackend>,
}

type MakeBackend = Box<dyn FnOnce(Arc<CatalogBackend>) -> Arc<dyn Backend>>;

pub(super) fn location(config: &Config) -> Location {
    Location { data: config.path(&config.data_dir), database_url: config.environment.database_url.clone() }
}

pub(crate) fn documents(
    config @ Config { merchant, public_url, .. }: &Config,
) -> anyhow::Result<Arc<Documents>> {
    let merchant_id = &merchant.id;
    let merchant_name = &merchant.name;
    let currency = merchant.currency;
    Documents::new(
        &Placeholders { public_url: public_url.as_str(), merchant_id, merchant_name, currency },
        config.sells_flights(),
    )
    .map(Arc::new)
}

/// The dependencies that several of the seller's services share.
pub(super) struct Parts {
    seller: Arc<Seller>,
    store: Arc<Store>,
    keyring: Arc<Keyring>,
    rail: Arc<dyn Rail>,
    clock: Clock,
    metrics: Arc<Metrics>,
    pub fetcher: Arc<Fetcher>,
}

impl App {
    /// Builds the app and its store writer. Nothing is written to the store until the writer is spawned or flushed by
    /// hand.
    pub fn assemble(
        config: &Config,
        outside: Outside,
        db: Db,
        keyring: Arc<Keyring>,
        documents: Arc<Documents>,
    ) -> anyhow::Result<(Self, Writer)> {
        let Outside { clock, connect, reads, rail, serpapi, sender, mailer, backend: stand_in } = outside;
        let metrics = Arc::new(Metrics::new());
        let commit_seconds = metrics.commit_seconds.clone();
        let settings = StoreSettings {
            clock: clock.clone(),
            keyring: keyring.clone(),
            has_backend: config.backend.is_some() || stand_in.is_some(),
            observe_commit: Box::new(move |took| commit_seconds.observe(took.as_secs_f64())),
            connect,
            reads,
        };
        let (store, writer) = Store::new(db, settings)?;
        let seller = seller(config, &documents).into();
        let fetcher = Fetcher::new(config.public_url.is_loopback()).into();
        let parts = Parts { seller, store, keyring, rail, clock, metrics, fetcher };
        let catalog = Arc::new(super::backend::catalog(config, parts.store.clone())?);
        let backend = super::backend::remote(config)?.zip(config.backend.clone());
        let merchant: Arc<dyn Backend> = match (&backend, stand_in) {
            (Some((remote, _)), _) => remote.clone(),
            (None, Some(make)) => make(catalog.clone()),
            (None, None) => catalog.clone(),
        };
        let services = services(config, &parts, documents, merchant, serpapi)?.into();

        let Parts { store, keyring, clock, fetcher, .. } = &parts;
        let listed_webhooks = Arc::new(ArcSwap::from_pointee(ListedWebhook::all(config)));
        let sender = sender.unwrap_or_else(|| {
            let public_url = config.public_url.clone();
            let merchant_webhook = config.merchant.order_webhook.clone();
            Arc::new(WebhookSender {
                public_url,
                merchant_webhook,
                listed: listed_webhooks.clone(),
                keyring: keyring.clone(),
                fetcher: fetcher.clone(),
                clock: clock.clone(),
            })
        });
        let location = location(config);
        let app = Self {
            outbox: Outbox::new(store.clone(), clock.clone(), Senders { webhooks: sender, mail: mailer })
                .into(),
            high_water: HighWaterFile::new(&location),
            writer: None,
            poll_seconds: config.poll_seconds(),
            witness_seconds: config.ledger.witness_seconds.map_or(5, Into::into),
            services,
            catalog,
            backend,
            location,
            listed_webhooks,
            store: store.clone(),
            parts,
        };
        Ok((app, writer))
    }
}

fn services(
    config: &Config,
    parts: &Parts,
    documents: Arc<Documents>,
    merchant: Arc<dyn Backend>,
    serpapi: Option<SerpApi>,
) -> anyhow::Result<Services> {
    let Parts { seller, store, keyring, rail, clock, .. } = parts;
    let authorizer = authorizer(config, parts)?;
    let offering = Offering::new(config, authorizer.trust.accepts_mandates());
    let authorizer = Arc::new(ArcSwap::from_pointee(authorizer));
    let lease =
        LeaseTerms { address: config.listen, rail_timeout_seconds: config.rail.timeout_seconds.get() };
    let bookkeeper = Bookkeeper(notifications(config));
    let payments = Arc::new(Payments::new(PaymentParts {
        seller: seller.clone(),
        keyring: keyring.clone(),
        store: store.clone(),
        rail: rail.clone(),
        goods: Arc::new(ShopGoods),
        orders: Arc::new(bookkeeper),
        clock: clock.clone(),
        lease,
    }));
    let flights = Flights {
        fares: FareProvider::new(
            config.fares.clone(),
            seller.currency,
            serpapi,
            store.clone(),
            clock.clone(),
        ),
        authorizer: authorizer.clone(),
        payments: payments.clone(),
        seller: seller.clone(),
        store: store.clone(),
        keyring: keyring.clone(),
        rail: rail.clone(),
        clock: clock.clone(),
        quote_seconds: config.quotes.ttl_seconds,
    };
    let shop = Shop {
        backend: merchant.clone(),
        authorizer: authorizer.clone(),
        payments: payments.clone(),
        store: store.clone(),
        keyring: keyring.clone(),
        rail: rail.clone(),
        clock: clock.clone(),
        details: DetailRules { required: config.checkout.require.clone(), sends_mail: config.mail.is_some() },
        withdrawal_days: config.merchant.withdrawal_days,
        session_life: SignedDuration::from_secs(config.catalog.session_seconds.get().into()),
    };
    let handlers = if config.hands_over() {
        Handlers::none()?
    } else {
        Handlers::new(&config.rail, seller, rail.mode())?
    };
    let webhook_secret =
        config.environment.stripe_webhook_secret.as_ref().filter(|_| rail.mode() != RailMode::Simulation);
    Ok(Services {
        orders: Orders {
            store: store.clone(),
            keyring: keyring.clone(),
            clock: clock.clone(),
            refunds: Refunds { store: store.clone(), rail: rail.clone(), orders: Arc::new(bookkeeper) },
            bookkeeper,
            backend: merchant,
        },
        downloads: Downloads::new(config.folder.clone(), parts.fetcher.clone()),
        alerts: Alerts {
            store: store.clone(),
            clock: clock.clone(),
            mails_owner: config.mail.as_ref().is_some_and(|mail| mail.notify.is_some()),
        },
        erasure: Erasure::new(store.clone(), clock.clone(), config.evidence.retain_days),
        ledger: LedgerReader {
            store: store.clone(),
            keyring: keyring.clone(),
            live_seconds: live_seconds(config),
            zone: config.timezone(),
            is_live: rail.mode().is_live(),
        },
        witnessing: Witnessing::new(
            store.clone(),
            keyring.clone(),
            config.witnesses.iter().map(Witness::new).collect::<Result<_, _>>()?,
        ),
        keyring: keyring.clone(),
        clock: clock.clone(),
        metrics: parts.metrics.clone(),
        site: site(config, seller.clone(), rail.mode(), clock.now())?,
        offering: ArcSwap::from_pointee(offering),
        platforms: ArcSwap::from_pointee(Platforms::load(config, parts.fetcher.clone())?),
        admission: Admission::new(&config.limits),
        rail_events: webhook_secret.map(RailEvents::new).transpose()?,
        tasks: Default::default(),
        flights,
        shop,
        authorizer,
        payments,
        handlers,
        documents,
    })
}

/// Returns for how many seconds a signed quote or checkout can still be presented, allowing for clock skew. Webhooks do
/// not count, because each retry is signed again.
fn live_seconds(config: &Config) -> i64 {
    let checkouts = if config.has_shop() { config.catalog.session_seconds.get() } else { 0 };
    i64::from(config.quotes.ttl_seconds.max(checkouts)) + counterfoil_verify::jose::CLOCK_SKEW_SECONDS
}

fn notifications(config @ Config { merchant, mail, public_url, .. }: &Config) -> NotificationSettings {
    NotificationSettings {
        merchant: merchant.order_webhook.is_some(),
        buyers: mail.is_some(),
        staff: mail.as_ref().is_some_and(|mail| mail.notify.is_some()),
        backend_mails: config.backend_mails(),
        is_public: !public_url.is_loopback(),
    }
}

pub(super) fn seller(config: &Config, documents: &Documents) -> Seller {
    Seller {
        id: config.merchant.id.clone(),
        name: config.merchant.name.clone(),
        currency: config.merchant.currency,
        timezone: config.timezone(),
        public_url: config.public_url.clone(),
        trust_domain: config.trust_domain(),
        agent_card_hash: documents.agent_card_hash,
        download_days: config.catalog.download_days,
    }
}

pub(super) fn trust(config: &Config, fetcher: Arc<Fetcher>) -> anyhow::Result<Trust> {
    let Config { authorities, buyers, guests, folder, .. } = config;
    let trusted = TrustSettings {
        authorities,
        mandate_issuers: &config.environment.mandate_issuers,
        platforms: &config.platforms,
        buyers,
        guests,
        folder,
    };
    Trust::load(&trusted, fetcher)
}

pub(super) fn authorizer(config: &Config, parts: &Parts) -> anyhow::Result<Authorizer> {
    let Config { guests, merchant, policy, .. } = config;
    Ok(Authorizer {
        rules: Rules {
            require_envelope: policy.require_envelope,
            revoked_tokens: policy.revoked_tokens.clone(),
            guests: guests.clone(),
            daily_caps: config
                .platforms
                .iter()
                .filter_map(|platform| {
                    Some((platform.profile_url.to_string(), platform.daily_cap(merchant.currency)?))
                })
                .collect(),
            merchant: MerchantFacts {
                category: Some(merchant.category.clone()),
                refundable: merchant.refundable,
                needs_sku: config.intents.offer_choices,
                questions: config.intents.questions.clone(),
                items: Vec::new(),
            },
        },
        trust: trust(config, parts.fetcher.clone())?,
        seller: parts.seller.clone(),
        keyring: parts.keyring.clone(),
        store: parts.store.clone(),
        rail: parts.rail.clone(),
        clock: parts.clock.clone(),
        metrics: parts.metrics.clone(),
    })
}

pub(super) fn form_choices(config: &Config) -> FormChoices {
    let ships_anywhere = config.shipping.iter().any(|option| option.countries.is_empty());
    let served = config.shipping.iter().flat_map(|option| option.countries.clone());
    FormChoices {
        ships_to: served.filter(|_| !ships_anywhere).collect(),
        takes_codes: config.takes_codes(),
        combines_codes: config.discounts.iter().any(|discount| discount.combines),
        only_collects: config.shipping.is_empty() && !config.pickup.is_empty(),
    }
}

fn site(config: &Config, seller: Arc<Seller>, rail: RailMode, started_at: Timestamp) -> anyhow::Result<Site> {
    Ok(Site {
        pay_page: config.checkout.pay_page,
        hands_over: config.hands_over(),
        form: ArcSwap::from_pointee(form_choices(config)),
        sends_mail: config.mail.is_some(),
        languages: Languages::load(config)?,
        legal: Legal::new(config),
        sells_flights: config.sells_flights(),
        has_shop: config.has_shop(),
        quote_seconds: config.quotes.ttl_seconds,
        require_envelope: config.policy.require_envelope,
        accepts_guests: config.guests.accepted,
        ledger_is_public: config.ledger_is_public(),
        metrics_are_private: !config.metrics_are_public(),
        has_admin_address: config.admin.listen.is_some(),
        trusted_proxies: config.trusted_proxies(),
        seller,
        started_at,
        rail,
    })
}
