use crate::support::*;

async fn pay(shop: &Shop, id: &str) -> Answer {
    shop.buy(Form::Ap2, json!({"/values/instrument": id})).await
}

#[tokio::test]
async fn each_decline_has_its_code_and_a_mistyped_trigger_buys_nothing() {
    let shop = Shop::start("");
    for name in [
        "insufficient_funds",
        "expired_card",
        "incorrect_cvc",
        "do_not_honor",
        "card_velocity_exceeded",
        "processing_error",
    ] {
        assert_eq!(pay(&shop, &format!("sim_{name}")).await.unwrap_err()["error"]["decline_code"], name);
    }
    for id in ["sim_declined", "SIM_DECLINE", "sim-decline"] {
        assert!(text(&pay(&shop, id).await.unwrap_err()["error"]["message"]).contains("sim_decline, "));
    }
    assert_eq!(shop.sales().await, 0);
    pay(&shop, "simple-card").await.unwrap();
}

#[tokio::test]
async fn chargebacks_open_and_end_and_a_refund_can_fail() {
    let shop = Shop::start("");
    let mut orders = Vec::new();
    for id in ["sim_chargeback", "sim_chargeback_lost", "sim_refund_fails"] {
        orders.push(text(&pay(&shop, id).await.unwrap()["order_id"]).to_owned());
    }
    let state = |order: &str| shop.run(&["orders", "show", order]).out;
    eventually("the chargeback is lost", async || state(&orders[1]).contains("charged_back")).await;
    assert!(
        state(&orders[0]).contains("dp_sim_") && !state(&orders[0]).contains("charged_back"),
        "{}",
        state(&orders[0])
    );
    assert!(!state(&orders[2]).contains("dp_sim_"));
    shop.run(&["refund", &orders[2]]).expect(1, "failed");
}

#[tokio::test]
async fn one_call_pays_or_declines_as_the_person() {
    let (shop, platform) = Shop::with_catalog("[checkout]\npay_page = true\n");
    let mut wanted = cart("mug", 1);
    wanted["buyer"] = json!({"email": "buyer@example.com"});
    let checkout = shop.open_checkout(&platform, &wanted).await;
    let answer = async |outcome: &str| {
        let request = reqwest::Client::new().post(format!("{}/test", text(&checkout["continue_url"])));
        request.form(&[("outcome", outcome)]).send().await.unwrap().json::<Value>().await.unwrap()
    };
    assert_eq!(answer("maybe").await["error"]["code"], "request_invalid");
    assert_eq!((answer("decline").await, shop.sales().await), (json!({"paid": false}), 0));
    assert_eq!((answer("pay").await, shop.sales().await), (json!({"paid": true}), 1));
    assert_eq!((&answer("pay").await["error"]["code"], shop.sales().await), (&json!("checkout_closed"), 1));
}
