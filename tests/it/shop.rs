//! What the UCP door promises about money, stock and privacy. `tests/interop/test_ucp.py` covers its wire format.

use futures_util::future::join_all;

use crate::support::*;

const TARIFF: &str = "
[[shipping]]\nid = 'post'\ntitle = 'Post'\nprice = '4.90'\ncountries = ['DE', 'US']
[[discounts]]\ncode = 'TEN'\npercent = 10
[[discounts]]\ncode = 'OLD'\namount = '1'\nlast_day = 2020-01-01
[[taxes]]\ncountry = 'DE'\npercent = 19
[[taxes]]\ncountry = 'US'\nregion = 'NY'\npercent = 8.875\non_shipping = false";

fn shipped_to(country: &str, region: Option<&str>, codes: &[&str]) -> Value {
    let address = json!({"street_address": "7 Private Lane", "address_locality": "A", "address_country": country, "address_region": region});
    let mut cart = cart("tea", 3);
    cart["fulfillment"] = json!({"methods": [{"destinations": [address]}]});
    cart["discounts"] = json!({"codes": codes});
    cart
}

fn route(method: &str, checkout: &Value, action: &str) -> String {
    format!("{method} /checkout-sessions/{}{action}", text(&checkout["id"]))
}

#[tokio::test]
async fn totals_are_exact() {
    let amounts = |checkout: Value| {
        list(&checkout["totals"]).iter().map(|total| total["amount"].clone()).collect::<Value>()
    };
    let (shop, platform) = Shop::with_catalog(TARIFF);
    let open = async |cart| shop.open_checkout(&platform, &cart).await;
    assert_eq!(amounts(open(shipped_to("de", None, &["ten"])).await), json!([2670, -267, 490, 550, 3443]));
    assert_eq!(amounts(open(shipped_to("US", Some("ny"), &[])).await), json!([2670, 490, 237, 3397]));
    assert_eq!(amounts(open(shipped_to("US", Some("OR"), &[])).await), json!([2670, 490, 3160]));
    assert_eq!(amounts(open(shipped_to("US", Some("New York"), &[])).await), json!([2670, 490, 237, 3397]));
    for (region, fault) in [(None, "missing"), (Some("NYC"), "invalid")] {
        assert_eq!(outcome(&open(shipped_to("US", region, &[])).await), fault);
    }
    assert_eq!(outcome(&open(shipped_to("DE", None, &["old"])).await), "discount_code_expired");
    let undeliverable = open(shipped_to("FR", None, &[])).await;
    assert_eq!(outcome(&undeliverable), "address_undeliverable");
    assert_eq!(
        outcome(&shop.complete(&platform, &undeliverable, &paying_with("card")).await),
        "checkout_incomplete"
    );

    let (shop, platform) = Shop::with_catalog(&format!("prices_include_tax = true\n{TARIFF}"));
    let checkout = shop.open_checkout(&platform, &shipped_to("DE", None, &[])).await;
    assert_eq!(checkout["totals"][2]["display_text"], "Total, including EUR 5.05 of tax");
    assert_eq!(amounts(checkout), json!([2670, 490, 3160]));
}

#[tokio::test]
async fn sixty_four_buyers_race_for_ten_units() {
    let (shop, platform) = Shop::with_catalog("");
    let declined = shop.open_checkout(&platform, &cart("mug", 10)).await;
    let one = cart("mug", 1);
    let card = paying_with("card");
    assert_eq!(
        outcome(&shop.complete(&platform, &declined, &paying_with("sim_decline")).await),
        "payment_failed"
    );

    let checkouts = join_all((0..64).map(|_| shop.open_checkout(&platform, &one))).await;
    let ends = join_all(checkouts.iter().map(|checkout| shop.complete(&platform, checkout, &card))).await;
    let count = |wanted| ends.iter().filter(|end| outcome(end) == wanted).count();
    assert_eq!([count("completed"), count("out_of_stock"), shop.sales().await], [10, 54, 10]);
}

