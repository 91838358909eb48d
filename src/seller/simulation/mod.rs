//! Drives the real seller and store with a fake clock, a faulty rail, failed commits and crashes.
//!
//! A seed fixes the buyers' plan and the stream of faults. Threads still interleave freely, so a
//! failing seed may need a few runs: `COUNTERFOIL_SEEDS=17..18 cargo test --lib simulation`.

mod faults;

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::future::join_all;
use jiff::SignedDuration;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::{Arrival, Operation, Seller};
use crate::buyer::{Draft, Form, Held, Quote, Wallet};
use crate::clock::Clock;
use crate::config::Config;
use crate::id::RequestId;
use crate::store::{self, Connect, Filter};
use faults::{FaultySql, Life, World};

/// Each mandate's form, and how many purchases it is good for. All quotes have one price.
const MANDATES: [(Form, u64); 5] =
    [(Form::Ap2, 1), (Form::Ap2, 1), (Form::Jws, 1), (Form::Ap2, 2), (Form::Token, 2)];
const QUOTES: u64 = 5;
const ROUNDS: usize = 4;
const BUYERS: usize = 4;

#[test]
fn no_failure_charges_twice_or_loses_a_charge() {
    let seeds = std::env::var("COUNTERFOIL_SEEDS").unwrap_or("0..40".into());
    let (first, end) = seeds.split_once("..").expect("COUNTERFOIL_SEEDS looks like 0..100");
    let folder = tempfile::tempdir().unwrap();
    let wallet = Wallet::create(folder.path()).unwrap();
    let tables = format!("[quotes]\nttl_seconds = 86400\n{}", include_str!("../../../config/sandbox.toml"));
    let config = Config::parse(&tables, folder.path()).unwrap();
    config.keys().read_or_create("operator").unwrap();
    let wallet = wallet.with_operator(&config.keys().0);

    let run = |seed: u64| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let scratch = tempfile::tempdir().unwrap();
        let run = std::panic::AssertUnwindSafe(|| {
            runtime.block_on(async { Run::start(seed, &config, scratch.path()).await.play(&wallet).await })
        });
        std::panic::catch_unwind(run).unwrap_or_else(|_| panic!("seed {seed} failed"))
    };
    let seeds: std::ops::Range<u64> = first.parse().unwrap()..end.parse().unwrap();
    let charges: usize = seeds.clone().into_par_iter().map(run).sum();
    assert!(seeds.count() < 10 || charges > 10, "the buyers hardly bought anything, so nothing was tested");
}

#[tokio::test]
async fn the_svid_is_renewed_while_serving_and_old_entries_still_verify() {
    let folder = tempfile::tempdir().unwrap();
    let run = Run::start(0, &Config::parse("", folder.path()).unwrap(), folder.path()).await;
    let search = json!({"origin": "MAD", "destination": "LHR", "departure_date": "2999-01-01"});
    for _ in 0..4 {
        assert!(run.call(Operation::Search, search.clone(), None).await["quote"].is_object());
        run.world().now += SignedDuration::from_hours(16 * 24);
        run.seller.refresh_instance().await.unwrap();
    }
    let read = |db: &mut store::Db| Ok((db.signers()?, db.entries(&Filter::default())?));
    let (documents, entries) = run.seller.store.read(read).await.unwrap();
    let signers =
        |documents| crate::ledger::Signers::verify(&run.seller.identity.bundle(), documents).unwrap();
    assert!(entries.iter().all(|entry| signers(&documents).check(entry, true).is_ok()));
    assert!(signers(&documents[..1]).check(entries.last().unwrap(), true).unwrap_err().contains("no SVID"));
}

/// SQLite, or a new schema in the PostgreSQL that `COUNTERFOIL_TEST_POSTGRES` names.
fn scratch_database(folder: &Path) -> Connect {
    let Ok(url) = std::env::var("COUNTERFOIL_TEST_POSTGRES") else {
        return store::sqlite(&folder.join("db"));
    };
    let schema = format!("test_{}", uuid::Uuid::new_v4().simple());
    let connect =
        store::postgres(&crate::config::Secret(format!("{url}?options=-csearch_path%3D{schema}"))).unwrap();
    let create = || connect()?.query(&format!("CREATE SCHEMA {schema}"), &[]).map(drop);
    std::thread::scope(|scope| scope.spawn(create).join()).unwrap().unwrap();
    connect
}

