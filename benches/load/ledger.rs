//! Compares the time to filter and sum 1,000,000 ledger entries with the time for 1,000.

use std::time::{Duration, Instant};

use crate::orders::compare;
use crate::support::*;

/// Starts a seller whose ledger has this many copies of the entries of one real purchase and one refusal. They are
/// spread over January 2040 and over 20 buyers. Their hashes are wrong, which no query notices.
async fn seller_with(entries: usize) -> Shop {
    let mut shop = Shop::prepare("[merchant]\ntimezone = \"Europe/Berlin\"\n").on_sqlite().started();
    shop.buy(Form::Ap2, json!({})).await.unwrap();
    shop.buy(Form::Ap2, json!({"/input/currency": "USD"})).await.unwrap_err();
    assert!(shop.terminate().await);
    let copies = format!(
        "PRAGMA journal_mode = OFF;
         CREATE TEMP TABLE real AS SELECT row_number() OVER (ORDER BY seq) - 1 AS place, * FROM ledger WHERE issuer IS NOT NULL;
         CREATE TEMP TABLE copies AS WITH RECURSIVE up (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM up WHERE n + 1 < {entries})
           SELECT n, n + 1 + (SELECT max(seq) FROM ledger) AS at_seq, printf('b%d.example', n / 4 % 20) AS who,
             printf('q_01900000-0000-7000-8000-%012x', n / 4) AS quote, printf('r%d', n / 4 * 2 + (n % 4 = 3)) AS request FROM up;
         INSERT INTO ledger (seq, type, correlation_id, request_id, quote_id, reason, merkle_nodes, buyer, agent_key, issuer, entry)
           SELECT at_seq, type, quote, request, quote, reason,
             CAST(substr(merkle_nodes, 1, 32) || zeroblob(iif(at_seq % 8, 64, 640)) AS BLOB), who, 'key' || (n / 4 % 20), issuer,
             json_set(entry, '$.seq', at_seq, '$.facts.buyer', who, '$.facts.quote_id', quote, '$.facts.request_id', request,
               '$.at', strftime('%Y-%m-%dT%H:%M:%fZ', 2208988800 + n * 2600000 / {entries}, 'unixepoch'))
           FROM copies CROSS JOIN real WHERE place = n % 4;"
    );
    let database = rusqlite::Connection::open(shop.path("data/counterfoil.db")).unwrap();
    database.execute_batch(&copies).unwrap();
    let (shop, start) = (shop.started(), Instant::now());
    let is_counted = "SELECT count(*) FROM settings WHERE name = 'tallied' AND value ->> 'seq' = (SELECT max(seq) FROM ledger)";
    while database.query_row(is_counted, [], |row| row.get::<_, i64>(0)).unwrap() == 0 {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    println!("Counted {entries} entries in {:.1} s", start.elapsed().as_secs_f64());
    shop
}

pub async fn run() {
    let shops = [seller_with(1000).await, seller_with(1_000_000).await];
    let tokens =
        shops.each_ref().map(|shop| shop.run(&["token", "--subject", "b", "--scope", "ledger:read"]).out);
    for path in [
        "/ledger?buyer=b7.example&limit=25",
        "/ledger?agent_key=key7&limit=25&from=2040-01-10",
        "/ledger?buyer=b7.example&reason=currency_mismatch&limit=10",
        "/ledger?buyer=b7.example&limit=25&from=2040-01-10&to=2040-01-30",
        "/ledger/summary?by=buyer&from=2040-01&to=2040-01",
        "/ledger/summary?by=issuer&from=2040-01&to=2040-01",
        "/ledger/summary?by=reason&from=2040-01&to=2040-01",
        "/ledger/summary?by=day&from=2040-01&to=2040-01",
        "/ledger/summary?by=buyer&from=2040-01-01T13:00:00Z&to=2040-01-31",
        "/console?buyer=b7.example&range=2040-01",
    ] {
        compare(&shops, &tokens, path, |reply| assert!(reply.contains("EUR"), "{path}: {reply}")).await;
    }
}