#[tokio::test]
async fn a_racing_update_or_cancel_cannot_change_what_is_bought() {
    let (shop, platform) = Shop::with_catalog("");
    for round in 0..24 {
        let checkout = shop.open_checkout(&platform, &cart("tea", 1)).await;
        let change =
            if round % 2 == 0 { route("PUT", &checkout, "") } else { route("POST", &checkout, "/cancel") };
        let headers = platform.headers();
        let bigger = cart("tea", 2);
        let card = paying_with("card");
        let later = async {
            tokio::time::sleep(std::time::Duration::from_micros(250 * round)).await;
            shop.ucp(&headers, &change, &bigger).await
        };
        // A cancel that wins makes the completion a protocol error, so it is sent raw.
        let own_key = platform.headers();
        let complete = route("POST", &checkout, "/complete");
        let ((_, end), _) = tokio::join!(shop.ucp(&own_key, &complete, &card), later);
        let stored = shop.ucp(&headers, &route("GET", &checkout, ""), &json!({})).await.1;
        assert_eq!(stored["status"] == "completed", end["status"] == "completed");
        if stored["status"] == "completed" {
            assert_eq!(claims(&stored["order"]["receipt_jws"])["amount"], stored["totals"][1]["amount"]);
        }
    }
    let checkout = shop.open_checkout(&platform, &cart("tea", 1)).await;
    assert_eq!(
        shop.complete(&platform, &checkout, &paying_with("sim_timeout")).await["status"],
        "complete_in_progress"
    );
    let (_, frozen) = shop.ucp(&platform.headers(), &route("PUT", &checkout, ""), &cart("tea", 2)).await;
    assert_eq!((outcome(&frozen), &frozen["totals"]), ("checkout_in_progress", &checkout["totals"]));
    assert_eq!(outcome(&shop.complete(&platform, &checkout, &paying_with("card")).await), "completed");
}

#[tokio::test]
async fn a_platforms_sessions_orders_and_keys_are_its_own() {
    let (mut shop, platform) = Shop::with_catalog("");
    let hash = hex::encode(<sha2::Sha256 as sha2::Digest>::digest("rival"));
    shop.tables += &format!(
        "[[platforms]]\nprofile_url = 'https://rival.test/'\nprofile_file = 'sandbox/platform.json'\napi_key_sha256 = '{hash}'\nmax_amount_without_ap2 = 90.00"
    );
    shop.restart();
    let ours = platform.headers();
    let tea = cart("tea", 1);
    let more = cart("tea", 2);
    let rival = [
        ("ucp-agent", "profile=\"https://rival.test/\"".into()),
        ("x-api-key", "rival".into()),
        ours[2].clone(),
    ];
    let create = async |headers: &[_], cart| shop.ucp(headers, "POST /checkout-sessions", cart).await;

    let (status, checkout) = create(&ours, &tea).await;
    assert_eq!((status, create(&ours, &tea).await.1), (201, checkout.clone()));
    assert_eq!(create(&ours, &more).await.1["code"], "idempotency_conflict");
    assert_ne!(create(&rival, &tea).await.1["id"], checkout["id"]);
    assert_eq!(create(&[ours[0].clone(), ours[2].clone()], &tea).await.1["code"], "signature_missing");
    assert_eq!(create(&[ours[0].clone(), rival[1].clone()], &tea).await.1["code"], "api_key_invalid");
    for (method, action, body) in [
        ("GET", "", &tea),
        ("PUT", "", &tea),
        ("POST", "/cancel", &tea),
        ("POST", "/complete", &paying_with("card")),
    ] {
        assert_eq!(outcome(&shop.ucp(&rival, &route(method, &checkout, action), body).await.1), "not_found");
    }
    let order = shop.complete(&platform, &checkout, &paying_with("card")).await["order"].clone();
    let read = format!("GET /orders/{}", text(&order["id"]));
    assert_eq!(outcome(&shop.ucp(&rival, &read, &tea).await.1), "not_found");
    assert_eq!(shop.ucp(&ours, &read, &tea).await.1["id"], order["id"]);

    let (status, closed) = shop.ucp(&platform.headers(), &route("PUT", &checkout, ""), &tea).await;
    assert_eq!((status, &closed["code"]), (409, &json!("checkout_closed")));

    let dear = shop.open_checkout(&platform, &cart("tea", 23)).await;
    assert_eq!(outcome(&shop.complete(&platform, &dear, &paying_with("card")).await), "mandate_required");
}

