//! Stock on hand, limited codes, and catalogs that change under a running shop.

use std::sync::{Arc, Mutex};

use futures_util::future::join_all;

use crate::support::*;

fn mugs(units: u32, price: &str) -> String {
    format!("id,title,price,quantity\nmug,Mug,{price},{units}\n")
}

fn selling(tables: &str, products: &str) -> (Shop, Platform) {
    let (shop, platform) = Shop::prepare_with_catalog(tables);
    std::fs::write(shop.path("products.csv"), products).unwrap();
    (shop.started(), platform)
}

async fn buy(shop: &Shop, platform: &Platform, cart: &Value) -> String {
    outcome(&shop.complete(platform, &shop.open_checkout(platform, cart).await, &paying_with("card")).await)
        .into()
}

async fn feed(shop: &Shop) -> String {
    shop.http("GET", "/feed.tsv").send().await.unwrap().text().await.unwrap()
}

fn left(shop: &Shop) -> Value {
    shop.run(&["stock", "list", "--json"])
        .expect(0, "")
        .out
        .lines()
        .map(|line| line.parse::<Value>().unwrap()["left"].clone())
        .collect()
}

/// Each version has a price of its own, by which it is known to be serving.
async fn export(shop: &Shop, units: u32, price: &str) {
    // A file's time is coarser than the seller's clock.
    tokio::time::sleep(std::time::Duration::from_millis(30)).await;
    std::fs::write(shop.path("products.csv"), mugs(units, price)).unwrap();
    eventually("the reload", async || feed(shop).await.contains(price)).await;
}

#[tokio::test]
async fn a_figure_is_believed_when_it_changes_and_only_then() {
    let (mut shop, platform) = selling("", &mugs(5, "1.00"));
    assert_eq!(buy(&shop, &platform, &cart("mug", 2)).await, "completed");
    export(&shop, 5, "2.00").await;
    shop.restart();
    assert_eq!(
        (left(&shop), buy(&shop, &platform, &cart("mug", 4)).await),
        (json!([3]), "out_of_stock".into())
    );

    std::fs::write(
        shop.path("products.csv"),
        "id,title,price,quantity,availability\nmug,Mug,2.50,5,backorder\n",
    )
    .unwrap();
    eventually("the reload", async || feed(&shop).await.contains("backorder")).await;
    export(&shop, 5, "2.75").await;
    assert_eq!(left(&shop), json!([3]));

    export(&shop, 4, "2.90").await;
    assert_eq!(left(&shop), json!([2]));
    shop.run(&["stock", "entered"]).expect(0, "2 unit(s)");
    export(&shop, 3, "3.00").await;
    assert_eq!(left(&shop), json!([3]));
    export(&shop, 5, "4.00").await;
    assert_eq!(left(&shop), json!([5]));

    shop.run(&["stock", "set", "mug", "1"]).expect(0, "1 left");
    export(&shop, 5, "5.00").await;
    assert_eq!(buy(&shop, &platform, &cart("mug", 1)).await, "completed");
    eventually("the feed", async || feed(&shop).await.contains("\tout_of_stock\t")).await;
    shop.run(&["stock", "entered"]).expect(0, "1 unit(s)");
    export(&shop, 9, "6.00").await;
    assert_eq!(left(&shop), json!([9]));
    shop.run(&["stock", "set", "jug", "1"]).expect(2, "no variant");
    assert_eq!(shop.entries("type=stock.set").await[0]["facts"]["on_hand"], 1);
}

#[tokio::test]
async fn a_sale_that_the_merchant_has_not_heard_of_still_counts() {
    let receiver = Stub::start(|_| (503, String::new()));
    let tables = format!("[merchant]\norder_webhook = '{}'", receiver.url);
    let (shop, platform) = selling(&tables, &mugs(5, "1.00"));
    assert_eq!(buy(&shop, &platform, &cart("mug", 2)).await, "completed");
    export(&shop, 10, "2.00").await;
    assert_eq!(left(&shop), json!([8]));

    receiver.answer(|_| (200, String::new()));
    eventually("the webhook", async || shop.get("/health").await["undelivered_webhooks"] == 0).await;
    export(&shop, 8, "3.00").await;
    assert_eq!(left(&shop), json!([8]));

    // Made before the next sale, and put in place after it.
    std::fs::write(shop.path("late.csv"), mugs(7, "4.00")).unwrap();
    assert_eq!(buy(&shop, &platform, &cart("mug", 3)).await, "completed");
    eventually("the webhook", async || shop.get("/health").await["undelivered_webhooks"] == 0).await;
    std::fs::rename(shop.path("late.csv"), shop.path("products.csv")).unwrap();
    eventually("the reload", async || feed(&shop).await.contains("4.00")).await;
    assert_eq!(left(&shop), json!([4]));
}

