//! Keys and revocation by URL.

use futures_util::future::join_all;

use crate::support::*;

fn key_set(shop: &Shop, name: &str) -> String {
    std::fs::read_to_string(shop.path(&format!("sandbox/{name}.jwks.json"))).unwrap()
}

fn serve_keys(server: &Stub, keys: String) {
    server.answer(move |seen| {
        (
            200,
            if seen.target.starts_with("/mandates/") {
                r#"{"status":"active"}"#.into()
            } else {
                keys.clone()
            },
        )
    });
}

#[tokio::test]
async fn a_failing_authority_is_retryable_and_spends_nothing() {
    let faults = [
        (503, String::new()),
        (200, "<html>".into()),
        (200, "{}".into()),
        (302, String::new()),
        (200, " ".repeat(300_000)),
        (Stub::SILENCE, String::new()),
    ];
    join_all(faults.map(async |fault| {
        let authority = Stub::start(|_| (404, String::new()));
        let mut shop =
            Shop::start(&format!("[[authorities]]\nissuer = '{}'\nrevocation = 'live'", authority.url));
        shop.wallet.issuer = authority.url.clone();
        let request = shop.draft().request(Form::Ap2, &shop.quote().await).unwrap();
        for (failing, expected) in [("/", "keys_unavailable"), ("/mandates/", "revocation_unavailable")] {
            let fault = fault.clone();
            let keys = key_set(&shop, "authority");
            authority.answer(move |seen| {
                if seen.target.starts_with(failing) { fault.clone() } else { (200, keys.clone()) }
            });
            let reply = shop
                .http("POST", "/v1/create_checkout")
                .bearer_auth(request.bearer.as_ref().unwrap())
                .json(&request.input)
                .send()
                .await
                .unwrap();
            assert!(reply.status() == 503 && reply.headers().contains_key("retry-after"));
            let error = reply.json::<Value>().await.unwrap()["error"].clone();
            assert!(
                error["code"] == expected
                    && error["retryable"] == true
                    && error["checkout_receipt"].is_null(),
                "{error}"
            );
        }
        serve_keys(&authority, key_set(&shop, "authority"));
        shop.call(&request).await.unwrap();
        assert!(authority.seen().iter().all(|seen| seen.target != "/elsewhere"), "a redirect was followed");
    }))
    .await;
}

#[tokio::test]
async fn keys_are_fetched_once_and_again_after_a_rotation() {
    let server = Stub::start(|_| (404, String::new()));
    let mut shop =
        Shop::start(&format!("[[buyers]]\ndomain = 'buyer.sandbox.test'\njwks_url = '{}/keys'", server.url));
    serve_keys(&server, key_set(&shop, "buyer"));
    assert!(join_all((0..16).map(|_| shop.buy(Form::Jws, json!({})))).await.iter().all(Result::is_ok));
    assert_eq!(server.seen().len(), 1);

    let rotated = Shop::prepare("");
    serve_keys(&server, key_set(&rotated, "buyer"));
    shop.wallet.buyer = Wallet::open(rotated.folder.path()).unwrap().buyer;
    let quote = shop.quote().await;
    let strangers: Vec<_> = (0..16)
        .map(|_| {
            changed(&shop.draft(), json!({"/envelope/key": "stranger"})).request(Form::Jws, &quote).unwrap()
        })
        .collect();
    assert_eq!(code(&shop.buy(Form::Jws, json!({})).await), "ok");
    assert!(
        join_all(strangers.iter().map(|request| shop.call(request)))
            .await
            .iter()
            .all(|answer| code(answer) == "signer_unknown")
    );
    assert!(server.seen().len() <= 3, "unknown kids share one refetch in each pause");
}

#[tokio::test]
async fn loopback_is_out_of_reach_once_the_seller_is_public() {
    let authority = Stub::start(|_| (404, String::new()));
    let by_name = authority.url.replace("http://127.0.0.1", "https://localhost");
    let by_address = authority.url.replace("http:", "https:");
    for (public_url, issuer, fragment) in [
        ("public_url = 'https://shop.example'", &authority.url, "must use https"),
        ("public_url = 'https://shop.example'", &by_address, "public address"),
        ("public_url = 'https://shop.example'", &by_name, "no connection"),
        ("", &authority.url, "ok"),
    ] {
        let mut shop = Shop::prepare(public_url);
        shop.env.push(("MANDATE_ISSUERS", format!(" {issuer}/ ,")));
        shop.wallet.issuer = issuer.clone();
        serve_keys(&authority, key_set(&shop, "authority"));
        let answer = shop.started().buy(Form::Jws, json!({})).await;
        assert!(
            answer
                .as_ref()
                .map_or_else(|refusal| text(&refusal["error"]["message"]), |_| "ok")
                .contains(fragment),
            "{answer:?}"
        );
        assert_eq!(authority.seen().is_empty(), fragment != "ok");
    }
}