#[tokio::test]
async fn a_session_expires_and_is_no_flight_quote() {
    let (shop, platform) = Shop::with_catalog("session_seconds = 2");
    let checkout = shop.open_checkout(&platform, &cart("tea", 1)).await;
    let quote_id = &shop.entries("type=session.created").await[0]["facts"]["quote_id"];
    assert_eq!(code(&shop.buy(Form::Token, json!({"/input/quote_id": quote_id})).await), "quote_unavailable");
    let read = async || shop.ucp(&platform.headers(), &route("GET", &checkout, ""), &json!({})).await.1;
    eventually("it expires", async || read().await["status"] == "canceled").await;
    let (_, late) =
        shop.ucp(&platform.headers(), &route("POST", &checkout, "/complete"), &paying_with("card")).await;
    assert_eq!(late["code"], "checkout_closed");
    assert_eq!(shop.sales().await, 0);
}

#[tokio::test]
async fn a_mandate_spent_at_one_door_is_spent_at_all() {
    let (mut shop, platform) = Shop::with_catalog("");
    shop.offer_ap2();
    let either = json!({
        "/checkout_root/content/constraints/0/items/0/acceptable_items/-": {"id": "tea", "title": "Tea"},
        "/values/cap": 900_000,
    });
    let draft = changed(&shop.draft(), either);
    let quote = shop.quote().await;
    let held = draft.authorize(Form::Ap2, &quote).unwrap();
    shop.call(&draft.present(&held, &quote).unwrap()).await.unwrap();

    let checkout = shop.open_checkout(&platform, &cart("tea", 1)).await;
    let signed = Platform::verified(&shop.client, &checkout).await.unwrap();
    let completion = Platform::completion(&draft, &held, &signed).unwrap();
    assert_eq!(outcome(&shop.complete(&platform, &checkout, &completion).await), "mandate_consumed");
}

#[tokio::test]
async fn a_webhook_outlives_a_restart_and_a_receiver_that_is_down() {
    let receiver = Stub::start(|_| (503, String::new()));
    let (mut shop, platform) =
        Shop::with_catalog(&format!("[merchant]\norder_webhook = '{}/sales'", receiver.url));
    let checkout = shop.open_checkout(&platform, &cart("tea", 1)).await;
    let order = shop.complete(&platform, &checkout, &paying_with("card")).await["order"]["id"].clone();
    shop.run(&["orders", "ship", text(&order)]).expect(0, "is shipped");
    let flight = shop.buy(Form::Ap2, json!({})).await.unwrap();
    eventually("both sales are tried", async || shop.log().matches("not delivered").count() >= 2).await;
    shop.kill();

    let refused = receiver.seen();
    receiver.answer(|_| (204, String::new()));
    shop.restart();
    eventually("the outbox empties", async || shop.get("/health").await["undelivered_webhooks"] == 0).await;
    let delivered = receiver.seen().split_off(refused.len());
    let events = |order: &Value| {
        let bodies = delivered.iter().map(|seen| seen.body.parse::<Value>().unwrap());
        bodies.filter(|body| body["order_id"] == *order).map(|body| body["event"].clone()).collect::<Value>()
    };
    assert_eq!(events(&order), json!(["order.created", "order.updated"]));
    assert_eq!(events(&flight["order_id"]), json!(["order.created"]));
    assert!(delivered.iter().any(|seen| seen.headers["webhook-id"] == refused[0].headers["webhook-id"]));
}