struct Run {
    seed: u64,
    database: Connect,
    life: Life,
    seller: Arc<Seller>,
}

async fn boot(config: &Config, database: &Connect, world: &Arc<Mutex<World>>) -> (Life, Arc<Seller>) {
    let life = Life { world: world.clone(), dead: Arc::default() };
    let (time, database, owner) = (world.clone(), database.clone(), life.clone());
    let connect: Connect =
        Arc::new(move || Ok(Box::new(FaultySql { inner: database()?, life: owner.clone(), writing: false })));
    let clock = Clock(Arc::new(move || time.lock().unwrap().now));
    let seller = Seller::open_with(
        config.clone(),
        clock,
        connect,
        Arc::new(life.clone()),
        super::sourcing::Source::Fixture,
    );
    (life, seller.await.unwrap())
}

impl Run {
    async fn start(seed: u64, config: &Config, scratch: &Path) -> Self {
        let database = scratch_database(scratch);
        let (life, seller) = boot(config, &database, &Arc::new(Mutex::new(World::new(seed)))).await;
        Self { seed, database, life, seller }
    }

    fn world(&self) -> MutexGuard<'_, World> {
        self.life.world.lock().unwrap()
    }

    async fn call(&self, operation: Operation, input: Value, bearer: Option<String>) -> Value {
        let arrival = Arrival {
            request_id: RequestId::fresh(),
            authorization: bearer.map(|bearer| format!("Bearer {bearer}")),
            room: Default::default(),
        };
        self.seller
            .call("rest", operation, arrival, input)
            .await
            .unwrap_or_else(|refused| refused.body["error"]["original"].clone())
    }

    fn draft<'a>(&self, wallet: &'a Wallet, instrument: String) -> Draft<'a> {
        let now = self.world().now.as_second();
        Draft::new(wallet)
            .set("/values/now", json!(now))
            .unwrap()
            .set("/values/instrument", json!(instrument))
            .unwrap()
    }

    fn authorize(&self, wallet: &Wallet, index: usize, quote: &Quote) -> Held {
        let ((form, uses), add) = (MANDATES[index], "/payment_root/content/constraints/-");
        let cap = uses * quote.total().minor();
        let mut draft = self.draft(wallet, index.to_string()).set("/values/cap", json!(cap)).unwrap();
        for part in ["checkout_root/content", "payment_root/content", "mandate/claims", "token/claims"] {
            draft = draft.set(&format!("/{part}/exp"), json!("$now+900000")).unwrap();
        }
        if uses > 1 {
            draft = draft
                .set(add, json!({"type": "payment.agent_recurrence", "frequency": "ON_DEMAND"}))
                .unwrap();
            draft = draft
                .set(add, json!({"type": "payment.budget", "currency": "EUR", "max": cap as f64 / 100.0}))
                .unwrap();
        }
        draft.authorize(form, quote).unwrap()
    }

    async fn play(mut self, wallet: &Wallet) -> usize {
        let search = json!({"origin": "MAD", "destination": "LHR", "departure_date": "2999-01-01", "airlines": ["IB"]});
        let found = join_all((0..QUOTES).map(|_| self.call(Operation::Search, search.clone(), None))).await;
        let url = self.seller.config.public_url.to_string();
        let quotes: Vec<_> = found
            .iter()
            .map(|reply| Quote::unchecked(&url, reply["quote"]["quote_jws"].as_str().unwrap()).unwrap())
            .collect();
        let held: Vec<_> =
            (0..MANDATES.len()).map(|index| self.authorize(wallet, index, &quotes[0])).collect();

        let (mut receipts, mut tried) = (Vec::new(), Vec::new());
        // Successive seeds crash at each successive step.
        self.world().crash_in = Some(self.seed % 40);
        for _ in 0..ROUNDS {
            self.world().faulty = true;
            let mut calls = Vec::new();
            for _ in 0..BUYERS {
                let (mandate, quote) = self.choose(&mut tried);
                let card = self.world().below(2);
                let request = self
                    .draft(wallet, format!("{mandate} card{card}"))
                    .present(&held[mandate], &quotes[quote])
                    .unwrap();
                calls.push(self.call(Operation::Checkout, request.input, request.bearer));
            }
            let (replies, _) = tokio::join!(join_all(calls), self.seller.recover());
            receipts.extend(replies.into_iter().filter(Value::is_object));
            self.pass_time().await;
        }

        self.world().crash_in = None;
        for hours in [1, 25] {
            self.world().now += SignedDuration::from_hours(hours);
            self.seller.recover().await.unwrap();
        }
        self.audit(&receipts, quotes[0].total().minor()).await
    }

    /// A new pairing of mandate and quote, or a retry of an earlier one.
    fn choose(&self, tried: &mut Vec<(usize, usize)>) -> (usize, usize) {
        let mut world = self.world();
        if tried.is_empty() || world.below(3) > 0 {
            tried.push((world.below(MANDATES.len() as u64) as usize, world.below(QUOTES) as usize));
            return tried[tried.len() - 1];
        }
        tried[world.below(tried.len() as u64) as usize]
    }

    async fn pass_time(&mut self) {
        let crash_in = {
            let mut world = self.world();
            let seconds = [0, 1, 30, 600, 22 * 3600, 25 * 3600][world.below(6) as usize];
            (world.now, world.faulty) = (world.now + SignedDuration::from_secs(seconds), false);
            world.crash_in.take()
        };
        if self.life.dead.load(SeqCst) {
            (self.life, self.seller) = boot(&self.seller.config, &self.database, &self.life.world).await;
        }
        self.world().crash_in = crash_in;
    }

    /// The model: it counts what the rail did, and asks the seller only for its ledger and its reservations.
    async fn audit(&self, receipts: &[Value], price: u64) -> usize {
        let charges: Vec<_> = self.world().payments.iter().filter(|made| made.charged).cloned().collect();
        assert_eq!(
            charges.iter().map(|made| &made.quote).collect::<HashSet<_>>().len(),
            charges.len(),
            "a quote was paid twice"
        );
        for (index, (_, uses)) in MANDATES.iter().enumerate() {
            let spent: u64 =
                charges.iter().filter(|made| made.mandate == index).map(|made| made.amount).sum();
            assert!(spent <= uses * price, "mandate {index} paid {spent}, and is good for {uses} × {price}");
        }

        let everything = Filter { limit: Some(Filter::MAX_LIMIT), ..Filter::default() };
        let read =
            move |db: &mut store::Db| Ok((db.entries(&everything)?, db.unresolved(jiff::Timestamp::MAX)?.0));
        let (entries, reserved) = self.seller.store.read(read).await.unwrap();
        assert_eq!(reserved, 0, "a reservation is left after recovery");
        let sales = entries.iter().filter(|entry| entry.kind == "checkout.completed");
        let sales: Vec<_> = sales
            .map(|sale| (sale.fact("payment_intent").unwrap(), sale.fact("quote_id").unwrap()))
            .collect();
        let charged: BTreeSet<_> =
            charges.iter().map(|made| (made.id.as_str(), made.quote.as_str())).collect();
        assert!(
            sales.len() == charged.len() && sales.iter().all(|sale| charged.contains(sale)),
            "the ledger has {sales:?}, and the rail {charged:?}"
        );
        for receipt in receipts {
            let paid = (
                receipt["payment_intent"]["id"].as_str().unwrap(),
                receipt["checkout"]["quote_id"].as_str().unwrap(),
            );
            assert!(charged.contains(&paid), "a receipt has no charge");
        }
        assert!(
            entries
                .windows(2)
                .all(|pair| pair[1].previous_hash == Some(pair[0].hash) && pair[1].seq == pair[0].seq + 1)
        );
        charges.len()
    }
}
