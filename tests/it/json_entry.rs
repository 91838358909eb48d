//! The verifier's JSON entry point, on what a real seller and buyer signed.

use counterfoil_verify::verify_json;

use crate::support::*;

fn verify(request: &Value) -> Value {
    verify_json(&request.to_string(), jiff::Timestamp::now()).unwrap().parse().unwrap()
}

/// The message of the refusal that `request` gets once its member `name` is `value`.
fn refusal_with(request: &Value, name: &str, value: Value) -> String {
    let mut changed = request.clone();
    changed[name] = value;
    let verdict = verify(&changed);
    assert_eq!(verdict["verdict"], "refuse", "{name}: {verdict}");
    text(&verdict["message"]).into()
}

#[test]
fn an_accepted_pair_gives_what_a_charge_needs() {
    let case = read_json(repository("fixtures/ap2-vectors/v12-execution-date-on-bound.json"));
    let verdict = verify(&case);
    assert_eq!(verdict["amount"], json!({"amount": 18950, "currency": "EUR"}));
    assert_eq!(verdict["instrument"]["type"], "card");
    assert!(text(&verdict["execution_date"]).starts_with("2026-"));
    assert_eq!(list(&verdict["mandates"]).len(), 2);

    let mut called = case.clone();
    called["agent_key"] = verdict["agent_key"].clone();
    assert_eq!(verify(&called)["verdict"], "accept");
    for id in list(&verdict["mandates"]) {
        let spent = json!({text(id): {"total_uses": 1, "total_amount": 1}});
        assert!(refusal_with(&case, "usage_by_mandate", spent).contains("has been used"));
    }
    let stranger = json!(SigningKey::generate().unwrap().kid());
    assert!(refusal_with(&case, "agent_key", stranger).contains("expected the caller's key"));
    assert!(
        refusal_with(&case, "usage", json!({"total_uses": 1, "total_amount": 1})).contains("has been used")
    );
}

#[test]
fn an_unusable_request_is_an_error_and_not_a_refusal() {
    for (request, why) in [
        ("[]", "not a JSON object"),
        ("{}", "missing field `issuer_jwks`"),
        (r#"{"verify": "ledger", "export": "", "bundel": {}}"#, "no member \"bundel\""),
        (r#"{"verify": "ledger", "export": "", "bundle": "bundle.json"}"#, "as a JSON object"),
        (r#"{"verify": "ap2", "useage": {}}"#, "no member \"useage\""),
        (r#"{"verify": "cheque"}"#, "verify"),
        (r#"{"verify": "intent", "intent": {}, "action": {}}"#, "intent: missing field"),
    ] {
        let error = verify_json(request, jiff::Timestamp::UNIX_EPOCH).unwrap_err();
        assert!(error.to_string().contains(why), "{request}: {error}");
    }
}

#[tokio::test]
async fn each_document_of_a_purchase_verifies_and_fails_once_changed() {
    let shop = Shop::start("");
    let quote = shop.quote().await;
    let other_quote = shop.quote().await;
    let call = shop.draft().request(Form::Jws, &quote).unwrap();
    let sale = shop.call(&call).await.unwrap();
    let bundle = shop.get("/.well-known/spiffe-bundle.json").await;
    let signer = shop.get("/.well-known/spiffe-svid.json").await;
    let keys_of = |party: &str| read_json(shop.path(&format!("sandbox/{party}.jwks.json")));
    let strangers_bundle = json!({"keys": [SigningKey::generate().unwrap().public().published("jwt-svid")]});

    let request = json!({"verify": "quote", "quote_jws": quote.jws, "bundle": bundle, "signer": signer});
    assert_eq!(verify(&request)["amount"], json!(quote.total()));
    assert!(refusal_with(&request, "bundle", strangers_bundle.clone()).contains("not in the trust bundle"));
    assert!(refusal_with(&request, "now", quote.claims["exp"].clone()).contains("expired"));

    let request = json!({
        "verify": "envelope", "envelope": call.bearer, "buyer_jwks": keys_of("buyer"), "expected_aud": shop.client.url,
        "operation": "create_checkout", "input": call.input,
    });
    let agent_key = verify(&request)["agent_key"].clone();
    assert_eq!(agent_key, shop.wallet.buyer.kid());
    assert!(refusal_with(&request, "input", json!({})).contains("another input"));
    assert!(refusal_with(&request, "buyer_jwks", keys_of("authority")).contains("kid"));

    let request = json!({
        "verify": "mandate_jws", "mandate_jws": call.input["mandate_jws"], "checkout_jwt": quote.jws, "agent_key": agent_key,
        "seller_jwk": signer["public_jwk"], "issuer_jwks": keys_of("authority"), "expected_aud": shop.client.url,
        "expected_iss": shop.wallet.issuer,
    });
    assert!(refusal_with(&request, "expected_iss", json!("https://other.test")).contains("not trusted"));
    assert_eq!(verify(&request)["amount"], json!(quote.total()));
    assert!(refusal_with(&request, "checkout_jwt", json!(other_quote.jws)).contains("quote_hash"));
    assert!(refusal_with(&request, "expected_aud", json!("https://other.test")).contains("another seller"));
    assert!(refusal_with(&request, "agent_key", json!(shop.wallet.stranger.kid())).contains("cnf"));

    let request = json!({
        "verify": "receipt", "receipt_jws": sale["receipt_jws"], "quote_jws": quote.jws, "bundle": bundle, "signer": signer,
    });
    assert_eq!(verify(&request)["receipt"]["payment_intent"], sale["payment_intent"]["id"]);
    assert!(refusal_with(&request, "quote_jws", json!(other_quote.jws)).contains("another purchase"));

    let export = shop.run(&["ledger", "export"]).expect(0, "").out;
    let request = json!({"verify": "ledger", "export": export, "bundle": bundle});
    assert_eq!(verify(&request)["entries"], export.lines().count() - 1);
    assert!(refusal_with(&request, "export", json!(export.replace("\"EUR\"", "\"USD\""))).contains("edited"));

    let file = shop.run(&["dispute", "export", text(&sale["order_id"])]).expect(0, "").json();
    let request = json!({"verify": "dispute", "file": file, "bundle": bundle});
    assert_eq!(verify(&request)["account"]["order_id"], sale["order_id"]);
    assert!(refusal_with(&request, "bundle", strangers_bundle).contains("not in the trust bundle"));

    shop.run(&["keys", "revoke", "--", text(&signer["instance_id"])]).expect(0, "");
    let request = json!({"verify": "quote", "quote_jws": quote.jws, "bundle": bundle, "signer": signer});
    let current_bundle = async || shop.get("/.well-known/spiffe-bundle.json").await;
    eventually("the seller publishes the revocation", async || current_bundle().await != bundle).await;
    assert!(refusal_with(&request, "bundle", current_bundle().await).contains("revoked"));
}

#[test]
fn the_callers_signature_replaces_a_wallets_key_binding_jwt() {
    let bound = read_json(repository("fixtures/wallet-vectors/w03-present-key-binding.json"));
    let mut stripped = read_json(repository("fixtures/wallet-vectors/y12-key-binding-stripped.json"));
    assert_eq!(verify(&stripped)["verdict"], "refuse");
    stripped["agent_key"] = verify(&bound)["agent_key"].clone();
    assert_eq!(verify(&stripped)["verdict"], "accept");
}
