use crate::support::*;

#[tokio::test]
async fn a_purchase_is_receipted_and_recorded() {
    let shop = Shop::start("");
    let quote = shop.quote().await;
    let request = shop.draft().request(Form::Ap2, &quote).unwrap();
    let reply = shop.call(&request).await.unwrap();
    shop.client.verify_receipts(&reply, &request, &quote).await.unwrap();
    assert_valid(&shop.get("/schemas/checkout-result.schema.json").await, &reply);
    assert_eq!(
        reply["settlement"],
        json!({"rail": "simulation", "outcome": "simulated", "payment_status": "requires_payment_method", "charged": false})
    );

    let entries = shop.entries(&format!("request_id={}", text(&reply["request_id"]))).await;
    let types: Vec<_> = entries.iter().map(|entry| &entry["type"]).collect();
    assert_eq!(types, ["checkout.authorized", "payment_intent.created", "checkout.completed"]);
    assert_eq!(claims(&reply["receipt_jws"])["audit_hash"], entries[1]["hash"]);
    assert_eq!(reply["evidence"]["completion_hash"], entries[2]["hash"]);
    assert_eq!(
        entries[0]["facts"]["actor"],
        json!({"domain": "buyer.sandbox.test", "kid": shop.wallet.buyer.kid()})
    );
    assert_eq!(entries[0]["correlation_id"], quote.claims["correlation_id"]);
}

#[tokio::test]
#[ignore = "needs the reference data"]
async fn quotes_and_replies_fit_the_published_profile() {
    let shop = Shop::start("[merchant]\nid = 'other-seller'\ncurrency = 'JPY'");
    let ours = |file| {
        let text = std::fs::read_to_string(reference_path(file))
            .unwrap()
            .replace("demo-travel-seller", "other-seller");
        serde_json::from_str::<Value>(
            &text.replace("\"EUR\"", "\"JPY\"").replace("\"travel.agenthaven.dev\"", "\"127.0.0.1\""),
        )
        .unwrap()
    };
    let tools = ours("profile/mcp-tools-list.json")["result"]["tools"].clone();
    let quote = shop.quote().await;
    let request = shop.draft().request(Form::Ap2, &quote).unwrap();
    assert_valid(&tools[0]["outputSchema"], &shop.search(json!({"airlines": ["IB", "U2"]})).await.unwrap());
    assert_valid(&ours("profile/quote.schema.json"), &quote.claims);
    assert_valid(&ours("profile/checkout.schema.json"), &request.input);
    assert_valid(&tools[1]["outputSchema"], &shop.call(&request).await.unwrap());

    fn constraints(schema: &Value, root: &Value) -> Value {
        let prose = |name: &str, value: &Value| {
            name == "$defs" || (value.is_string() && ["description", "title", "$id"].contains(&name))
        };
        match (schema["$ref"].as_str(), schema.as_object()) {
            (Some(reference), _) => constraints(root.pointer(&reference[1..]).unwrap(), root),
            (_, Some(all)) => all
                .iter()
                .filter(|(name, value)| !prose(name, value))
                .map(|(name, value)| (name.clone(), constraints(value, root)))
                .collect(),
            _ => schema.clone(),
        }
    }
    for (name, file) in [("quote", "profile/quote.schema.json"), ("checkout", "profile/checkout.schema.json")]
    {
        let served = shop.get(&format!("/schemas/{name}.schema.json")).await;
        let original = ours(file);
        assert_eq!(constraints(&served, &served), constraints(&original, &original), "{name}");
    }
}

#[tokio::test]
async fn a_refusal_spends_nothing_and_has_an_error_receipt() {
    let shop = Shop::start("");
    let draft = shop.draft();
    let quote = shop.quote().await;
    let held = draft.authorize(Form::Ap2, &quote).unwrap();
    let wrong = changed(&draft, json!({"/payment_hop/content/payment_amount/amount": 1}))
        .present(&held, &quote)
        .unwrap();
    let refusal = shop.call(&wrong).await.unwrap_err();
    assert_valid(&shop.get("/schemas/refusal.schema.json").await, &refusal);
    assert!(text(&refusal["error"]["message"]).contains(&format!("expected {}", quote.total())));
    let receipt = claims(&refusal["error"]["checkout_receipt"]);
    let last_segment = text(&wrong.input["mandate_ap2"]["checkout"]).split_once("~~").unwrap().1;
    assert_eq!([&receipt["status"], &receipt["error"]], ["Error", "invalid_mandate"]);
    assert_eq!(receipt["reference"], json!(counterfoil_verify::jose::Digest::of(last_segment)));

    let right = draft.present(&held, &quote).unwrap();
    shop.call(&right).await.unwrap();
    // The pair has paid, so no later refusal of it may say in signed words that it failed.
    let mut misdirected = right.clone();
    misdirected.input["quote_id"] = json!("q_somewhere-else");
    misdirected.bearer = Some(draft.envelope(&quote.seller, "create_checkout", &misdirected.input).unwrap());
    let mut regrafted = right.clone();
    let Held::Roots([other_root, _]) = draft.authorize(Form::Ap2, &quote).unwrap() else { panic!() };
    let hop = text(&right.input["mandate_ap2"]["checkout"]).split_once("~~").unwrap().1;
    regrafted.input["mandate_ap2"]["checkout"] = json!(format!("{other_root}~{hop}"));
    regrafted.bearer = Some(draft.envelope(&quote.seller, "create_checkout", &regrafted.input).unwrap());
    let misclosed =
        changed(&draft, json!({"/payment_hop/claims/nonce": "slip"})).present(&held, &quote).unwrap();
    for request in [&right, &misdirected, &regrafted, &wrong, &misclosed] {
        assert!(shop.call(request).await.unwrap_err()["error"]["checkout_receipt"].is_null());
    }
}

