//! What both backends must do. `tests/run` runs the whole suite on each.

use crate::support::*;

#[tokio::test]
async fn the_ledger_takes_no_update_or_delete() {
    let shop = Shop::start("");
    shop.quote().await;
    for statement in ["UPDATE ledger SET type = 'x'", "DELETE FROM ledger"] {
        assert!(shop.sql(statement).unwrap_err().contains("append-only"));
    }
    let page = shop.get("/ledger?type=quote.created&from=2020-01-01T00:00:00Z&limit=1").await;
    assert_eq!(page["entries"][0]["seq"], 1);
}

#[test]
fn a_newer_schema_and_other_keys_are_refused() {
    let mut shop = Shop::start("");
    shop.kill();
    std::fs::remove_file(shop.path("data/keys/checkpoint.pem")).unwrap();
    shop.run(&["serve"]).expect(2, "checkpoint key that this database was started with");
    shop.sql(
        shop.postgres_url()
            .map_or("PRAGMA user_version = 999", |_| "INSERT INTO schema_version VALUES (999)"),
    )
    .unwrap();
    shop.run(&["serve"]).expect(2, "newer release");
}

#[tokio::test]
async fn a_purge_takes_what_has_expired_and_had_no_attempt() {
    let (mut shop, platform) = Shop::with_catalog("");
    let mut named = cart("tea", 1);
    named["buyer"] = json!({"last_name": "Xanthippe"});
    for card in [None, Some("sim_decline"), Some("card")] {
        let checkout = shop.open_checkout(&platform, &named).await;
        if let Some(card) = card {
            shop.complete(&platform, &checkout, &paying_with(card)).await;
        }
    }
    let unsold = shop.quote().await;
    let request = shop.draft().request(Form::Ap2, &shop.quote().await).unwrap();
    let sale = shop.call(&request).await.unwrap();
    for aged in [
        "quotes SET expires_at = 1",
        "sessions SET purge_at = 1 WHERE purge_at > 0",
        "replies SET purge_at = 1 WHERE purge_at > 0",
    ] {
        shop.sql(&format!("UPDATE {aged}")).unwrap();
    }
    let fresh = shop.quote().await;
    let entries = shop.entries("").await.len();
    shop.restart();
    eventually("the purge", async || shop.sql("SELECT quote_id FROM sessions").unwrap().len() == 2).await;

    let quotes = shop.sql("SELECT id FROM quotes").unwrap();
    let is_kept = |id: &Value| quotes.iter().any(|kept| kept == id);
    assert!(
        !is_kept(&unsold.claims["id"]) && is_kept(&fresh.claims["id"]) && is_kept(&request.input["quote_id"])
    );
    assert_eq!(shop.sql("SELECT id FROM replies").unwrap().len(), 4, "two creates and two completions");
    let named = "SELECT body FROM sessions WHERE body LIKE '%Xanthippe%' UNION ALL SELECT reply FROM replies WHERE reply LIKE '%Xanthippe%'";
    assert_eq!(shop.sql(named).unwrap().len(), 1, "only the order keeps its buyer");
    assert_eq!(shop.entries("").await.len(), entries);
    assert_eq!(shop.call(&request).await.unwrap_err()["error"]["original"], sale);
}

#[tokio::test]
async fn cold_attempts_are_packed_and_answer_as_before() {
    let (mut shop, platform) = Shop::with_catalog("");
    let checkout = shop.open_checkout(&platform, &cart("tea", 1)).await;
    let route = format!("POST /checkout-sessions/{}/complete", text(&checkout["id"]));
    let calls = ["sim_decline", "card"].map(|card| (platform.headers(), paying_with(card)));
    for (headers, completion) in &calls {
        shop.ucp(headers, &route, completion).await;
    }
    let request = shop.draft().request(Form::Ap2, &shop.quote().await).unwrap();
    let sale = shop.call(&request).await.unwrap();
    shop.sql("UPDATE attempts SET at = at - 6 * 60000").unwrap();
    shop.buy(Form::Ap2, json!({})).await.unwrap();
    let order = async |shop: &Shop| shop.ucp(&calls[1].0, &route, &calls[1].1).await.1["order"].clone();
    let before = order(&shop).await;

    shop.restart();
    eventually("packing", async || shop.packed("attempts").len() == 3).await;
    assert_eq!(shop.sql("SELECT attempt_id FROM attempt_terms").unwrap().len(), 1, "the new sale is left");
    assert_eq!(shop.call(&request).await.unwrap_err()["error"]["original"], sale);
    assert!(before.is_object() && order(&shop).await == before);
    assert_eq!(outcome(&shop.ucp(&calls[0].0, &route, &calls[0].1).await.1), "payment_failed");
    shop.run(&["dispute", "export", text(&sale["order_id"])]).expect(0, "receipt");
}
