//! Two simulated seller instances that share one database, and the loop that runs them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::back_office::BackOffice;
use super::database::Database;
use super::warehouse::Warehouse;
use super::world::{Life, Shared, clock};
use crate::api::{Documents, RequestMeta};
use crate::app::{self, App, Outside};
use crate::backend::Backend;
use crate::config::Config;
use crate::keys::Keyring;
use crate::store::{self, Reads, Writer};
use crate::testkit::{Platform, Wallet};

pub const INSTANCES: usize = 2;

const TABLES: &str = r#"
merchant.order_webhook = "https://merchant.test/orders"
merchant.withdrawal_days = 14
quotes.ttl_seconds = 86400
limits.requests_per_second = 0
fares.source = "fixture"
catalog = { products = "products.csv", session_seconds = 86400, stock_lag_seconds = 3600, prices_include_tax = false }
taxes = [{ name = "GST", percent = 5 }, { name = "QST", percent = 9.975 }]
discounts = [
    { code = "FEW", percent = 10, max_uses = 2, combines = true, on_sale_items = true, once_per_customer = false },
    { code = "MORE", amount = 1, max_uses = 2, combines = true, on_sale_items = true, once_per_customer = false },
]
checkout = { pay_page = true, require = [] }
mail = { from = "shop@merchant.test", notify = "owner@merchant.test" }

[[authorities]]
issuer = "https://bank.test"
jwks_file = "sandbox/authority.jwks.json"
credential_types = ["card"]
revocation = "none"
"#;

/// The keys and configuration that all seeds of the simulation share.
pub struct Setup {
    pub config: Config,
    pub wallet: Wallet,
    pub platform: Platform,
    documents: Arc<Documents>,
    _folder: TempDir,
}

impl Setup {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let wallet = Wallet::create(folder.path()).unwrap();
        let (platform, listing) = Platform::create(folder.path(), false).unwrap();
        let path = folder.path().join("sandbox/platform.json");
        let mut profile: Value = crate::util::files::read_json(&path).unwrap();
        profile["ucp"]["capabilities"]["dev.ucp.shopping.order"][0]["config"] =
            json!({"webhook_url": "https://platform.test/orders"});
        std::fs::write(path, profile.to_string()).unwrap();
        profile["ucp"]["capabilities"]["dev.ucp.common.payment.ap2_mandate"] =
            json!([{"version": profile["ucp"]["version"]}]);
        std::fs::write(folder.path().join("wallets.json"), profile.to_string()).unwrap();
        let with_ap2 = listing
            .replace("platform.sandbox.test/.well-known/ucp", "wallets.test/")
            .replace("sandbox/platform.json", "wallets.json");
        let config = Config::parse(
            &[TABLES, include_str!("../../config/sandbox.toml"), &listing, &with_ap2].concat(),
            folder.path(),
        )
        .unwrap();
        config.identity().unwrap();
        config.keys().read_or_create("instance").unwrap();
        Self {
            wallet: wallet.with_operator(&config.keys().0),
            documents: app::documents(&config).unwrap(),
            config,
            platform,
            _folder: folder,
        }
    }
}

#[derive(Clone)]
pub struct Instance {
    pub app: Rc<App>,
    pub life: Life,
}

pub struct Cluster<'a> {
    pub setup: &'a Setup,
    pub world: Shared,
    pub database: Database,
    pub warehouse: Warehouse,
    /// A counter that rises whenever the database is rolled back to a backup, and again when the operator marks it as
    /// restored.
    pub rollbacks: Cell<u64>,
    /// Whether the database was rolled back to a server snapshot, and the operator has yet to tell the seller so.
    pub is_unmarked_snapshot: Cell<bool>,
    instances: RefCell<Vec<Instance>>,
    /// The database writer of every instance, including crashed ones, so that their pending calls fail and do not hang.
    writers: RefCell<Vec<Writer>>,
}