#[tokio::test]
async fn a_decline_releases_and_a_timeout_holds() {
    let shop = Shop::start("");
    let draft = shop.draft();
    let quote = shop.quote().await;
    let held = draft.authorize(Form::Ap2, &quote).unwrap();
    let pay_with = |instrument| {
        changed(&draft, json!({"/values/instrument": instrument})).present(&held, &quote).unwrap()
    };
    for _ in 0..2 {
        assert_eq!(code(&shop.call(&pay_with("sim_decline")).await), "payment_declined");
    }
    assert_eq!(shop.entries("type=checkout.authorized").await.len(), 1);

    assert_eq!(code(&shop.call(&pay_with("sim_timeout")).await), "payment_ambiguous");
    assert_eq!(code(&shop.call(&draft.request(Form::Ap2, &quote).unwrap()).await), "checkout_in_progress");
    // The stored request is resumed, whatever instrument is sent now.
    assert_eq!(code(&shop.call(&pay_with("sim_decline")).await), "ok");
    assert_eq!(shop.sales().await, 1);
}

#[tokio::test]
async fn a_quote_belongs_to_the_buyer_who_searched() {
    let other = "[[buyers]]\ndomain = 'other.test'\njwks_file = 'sandbox/buyer.jwks.json'\n";
    let shop = Shop::start(&format!("{other}{}", other.replace("other.test", "buyer.sandbox.test")));
    let input = json!({"origin": "MAD", "destination": "LHR", "departure_date": future_day()});
    let bearer = Some(shop.draft().envelope(&shop.client.url, "search_flights", &input).unwrap());
    let reply = shop.call(&Request { operation: "search_flights", input, bearer }).await.unwrap();
    let quote = Quote::unchecked(&shop.client.url, text(&reply["quote"]["quote_jws"])).unwrap();
    let as_other = changed(&shop.draft(), json!({"/envelope/claims/iss": "spiffe://other.test/agent"}));
    assert_eq!(code(&shop.call(&as_other.request(Form::Ap2, &quote).unwrap()).await), "quote_unavailable");
    assert_eq!(code(&shop.call(&shop.draft().request(Form::Ap2, &quote).unwrap()).await), "ok");
}

#[tokio::test]
async fn the_agents_execution_date_cannot_move_a_charge_outside_its_window() {
    let shop = Shop::start("");
    for (bound, date) in [("not_after", "2020-01-01"), ("not_before", "2099-01-01")] {
        let changes = json!({
            "/payment_root/content/constraints/-": {"type": "payment.execution_date", bound: date},
            "/payment_hop/content/execution_date": date,
        });
        assert_eq!(code(&shop.buy(Form::Ap2, changes).await), "constraint_violated");
    }
}

#[tokio::test]
async fn both_roots_are_checked_for_revocation() {
    let authority = Stub::start(|seen| {
        (200, json!({"status": if seen.target.contains("gone") { "revoked" } else { "active" }}).to_string())
    });
    let table = "jwks_file = 'sandbox/authority.jwks.json'\nrevocation = 'live'\nreceipt_reference = 'sdk'";
    let mut shop = Shop::start(&format!("[[authorities]]\nissuer = '{}'\n{table}", authority.url));
    shop.wallet.issuer = authority.url.clone();
    for root in ["checkout_root", "payment_root"] {
        assert_eq!(
            code(&shop.buy(Form::Ap2, json!({format!("/{root}/content/jti"): "gone/../x?y"})).await),
            "mandate_revoked"
        );
    }
    assert!(authority.seen().iter().any(|seen| seen.target == "/mandates/gone%2F..%2Fx%3Fy"));

    let request = shop.draft().request(Form::Ap2, &shop.quote().await).unwrap();
    let receipt = claims(&shop.call(&request).await.unwrap()["ap2"]["checkout_receipt"]);
    let chain = text(&request.input["mandate_ap2"]["checkout"]);
    let hash = |text: &str| counterfoil_verify::jose::Digest::of(text).to_string();
    assert_eq!(receipt["reference"], hash(chain.split('~').nth(3).unwrap()));
    let root = chain.split('~').next().unwrap().rsplit_once('.').unwrap().0;
    assert!(authority.seen().iter().any(|seen| seen.target == format!("/mandates/{}", hash(root))));
}