#[tokio::test]
async fn variations_share_their_parents_stock_and_a_download_needs_no_address() {
    let export = std::fs::read_to_string(repository("fixtures/catalogs/woo-shared-stock.csv")).unwrap();
    let (shop, platform) = selling("", &export);
    assert_eq!(buy(&shop, &platform, &cart("11", 2)).await, "completed");
    assert_eq!(buy(&shop, &platform, &cart("12", 2)).await, "out_of_stock");
    assert_eq!(buy(&shop, &platform, &cart("late", 9)).await, "completed");
    assert_eq!(left(&shop), json!([1, 1, null, null]));

    let (shop, platform) = selling("[[shipping]]\nid = 'post'\ntitle = 'Post'\nprice = 5", &export);
    assert_eq!(buy(&shop, &platform, &cart("pdf", 1)).await, "completed");
    assert_eq!(buy(&shop, &platform, &cart("11", 1)).await, "checkout_incomplete");
}

#[tokio::test]
async fn buyers_race_for_a_limited_code() {
    let (shop, platform) = Shop::with_catalog("[[discounts]]\ncode = 'FEW'\npercent = 50\nmax_uses = 3");
    let mut halved = cart("tea", 1);
    let card = paying_with("card");
    halved["discounts"] = json!({"codes": ["few"]});
    let declined = shop
        .complete(&platform, &shop.open_checkout(&platform, &halved).await, &paying_with("sim_decline"))
        .await;
    assert_eq!(outcome(&declined), "payment_failed");

    let checkouts = join_all((0..24).map(|_| shop.open_checkout(&platform, &halved))).await;
    let ends = join_all(checkouts.iter().map(|checkout| shop.complete(&platform, checkout, &card))).await;
    let count = |wanted, total| {
        ends.iter()
            .filter(|end| outcome(end) == wanted && list(&end["totals"]).last().unwrap()["amount"] == total)
            .count()
    };
    assert_eq!([count("completed", 445), count("price_changed", 890), shop.sales().await], [3, 21, 3]);
}

#[tokio::test]
async fn a_bad_row_costs_only_itself() {
    let (shop, platform) = selling("", "id,title,price,availability\na,A,10.00,\nb,B,2.00,\n");
    std::fs::copy(repository("fixtures/catalogs/one-bad-row.csv"), shop.path("products.csv")).unwrap();
    eventually("the reload", async || shop.get("/health").await["catalog"]["bad_rows"] == 1).await;
    let health = shop.get("/health").await;
    assert!(text(&health["catalog"]["faults"][0]).starts_with("row 3") && health["status"] == "degraded");
    assert!(shop.log().contains("row 3, column price"));
    for (item, refusal) in [("a", "out_of_stock"), ("b", "item_unavailable")] {
        assert_eq!(outcome(&shop.open_checkout(&platform, &cart(item, 1)).await), refusal);
    }
}

#[tokio::test]
async fn a_feed_is_fetched_on_condition_and_outlives_its_server() {
    // The feed, and how often it was sent whole and not at all.
    let state = Arc::new(Mutex::new((Some(mugs(5, "1.00")), 0, 0)));
    let served = state.clone();
    let url = Stub::serve(axum::Router::new().fallback(async move |headers: axum::http::HeaderMap| {
        let (feed, whole, unchanged) = &mut *served.lock().unwrap();
        let tag = format!("\"{}\"", encode(feed.as_deref().unwrap_or_default()));
        let status = match feed {
            None => 500,
            Some(_) if headers.get("if-none-match").is_some_and(|known| *known == tag) => 304,
            Some(_) => 200,
        };
        *whole += u32::from(status == 200);
        *unchanged += u32::from(status == 304);
        (axum::http::StatusCode::from_u16(status).unwrap(), [("etag", tag)], feed.clone().unwrap_or_default())
    }));
    let (mut shop, _) = Shop::prepare_with_catalog("refresh_seconds = 1");
    shop.tables = shop.tables.replace("products.csv", &format!("{url}/feed?key=hush"));
    let mut shop = shop.started();
    eventually("a 304", async || state.lock().unwrap().2 > 0).await;
    assert_eq!(state.lock().unwrap().1, 1);
    state.lock().unwrap().0 = Some(mugs(5, "2.00"));
    eventually("the new price", async || feed(&shop).await.contains("2.00")).await;

    state.lock().unwrap().0 = None;
    shop.restart();
    assert!(feed(&shop).await.contains("2.00") && shop.get("/health").await["catalog"]["stale"] == true);
    assert!(shop.log().contains("answered 500") && !shop.log().contains("hush"));
    shop.run(&["catalog", "check", "http://shop.example/feed"]).expect(2, "https://");
}

#[tokio::test]
async fn the_published_feed_reads_back_as_the_catalog() {
    let export = std::fs::read_to_string(repository("fixtures/catalogs/shopify-export.csv")).unwrap();
    let (shop, _) = selling("", &export.replace("cap,Cap,", "cap,=Cap,"));
    let published = feed(&shop).await;
    assert!(published.lines().next().unwrap().ends_with("\tnative_commerce") && !published.contains("\t="));
    std::fs::write(shop.path("feed.tsv"), published).unwrap();
    let terms = |file| {
        let lines = shop.run(&["catalog", "check", file, "--json"]).expect(0, "").out;
        let variants = lines.lines().map(|line| line.parse::<Value>().unwrap());
        variants
            .map(|each| {
                ["id", "product_id", "title", "options", "price", "list_price", "availability"]
                    .map(|name| each[name].clone())
            })
            .collect::<Vec<_>>()
    };
    assert_eq!(terms("feed.tsv"), terms("products.csv"));
}