impl<'a> Cluster<'a> {
    /// Boots the simulated seller instances and runs `scenario`. Whenever the scenario yields, the random seed decides
    /// which database writers commit, and how many queued writes each takes.
    pub fn run(setup: &'a Setup, world: &Shared, scenario: impl AsyncFnOnce(&Self)) {
        let warehouse = Warehouse::new(&mut world.lock());
        let cluster = Self {
            world: world.clone(),
            database: Database::new(),
            warehouse,
            rollbacks: 0.into(),
            is_unmarked_snapshot: false.into(),
            instances: RefCell::default(),
            writers: RefCell::default(),
            setup,
        };
        *cluster.instances.borrow_mut() = (0..INSTANCES).map(|number| cluster.boot(number)).collect();
        let commit = async {
            for _ in 0..1_000_000 {
                for writer in cluster.writers.borrow_mut().iter_mut() {
                    let limit = world.lock().random.usize(..4);
                    writer.flush(limit);
                }
                tokio::task::yield_now().await;
            }
        };
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            tokio::select! {
                biased;
                () = scenario(&cluster) => {}
                () = commit => panic!("a call never ended"),
            }
        });
    }

    fn boot(&self, number: usize) -> Instance {
        let mut config = self.setup.config.clone();
        let life = Life::new(&self.world);
        config.listen.set_port(number as u16);
        let connect = self.database.connect(&life);
        let identity = config.identity().unwrap();
        let mut db = store::open(&connect, |_| Ok(())).unwrap();
        assert_eq!(db.pin_shared_keys(&identity).unwrap(), None);
        let instance = db.enrol(&identity, config.keys().read("instance").unwrap(), self.now()).unwrap();
        let network = Arc::new(life.clone());
        let has_back_office = self.world.lock().has_back_office;
        let outside = Outside {
            clock: clock(&self.world),
            connect,
            reads: Reads::InTurn,
            rail: network.clone(),
            serpapi: None,
            sender: Some(network.clone()),
            mailer: Some(network),
            backend: has_back_office.then(|| {
                let life = life.clone();
                Box::new(|catalog| Arc::new(BackOffice { catalog, life }) as Arc<dyn Backend>) as _
            }),
        };
        let (app, writer) = App::assemble(
            &config,
            outside,
            db,
            Keyring::new(identity, instance).into(),
            self.setup.documents.clone(),
        )
        .unwrap();
        self.writers.borrow_mut().push(writer);
        self.load_catalog(&app);
        Instance { app: app.into(), life }
    }

    pub fn load_catalog(&self, app: &App) {
        let (text, written_at) = &*self.warehouse.export.borrow();
        app.catalog.cache.serve(text, *written_at).unwrap();
    }

    pub fn restart(&self) {
        (0..INSTANCES).for_each(|number| self.instance(number).life.end());
        self.restart_the_dead();
    }

    /// Switches to this payment processor account, and restarts the instances if that is a change.
    pub fn use_account(&self, account: usize) {
        if std::mem::replace(&mut self.world.lock().account, account) != account {
            self.restart();
        }
    }

    pub fn restart_the_dead(&self) {
        for number in (0..INSTANCES).filter(|number| self.instance(*number).life.is_dead()) {
            let fresh = self.boot(number);
            self.instances.borrow_mut()[number] = fresh;
        }
    }

    pub fn instance(&self, number: usize) -> Instance {
        self.instances.borrow()[number].clone()
    }

    /// Returns a random seller instance, as a load balancer would.
    pub fn any_instance(&self) -> Instance {
        self.instance(self.below(INSTANCES))
    }

    pub fn below(&self, bound: usize) -> usize {
        self.world.lock().random.usize(..bound)
    }

    pub fn now(&self) -> Timestamp {
        self.world.lock().now
    }

    pub fn note(&self, what: &str, detail: impl std::fmt::Display) {
        self.world.lock().note(what, detail);
    }

    pub fn request(&self, bearer: Option<String>) -> RequestMeta {
        RequestMeta {
            request_id: clock(&self.world).fresh(),
            authorization: bearer.map(|bearer| format!("Bearer {bearer}")),
            memory: Default::default(),
            client: [127, 0, 0, 1].into(),
        }
    }
}