#[tokio::test]
async fn the_pages_show_nothing_personal_and_erasing_forgets_the_buyer() {
    let (shop, platform) = Shop::with_catalog(TARIFF);
    let checkout = shop.open_checkout(&platform, &shipped_to("DE", None, &[])).await;
    let page = async |url: &str| shop.client.get_text(url.trim_start_matches(&shop.client.url)).await;
    let before = page(text(&checkout["continue_url"])).await.unwrap();
    let order = shop.complete(&platform, &checkout, &paying_with("card")).await["order"].clone();
    let after = page(text(&order["permalink_url"])).await.unwrap();
    for (html, status) in [(before, "Not bought yet"), (after, "Paid")] {
        assert!(html.contains(status) && html.contains("3 × Green tea") && html.contains("€37.60"));
        assert!(
            !html.contains("Private Lane")
                && !html.contains(text(&checkout["id"]))
                && !html.contains("<form")
        );
    }
    assert!(page(&format!("/shop/order/{}", text(&checkout["id"]))).await.is_err());

    shop.run(&["orders", "list"]).expect(0, "EUR 37.60  to_ship");
    shop.run(&["orders", "show", text(&order["id"])]).expect(0, "7 Private Lane");
    shop.run(&["erase", text(&order["id"])]).expect(1, "still to be shipped");
    shop.run(&["erase", text(&order["id"]), "--force"]).expect(0, "is erased");
    assert!(!shop.store_has("Private Lane"));
}

#[tokio::test]
async fn init_writes_a_shop_that_sells() {
    let folder = tempfile::tempdir().unwrap();
    run_in(folder.path(), &[], &["init", "--shop"]).expect(0, "the sample shop");
    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    // The harness would otherwise ask for none.
    let all = "require = ['email', 'recipient', 'address']";
    let shop = Shop::prepare(
        &read("counterfoil.toml")
            .replace("listen = ", "# ")
            .replace("[checkout]", &format!("[checkout]\n{all}")),
    );
    for name in ["products.csv", "sandbox/platform.json"] {
        std::fs::write(shop.path(name), read(name)).unwrap();
    }
    let shop = shop.started();
    let platform = Platform { api_key: read("sandbox/platform.key") };
    let mut cart = shipped_to("ES", None, &[]);
    cart["line_items"][0]["item"]["id"] = json!("teapot");
    assert_eq!(shop.open_checkout(&platform, &cart).await["status"], "incomplete");
    cart["buyer"] = json!({"email": "buyer@example.com", "last_name": "Buyer"});
    cart["fulfillment"]["methods"][0]["destinations"][0]["postal_code"] = json!("28013");
    let checkout = shop.open_checkout(&platform, &cart).await;
    assert_eq!(outcome(&shop.complete(&platform, &checkout, &paying_with("card")).await), "completed");
}

#[tokio::test]
async fn a_read_shows_todays_terms_and_a_later_limit_counts_earlier_sales() {
    let (mut shop, platform) = Shop::with_catalog("");
    let sold = shop.open_checkout(&platform, &cart("tea", 5)).await;
    let open = shop.open_checkout(&platform, &cart("tea", 2)).await;
    let mut wallet = paying_with("card");
    wallet["payment"]["instruments"][0]["selected"] = json!(true);
    wallet["payment"]["instruments"]
        .as_array_mut()
        .unwrap()
        .insert(0, paying_with("sim_decline")["payment"]["instruments"][0].clone());
    assert_eq!(outcome(&shop.complete(&platform, &sold, &wallet).await), "completed");

    std::fs::write(shop.path("products.csv"), "id,title,price,quantity\ntea,Tea,10,6\n").unwrap();
    shop.restart();
    let (_, read) = shop.ucp(&platform.headers(), &route("GET", &open, ""), &json!({})).await;
    assert_eq!((outcome(&read), &read["totals"][0]["amount"]), ("out_of_stock", &json!(2000)));
}
