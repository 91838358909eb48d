//! A deterministic simulation of two seller instances, their buyers and their operator, with injected faults.
//!
//! Each seed produces one history, on one thread. The real APIs, services and store run against a simulated clock,
//! payment processor and network. `model.rs` then checks the result against what the buyers and the processor saw.
//!
//! To repeat a seed and read its trace: `COUNTERFOIL_SEEDS=17..18 cargo test --lib simulation::no_ -- --nocapture`.

mod agreement;
mod back_office;
mod cluster;
mod database;
mod desk;
mod flights;
mod history;
mod model;
mod money;
mod operator;
mod pages;
mod person;
mod rail;
mod shop;
mod wallets;
mod warehouse;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use counterfoil_verify::ledger::Signers;
use jiff::SignedDuration;
use rayon::prelude::*;

use crate::model::id::{AttemptId, QuoteId};
use crate::model::{Filter, PAGE_LIFE};
use crate::rail::PaymentLabel;
use cluster::{Cluster, Setup};
use world::{PageStatus, RailPage, World};

fn seeds() -> Range<u64> {
    let seeds = std::env::var("COUNTERFOIL_SEEDS").unwrap_or("0..160".into());
    let (first, end) = seeds.split_once("..").expect("COUNTERFOIL_SEEDS looks like 0..100");
    first.parse().unwrap()..end.parse().unwrap()
}

/// Returns a thread pool with large stacks. A debug build's futures are large, and rayon's recursion deepens with the
/// number of seeds.
fn pool() -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().stack_size(32 << 20).build().unwrap()
}

#[test]
fn no_history_breaks_a_promise() {
    let setup = Setup::new();
    let seeds = seeds();
    let run = |seed| {
        let world = World::new(seed);
        let outcome = catch_unwind(AssertUnwindSafe(|| history::play(&setup, &world)));
        if seeds.end - seeds.start == 1 {
            println!("{}", world.lock().trace.join("\n"));
        }
        outcome.map_err(|_| seed)?;
        Ok(std::mem::take(&mut world.lock().seen))
    };
    let outcomes: Vec<Result<_, u64>> = pool().install(|| seeds.clone().into_par_iter().map(run).collect());
    let failed: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
    assert!(
        failed.is_empty(),
        "{} seeds failed, starting with {:?}",
        failed.len(),
        &failed[..failed.len().min(10)]
    );

    let mut seen = BTreeMap::<String, u64>::new();
    outcomes
        .into_iter()
        .flatten()
        .flatten()
        .for_each(|(what, times)| *seen.entry(what).or_default() += times);
    println!("{seen:#?}");
    let needed = [
        "flight sold",
        "wallet paid",
        "wallet refused",
        "completed",
        "price_changed",
        "payment_declined",
        "out_of_stock",
        "refunded",
        "crash",
        "rollback",
        "snapshot",
        "selling stopped",
        "new account",
        "refund refused",
        "cancellation refused",
        "alert payment_unresolved",
        "alert payment_without_order",
        "alert refund_owed",
        "alert authorization_open",
        "captured",
        "authorization canceled",
        "Paid",
        "Replaced",
        "Changed",
        "SoldOut",
        "AlreadyPaid",
        "Declined",
        "cart updated",
        "recount",
        "code used up",
        "orders ship",
        "orders cancel",
        "refund",
        "repeated",
        "action_refused",
        "restocked",
        "withdraw",
        "came back",
        "came back to a change",
        "marked paid",
        "hold freed",
        "staff cancel",
        "staff ship",
        "staff refund",
    ];
    // Only SQLite can be copied, and so rolled back.
    let can_happen = |what: &str| {
        !["rollback", "snapshot", "selling stopped", "alert payment_without_order"].contains(&what)
            || std::env::var_os("COUNTERFOIL_TEST_POSTGRES").is_none()
    };
    let missed: Vec<_> =
        needed.into_iter().filter(|what| can_happen(what) && !seen.contains_key(*what)).collect();
    assert!(
        seeds.count() < 160 || missed.is_empty(),
        "these never happened, so they were not tested: {missed:?}"
    );
}

#[test]
fn one_seed_gives_one_history() {
    let setup = Setup::new();
    let trace = |seed| {
        let world = World::new(seed);
        history::play(&setup, &world);
        std::mem::take(&mut world.lock().trace)
    };
    let traces: Vec<_> =
        pool().install(|| (0..8).into_par_iter().map(|seed| (trace(seed), trace(seed))).collect());
    for (first, second) in &traces {
        first.iter().zip(second).for_each(|(first, second)| assert_eq!(first, second));
        assert_eq!(first.len(), second.len());
    }
    assert!(traces.windows(2).all(|pair| pair[0].0 != pair[1].0));
}

#[test]
fn the_svid_is_renewed_while_serving_and_old_entries_still_verify() {
    Cluster::run(&Setup::new(), &World::new(0), async |cluster| {
        let app = cluster.instance(0).app;
        for _ in 0..4 {
            flights::search(cluster, &app).await;
            cluster.world.lock().now += SignedDuration::from_hours(16 * 24);
            app.refresh_keys(cluster.now()).await.unwrap();
        }
        let ledger = &app.services.ledger;
        let identity = app.services.keyring.shared();
        let bundle = identity.bundle_of(&identity.history, cluster.now());
        let documents = ledger.signers().await.unwrap();
        let entries = ledger.search(Filter::default(), None).await.unwrap();
        let signers = |documents| Signers::verify(&bundle, None, documents).unwrap();
        assert!(entries.iter().all(|entry| signers(&documents).check(entry, true).is_ok()));
        assert!(
            signers(&documents[..1]).check(entries.last().unwrap(), true).unwrap_err().contains("no SVID")
        );
    });
}

#[test]
fn a_shop_with_no_sales_releases_an_authorization_on_a_page_that_it_has_lost() {
    Cluster::run(&Setup::new(), &World::new(0), async |cluster| {
        operator::leave_to_the_jobs(cluster).await;
        let key = AttemptId("a page from after the backup".into());
        let label = PaymentLabel {
            attempt: key.clone(),
            quote: QuoteId("q_lost".into()),
            seller: Some(cluster.instance(0).app.services.keyring.shared().seller_id()),
            units: None,
            is_captured_by_seller: false,
        };
        // Both instances pass their startup check before the shopper pays.
        for number in 0..cluster::INSTANCES {
            cluster.instance(number).app.services.payments.check_memory().await;
        }
        let page = RailPage {
            key,
            account: 0,
            quote: label.quote.to_string(),
            label,
            opened_at: cluster.now(),
            amount: rail::euros(1200),
            expires_at: cluster.now() + PAGE_LIFE,
            state: PageStatus::Authorized,
            is_forgettable: true,
        };
        cluster.world.lock().pages.push(page);
        operator::leave_to_the_jobs(cluster).await;
        assert_eq!(cluster.world.lock().pages[0].state, PageStatus::Canceled);
    });
}
