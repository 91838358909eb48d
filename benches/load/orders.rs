//! Compares the time to list and search 1,000,000 orders with the time for 1,000.

use crate::support::*;
use crate::wire::drive;

/// An SQL expression for a UUID whose last group is the row number `n`.
const UUID: &str = "printf('01900000-0000-7000-8000-%012x', n)";

/// Starts a shop with this many copies of one real order, under different ids and a second apart. One in ten is waiting
/// to be shipped, and each email address and last name has five orders.
async fn shop_with(orders: usize) -> Shop {
    let (shop, platform) = Shop::prepare_with_catalog("");
    let mut shop = shop.on_sqlite().started();
    let cart = cart("tea", 1).to_string();
    let card = paying_with("card").to_string();
    drive(&shop, 1, 1, async |line, _| {
        let create = crate::wire::post("/ucp/checkout-sessions", &platform.headers(), &cart);
        let created: Value = line.expect(&create, 201).await.parse().unwrap();
        let path = format!("/ucp/checkout-sessions/{}/complete", text(&created["id"]));
        line.expect(&crate::wire::post(&path, &platform.headers(), &card), 200).await;
    })
    .await;
    assert!(shop.terminate().await);
    let copies = format!(
        "PRAGMA journal_mode = OFF;
         CREATE TEMP TABLE numbers AS WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < {orders}) SELECT n FROM up;
         CREATE TEMP TABLE sale AS SELECT * FROM attempts;
         CREATE TEMP TABLE session AS SELECT * FROM sessions;
         INSERT INTO attempts (id, quote_id, state, at, lease_holder, lease_until, resumes, payment_id, outcome)
           SELECT 'att_' || {UUID}, 'q_' || {UUID}, state, 1700000000000 + n * 1000, '', 0, 0, 'pi_' || n, outcome FROM numbers, sale;
         CREATE TEMP TABLE terms AS SELECT * FROM attempt_terms;
         INSERT INTO attempt_terms SELECT 'att_' || {UUID}, body FROM numbers, terms;
         INSERT INTO sessions (quote_id, purge_at, body) SELECT 'q_' || {UUID}, NULL, body FROM numbers, session;
         CREATE TEMP TABLE people AS SELECT n, char(97 + n % 19) || 'aria' AS first, printf('x%dhauser', n % ({orders} / 5)) AS last FROM numbers;
         INSERT INTO orders SELECT 1700000000000 + n * 1000, 'q_' || {UUID}, iif(n % 10, 'shipped', 'to_ship'), (n % ({orders} / 5)) || '@example.com',
           0, 2000 + n, iif(n % 10, NULL, 1700000000000 + n * 1000), printf('%s %s|%012x example com dhl%dx', first, last, n, n), 1 FROM people;
         INSERT OR IGNORE INTO order_words SELECT * FROM (
           SELECT substr(name, start), 2000 + people.n FROM (SELECT n, first AS name FROM people UNION ALL SELECT n, last FROM people) AS people,
             (SELECT n AS start FROM numbers WHERE n <= 12) WHERE length(name) - start >= 3
           UNION ALL SELECT printf(form, n), 2000 + n FROM numbers,
             (SELECT column1 AS form FROM (VALUES ('%012x'), ('dhl%dx'), ('example'), ('com')))) ORDER BY 1, 2 DESC;"
    );
    rusqlite::Connection::open(shop.path("data/counterfoil.db")).unwrap().execute_batch(&copies).unwrap();
    shop.started()
}

pub async fn run() {
    let shops = [shop_with(1000).await, shop_with(1_000_000).await];
    let tokens = shops.each_ref().map(|shop| shop.run(&["token", "--subject", "b", "--scope", "desk"]).out);
    for (path, rows) in [
        ("/admin/orders", 50),
        ("/admin/orders?state=to_ship", 50),
        ("/admin/orders?state=disputed", 0),
        ("/admin/orders?to=2023-11-14T22:20:00Z", 50),
        ("/admin/orders?after=ord_01900000-0000-7000-8000-0000000001f4", 50),
        ("/admin/orders?email=77@example.com&state=shipped", 5),
        ("/admin/orders?id=pi_777", 1),
        ("/admin/orders?state=to_ship&sort=urgency", 50),
        ("/admin/orders?q=order+2777", 1),
        ("/admin/orders?q=x77hauser", 5),
        ("/admin/orders?q=aria+x77hauser", 5),
        ("/admin/orders?q=hauser", 50),
        ("/admin/orders?q=@example.com", 50),
        ("/admin/orders?q=dhl777x", 1),
        ("/admin/orders?q=nobody", 0),
    ] {
        compare(&shops, &tokens, path, |reply| {
            assert_eq!(reply.matches("\"livemode\"").count(), rows, "{path}")
        })
        .await;
    }
}

/// Prints how many times as long `path` takes at the second shop as at the first. `check` gets each reply.
pub async fn compare(shops: &[Shop; 2], tokens: &[String; 2], path: &str, check: impl Fn(&str)) {
    let mut ratios = Vec::new();
    for _ in 0..5 {
        let mut medians = Vec::new();
        for (shop, token) in shops.iter().zip(tokens) {
            let request = format!(
                "GET {path} HTTP/1.1\r\nhost: shop\r\nauthorization: Bearer {}\r\n\r\n",
                token.trim()
            );
            let list = drive(shop, 1, 40, async |line, _| check(&line.expect(request.as_bytes(), 200).await));
            medians.push(list.await.percentile(50));
        }
        ratios.push((medians[1] / medians[0], medians[1]));
    }
    ratios.sort_by(|a, b| a.0.total_cmp(&b.0));
    println!("{:.2} × as long, at {:.1} ms: {path}", ratios[2].0, ratios[2].1);
}
