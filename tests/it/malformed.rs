use crate::support::*;

#[tokio::test]
async fn a_malformed_call_gets_a_named_refusal_and_an_entry() {
    let shop = Shop::start("");
    let valid = shop.draft().request(Form::Ap2, &shop.quote().await).unwrap();
    let with = |pointer: &str, value: Value| {
        let mut input = valid.input.clone();
        *input.pointer_mut(pointer).unwrap() = value;
        input.to_string().into_bytes()
    };
    let plus = |member: &str| valid.input.to_string().replacen('{', &format!("{{{member},"), 1).into_bytes();
    let bearer = valid.bearer.clone().unwrap();
    let chain = text(&valid.input["mandate_ap2"]["payment"]);
    let whole = valid.input.to_string().into_bytes();
    let cases = [
        (b"{\"quote_id\": ".to_vec(), &*bearer, 400, "request_invalid", "line 1 column"),
        (vec![0xff, 0xfe], &bearer, 400, "request_invalid", "JSON"),
        (b"[]".to_vec(), &bearer, 400, "checkout_invalid", "object"),
        (plus(r#""currency":"EUR""#), &bearer, 400, "request_invalid", "appears twice"),
        (with("/currency", json!(978)), &bearer, 400, "checkout_invalid", "currency"),
        (with("/merchant_id", json!("other")), &bearer, 400, "checkout_invalid", "demo-travel-seller"),
        (plus(r#""tip":1"#), &bearer, 400, "checkout_invalid", "tip"),
        (plus(r#""exercise":"<b>""#), &bearer, 400, "request_invalid", "exercise"),
        (plus(r#""correlation_id":7"#), &bearer, 400, "request_invalid", "correlation_id"),
        (with("/quote_id", json!("q".repeat(300_000))), &bearer, 413, "request_too_large", "262144"),
        ("[".repeat(100_000).into_bytes(), &bearer, 400, "request_invalid", "32 levels"),
        (
            with("/mandate_ap2/payment", json!(chain[..chain.len() - 9])),
            &bearer,
            400,
            "checkout_invalid",
            "mandate_ap2.payment",
        ),
        (whole.clone(), &bearer[..100], 401, "authorization_invalid", "bearer"),
        (whole, &"a".repeat(9000), 413, "request_too_large", "8192"),
    ];
    for (body, bearer, status, code, fragment) in cases {
        let reply =
            shop.http("POST", "/v1/create_checkout").bearer_auth(bearer).body(body).send().await.unwrap();
        let got = reply.status();
        let request_id = reply.headers()["x-request-id"].to_str().unwrap().to_owned();
        let refusal: Value = reply.json().await.unwrap();
        let message = text(&refusal["error"]["message"]);
        assert!(
            got == status
                && refusal["error"]["code"] == code
                && message.contains(fragment)
                && message.len() < 300,
            "{refusal}"
        );
        let entries = shop.entries(&format!("request_id={request_id}")).await;
        assert_eq!(
            [&entries[0]["hash"], &entries[0]["facts"]["reason"]],
            [&refusal["audit_hash"], &json!(code)]
        );
        assert!(entries[0]["facts"]["claimed_exercise"].is_null());
    }
    shop.call(&valid).await.unwrap();
}

#[tokio::test]
async fn every_error_is_json() {
    let shop = Shop::start("");
    for (method, path, status) in [
        ("GET", "/nowhere", 404),
        ("GET", "/v1/create_checkout", 405),
        ("DELETE", "/ledger", 405),
        ("GET", "/ledger?limit=1001", 400),
        ("GET", "/ledger?after=x", 400),
        ("GET", "/ledger?typo=1", 400),
        ("GET", "/ledger/proof/%ff", 404),
        ("GET", "/schemas/%00", 404),
        ("GET", "/.well-known/spiffe-svid.json?kid=x", 404),
    ] {
        let reply = shop.http(method, path).send().await.unwrap();
        assert_eq!(reply.status(), status, "{path}");
        let request_id = reply.headers()["x-request-id"].to_str().unwrap().to_owned();
        assert_eq!(reply.json::<Value>().await.unwrap()["request_id"], request_id);
    }
    assert!(shop.entries("").await.is_empty(), "plain reads are not calls");
}
