//! Measures complete AP2 flight checkouts. Every request has its own quote and its own mandates.

use std::cell::RefCell;
use std::time::Instant;

use rayon::prelude::*;

use crate::meter::median;
use crate::process::{cpu_micros, measure, peak_megabytes};
use crate::support::*;
use crate::wire::{self, Timings, drive};
use crate::{floor, on_the_baseline};

const CONNECTIONS: usize = 64;
const A_ROUND: usize = 6000;
const ROUNDS: usize = 7;

pub async fn mint(shop: &Shop, count: usize) -> Vec<Vec<u8>> {
    let draft = shop.draft();
    mint_with(shop, count, |quote| draft.request(Form::Ap2, quote).unwrap()).await
}

pub async fn mint_with(
    shop: &Shop,
    count: usize,
    request: impl Fn(&Quote) -> Request + Sync,
) -> Vec<Vec<u8>> {
    let input =
        json!({"origin": "MAD", "destination": "LHR", "departure_date": future_day(), "airlines": ["IB"]});
    let search = wire::call(&Request { operation: "search_flights", input, bearer: None });
    let quotes = RefCell::new(Vec::new());
    drive(shop, 16, count, async |line, _| {
        let found: Value = line.expect(&search, 200).await.parse().unwrap();
        quotes.borrow_mut().push(text(&found["quote"]["quote_jws"]).to_owned());
    })
    .await;
    let url = &shop.client.url;
    let request = |jws: String| wire::call(&request(&Quote::unchecked(url, &jws).unwrap()));
    quotes.into_inner().into_par_iter().map(request).collect()
}

pub async fn buy(shop: &Shop, connections: usize, requests: &[Vec<u8>]) -> Timings {
    drive(shop, connections, requests.len(), async |line, index| {
        line.expect(&requests[index], 200).await;
    })
    .await
}

/// Runs one round of checkouts. Returns checkouts per second, p99 latency in milliseconds, the seller's CPU
/// microseconds per checkout, and that CPU time divided by the cost of a checkout's 5 verifications and 6 signatures.
async fn round(shop: &Shop) -> [f64; 4] {
    let requests = mint(shop, A_ROUND).await;
    let floor_before = floor(5, 6);
    let cpu_before = cpu_micros(&shop.pid());
    let mut timings = buy(shop, CONNECTIONS, &requests).await;
    let cpu = (cpu_micros(&shop.pid()) - cpu_before) / A_ROUND as f64;
    [timings.per_second, timings.percentile(99), cpu, cpu / floor_before.midpoint(floor(5, 6))]
}

/// Runs `count` rounds of checkouts and prints the medians. Rounds alternate with the baseline build's, so that changes
/// in the machine's speed affect both equally.
async fn report(shop: &Shop, count: usize, baseline: Option<Shop>) {
    let mut rounds = Vec::new();
    let mut theirs = Vec::new();
    for _ in 0..count {
        rounds.push(round(shop).await);
        if let Some(baseline) = &baseline {
            theirs.push(round(baseline).await);
        }
    }
    let worst = rounds.iter().map(|round| round[1]).fold(0.0, f64::max);
    let [rate, p99, cpu, ratio] =
        [0, 1, 2, 3].map(|column| median(rounds.iter().map(|round| round[column]).collect()));
    let rates: Vec<_> = rounds.iter().map(|round| round[0].round()).collect();
    println!(
        "{rate:.0} checkouts/s {rates:?}, p99 {p99:.1} ms ({worst:.1} in the worst round), {:.0} MB in the seller",
        peak_megabytes(&shop.pid())
    );
    println!("{cpu:.0} µs of the seller's CPU each, {ratio:.2} × its signatures ({:.0} µs)", cpu / ratio);
    if !theirs.is_empty() {
        let share = median(rounds.iter().zip(&theirs).map(|(ours, theirs)| ours[2] / theirs[2]).collect());
        let their_ratio = median(theirs.iter().map(|round| round[3]).collect());
        println!("That is {share:.2} × the baseline's CPU, which is {their_ratio:.2} × its signatures");
    }
    println!("One alone: p50 {:.2} ms", buy(shop, 1, &mint(shop, 1000).await).await.percentile(50));
}

pub async fn on_sqlite() {
    let shop = Shop::prepare("").on_sqlite().started();
    report(&shop, ROUNDS, on_the_baseline(Shop::prepare("").on_sqlite())).await;
    audit(&shop).await;
}

