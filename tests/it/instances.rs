//! What a batch costs on PostgreSQL when two instances share it. These tests need `COUNTERFOIL_TEST_POSTGRES`.

use std::time::Duration;

use futures_util::future::{join, join_all};

use crate::support::*;

/// Buys tea four times at once in the shop, with a decline, and buys a flight, with a refusal.
async fn trade(shop: &Shop, platform: &Platform) {
    let mut tea = cart("tea", 1);
    tea["discounts"] = json!({"codes": ["TEN"]});
    let in_the_shop = async |card| {
        let checkout = shop.open_checkout(platform, &tea).await;
        if card != "card" {
            assert_ne!(outcome(&shop.complete(platform, &checkout, &paying_with(card)).await), "completed");
        }
        assert_eq!(outcome(&shop.complete(platform, &checkout, &paying_with("card")).await), "completed");
    };
    let flights = async {
        assert_eq!(code(&shop.buy(Form::Ap2, json!({"/values/cap": 1})).await), "amount_exceeds_cap");
        assert_eq!(code(&shop.buy(Form::Ap2, json!({})).await), "ok");
    };
    join(join_all(["card", "card", "card", "sim_decline"].map(in_the_shop)), flights).await;
}

#[tokio::test]
async fn a_batch_makes_two_round_trips_under_the_lock_whoever_wrote_last() {
    let (shop, platform) =
        Shop::prepare_with_catalog("[[discounts]]\ncode = 'TEN'\npercent = 10\nmax_uses = 1000\n");
    let Some(url) = shop.postgres_url() else { return };
    let proxy = Proxy::start(url, Duration::from_millis(15));
    let first = shop.through(&proxy).started();
    let second = first.another_instance();
    // A connection prepares each statement once, and a background job can join a batch. Both add round trips, and
    // nothing can take one away, so one clean round is proof.
    let mut rounds = Vec::new();
    for _ in 0..20 {
        proxy.take();
        join(trade(&first, &platform), trade(&second, &platform)).await;
        let batches: Vec<_> = proxy.take().into_iter().filter(|batch| batch.entries > 0).collect();
        let is_shared = batches.iter().any(|batch| batch.entries >= 4);
        if is_shared && batches.iter().all(|batch| batch.round_trips == 2) {
            assert!(batches.iter().map(|batch| batch.entries).sum::<usize>() >= 40, "{batches:?}");
            first.run(&["ledger", "verify"]).expect(0, "");
            return;
        }
        rounds.push(batches);
    }
    panic!("{rounds:#?}");
}

#[tokio::test]
async fn a_doubled_request_is_charged_once_and_keeps_the_writers_connection() {
    let shop = Shop::prepare("");
    let Some(url) = shop.postgres_url() else { return };
    let proxy = Proxy::start(url, Duration::from_millis(15));
    let shop = shop.through(&proxy).started();
    let writer = "SELECT DISTINCT writer FROM writers";
    shop.sql("CREATE TABLE writers (writer TEXT)").unwrap();
    shop.sql("CREATE RULE note AS ON INSERT TO ledger DO ALSO INSERT INTO writers VALUES (pg_backend_pid())")
        .unwrap();
    let request = shop.draft().request(Form::Ap2, &shop.quote().await).unwrap();
    let answers = join_all([(); 4].map(|()| shop.call(&request))).await;
    assert!(answers.iter().any(Result::is_ok));
    assert_eq!(shop.sales().await, 1);

    shop.sql("ALTER TABLE quotes ADD CONSTRAINT refuse CHECK (false) NOT VALID").unwrap();
    assert_eq!(code(&shop.search(json!({})).await), "store_unavailable");
    shop.sql("ALTER TABLE quotes DROP CONSTRAINT refuse").unwrap();
    shop.quote().await;
    assert_eq!(shop.sql(writer).unwrap().len(), 1);
}