/// Runs a short checkout benchmark on SQLite, and returns the bytes stored per search and purchase, once packed.
pub async fn quickly() -> f64 {
    let mut shop = Shop::prepare("").on_sqlite().started();
    report(&shop, 5, None).await;
    let purchases = entries(&shop).await / 4.0;
    // Age the sales, so that the next start packs them.
    shop.kill();
    shop.sql("UPDATE attempts SET at = at - 3600000").unwrap();
    shop.restart();
    let is_packed = async || shop.sql("SELECT attempt_id FROM attempt_terms LIMIT 1").unwrap().is_empty();
    eventually("packing", is_packed).await;
    println!("Packing a sale later takes {:.0} µs of CPU", cpu_micros(&shop.pid()) / purchases);
    // Free pages are left out, because the next purchases reuse them.
    let used = "SELECT (page_count - freelist_count) * page_size
                FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    shop.sqlite().query_row(used, [], |row| row.get::<_, f64>(0)).unwrap() / purchases
}

/// Compares throughput with the baseline build's at the numbers of connections that most shops have.
pub async fn few_at_once() {
    let Some(baseline) = on_the_baseline(Shop::prepare("").on_sqlite()) else { return };
    let shop = Shop::prepare("").on_sqlite().started();
    for connections in [1, 4, 8, 16] {
        let rate =
            async |shop| buy(shop, connections, &mint(shop, 400 + 40 * connections).await).await.per_second;
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            rounds.push((rate(&shop).await, rate(&baseline).await));
        }
        let share = median(rounds.iter().map(|(ours, theirs)| ours / theirs).collect());
        println!(
            "Over {connections} connection(s): {share:.2} × the baseline's checkouts a second {rounds:.0?}"
        );
    }
}

pub async fn with_revocation() {
    let issuer = Stub::serve(axum::Router::new().fallback(async || r#"{"status": "active"}"#));
    let tables = format!(
        "[[authorities]]\nissuer = '{issuer}'\njwks_file = 'sandbox/authority.jwks.json'\nrevocation = 'live'"
    );
    let mut shop = Shop::prepare(&tables).on_sqlite().started();
    shop.wallet.issuer = issuer;
    report(&shop, ROUNDS, None).await;
}

pub async fn on_postgres() {
    let shop = Shop::prepare("");
    if shop.postgres_url().is_none() {
        return println!("Skipped: COUNTERFOIL_TEST_POSTGRES is not set.");
    }
    report(&shop.started(), ROUNDS, None).await;
}

async fn entries(shop: &Shop) -> f64 {
    shop.get("/health").await["ledger_entries"].as_f64().unwrap()
}

async fn audit(shop: &Shop) {
    let entries = entries(shop).await;
    let floor_before = floor(8, 0);
    let (seconds, cpu, peak) = measure(shop, &["ledger", "verify"]);
    let ratio = cpu / entries / (floor_before.midpoint(floor(8, 0)) / 8.0);
    println!(
        "ledger verify, {entries} entries: {:.0}/s, {ratio:.2} × its verifications, {peak:.0} MB",
        entries / seconds
    );
    let (seconds, _, peak) = measure(shop, &["ledger", "verify", "--quick"]);
    println!("With --quick: {:.0}/s, {peak:.0} MB", entries / seconds);
}

pub async fn with_a_million_entries() {
    let mut full = Shop::prepare("").on_sqlite().started();
    let early = full.buy(Form::Ap2, json!({"/input/exercise": "A-01"})).await.unwrap();
    while entries(&full).await < 1e6 {
        buy(&full, CONNECTIONS, &mint(&full, A_ROUND).await).await;
    }
    let start = Instant::now();
    full.restart();
    println!("Started in {:.0} ms, after a kill", start.elapsed().as_secs_f64() * 1e3);

    let id = text(&early["correlation_id"]);
    let quote = text(&early["checkout"]["quote_id"]);
    let paths = format!(
        "/ledger?type=checkout.completed&after=500000 /ledger?reason=none&type=quote.created /ledger?correlation_id={id} \
         /ledger?quote_id={quote} /ledger?exercise=A-01 /ledger?from=2020-01-01T00:00:00Z&limit=1000 /ledger/proof/7 \
         /ledger/consistency?from=333333 /console /console?type=request.refused /console/exercises /console/transactions/{id}"
    );
    for path in paths.split(' ') {
        let mut timings = drive(&full, 1, 20, async |line, _| {
            line.expect(&wire::get(path), 200).await;
        })
        .await;
        println!("At most {:.1} ms: {path}", timings.percentile(100));
    }

    // Alternate the full and empty stores, so that changes in the machine's speed affect both equally.
    let mut rates = Vec::new();
    for _ in 0..ROUNDS {
        rates.push((round(&full).await[0], round(&Shop::prepare("").on_sqlite().started()).await[0]));
    }
    let share = median(rates.iter().map(|(full, empty)| 100.0 * full / empty).collect());
    println!("{share:.0}% of the rate when empty {rates:.0?}, {:.0} MB", peak_megabytes(&full.pid()));
    audit(&full).await;
}
