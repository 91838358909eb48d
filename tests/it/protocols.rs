use crate::support::*;

async fn post(shop: &Shop, path: &str, headers: &[(&str, &str)], body: impl ToString) -> (u16, Value) {
    let request =
        headers.iter().fold(shop.http("POST", path), |request, (name, value)| request.header(*name, *value));
    let reply = request.body(body.to_string()).send().await.unwrap();
    (reply.status().as_u16(), reply.json().await.unwrap_or_default())
}

fn rpc(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params})
}

#[test]
fn buy_works_at_every_door_under_every_form() {
    let shop = Shop::start("");
    for protocol in ["rest", "mcp", "a2a"] {
        for form in ["ap2", "jws", "token"] {
            shop.run(&["buy", "--door", protocol, "--mandate", form]).expect(0, "The receipts verify");
        }
    }
}

#[tokio::test]
async fn mcp_takes_curl_and_a_public_name_but_no_foreign_page() {
    let shop = Shop::start("public_url = 'https://shop.example'");
    let list_tools = rpc("tools/list", json!({}));
    let (status, reply) =
        post(&shop, "/mcp", &[("host", "shop.example"), ("origin", "https://shop.example")], &list_tools)
            .await;
    assert_eq!((status, list(&reply["result"]["tools"]).len()), (200, 2));
    assert!(!reply.to_string().contains("$ref") && reply["result"]["tools"][1]["outputSchema"].is_object());
    let (status, reply) = post(&shop, "/mcp", &[("origin", "https://other.example")], &list_tools).await;
    assert_eq!((status, &reply["error"]["code"]), (403, &json!("origin_forbidden")));
    assert_eq!(shop.http("GET", "/mcp").send().await.unwrap().status(), 405);
}

#[tokio::test]
async fn every_bad_call_reaches_the_ledger() {
    let shop = Shop::start("");
    let send = |parts: Value| rpc("message/send", json!({"message": {"parts": parts}})).to_string();
    let bodies = [
        ("/mcp", "{".to_owned()),
        ("/mcp", "x".repeat(300_000)),
        (
            "/mcp",
            rpc("tools/call", json!({"name": "search_flights", "arguments": {"origin": 1}})).to_string(),
        ),
        ("/mcp", rpc("tools/call", json!({"name": "search_flights", "arguments": [1]})).to_string()),
        ("/mcp", rpc("tools/call", json!({"name": "create_checkout"})).to_string()),
        ("/mcp", rpc("tools/call", json!({"name": "book_hotel"})).to_string()),
        ("/mcp", rpc("tools/call", json!({"name": 5})).to_string()),
        ("/a2a", "{".to_owned()),
        ("/a2a", send(json!([{"text": "a flight, please"}]))),
        ("/a2a", send(json!([{"data": {"action": "search_flights"}}]))),
        (
            "/a2a",
            send(json!([{"data": {"action": "create_checkout"}}, {"data": {"action": "create_checkout"}}])),
        ),
    ];
    for (count, (path, body)) in (1..).zip(bodies) {
        let (_, reply) = post(&shop, path, &[], body).await;
        assert!(reply["error"].is_object() || reply["result"]["isError"] == true, "{count}: {reply}");
        let entries = shop.entries("type=request.refused").await;
        assert_eq!(
            (entries.len(), &entries[entries.len() - 1]["facts"]["door"]),
            (count, &json!(path[1..])),
            "{reply}"
        );
    }
}

#[tokio::test]
async fn a2a_text_forms_buy_under_an_operator_token() {
    let shop = Shop::start("");
    let token = shop.run(&["token", "--subject", "a person", "--max-amount", "90000"]).out;
    let bearer = format!("Bearer {}", token.trim());
    let say =
        |text: String| rpc("message/send", json!({"message": {"parts": [{"kind": "text", "text": text}]}}));
    let (_, found) =
        post(&shop, "/a2a", &[], say(format!(" search_flights MAD  LHR {}\n", future_day()))).await;
    let checkout =
        say(format!("create_checkout {}", text(&found["result"]["parts"][0]["data"]["quote"]["id"])));

    let (_, refused) = post(&shop, "/a2a", &[], &checkout).await;
    assert_eq!([&refused["error"]["code"], &refused["error"]["data"]["error"]["step"]], [-32000, 4]);
    assert!(text(&refused["error"]["message"]).starts_with("authorization_missing"));
    let (_, bought) = post(&shop, "/a2a", &[("authorization", &bearer)], &checkout).await;
    assert!(text(&bought["result"]["parts"][1]["text"]).starts_with("Bought for EUR"), "{bought}");
    assert_eq!(post(&shop, "/a2a", &[("a2a-version", "2.0")], &checkout).await.1["error"]["code"], -32009);
    assert_eq!(post(&shop, "/a2a", &[], rpc("GetTask", json!({}))).await.1["error"]["code"], -32001);
}

#[tokio::test]
async fn a_pair_can_buy_alone_where_the_merchant_allows_it() {
    let mut shop = Shop::prepare("[policy]\nrequire_envelope = false");
    shop.tables = shop.tables.replace(
        "buyer.jwks.json'",
        &format!("buyer.jwks.json'\nrevoked_kids = ['{}']", shop.wallet.revoked.kid()),
    );
    let shop = shop.started();
    let revoked = json!({"/bearer": false, "/values/buyer_jwk": "$revoked_jwk", "/checkout_hop/key": "revoked", "/payment_hop/key": "revoked"});
    let two_keys = json!({"/bearer": false, "/payment_root/content/cnf/jwk": "$stranger_jwk", "/payment_hop/key": "stranger"});
    assert_eq!(code(&shop.buy(Form::Ap2, json!({"/bearer": false})).await), "ok");
    assert_eq!(code(&shop.buy(Form::Ap2, revoked).await), "authorization_denied");
    assert_eq!(code(&shop.buy(Form::Ap2, two_keys).await), "authorization_denied");
    assert_eq!(code(&shop.buy(Form::Jws, json!({"/bearer": false})).await), "authorization_missing");
}

#[tokio::test]
async fn the_documents_describe_this_seller() {
    let shop = Shop::start("[merchant]\nname = 'A <b>\"Shop\"</b>'");
    let card = shop.client.get_text("/.well-known/agent.json").await.unwrap();
    let hash = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(&card));
    assert_eq!(shop.search(json!({})).await.unwrap()["evidence"]["agent_card_sha256"], hash);
    assert_eq!(card.parse::<Value>().unwrap()["name"], "A <b>\"Shop\"</b>");
    assert!(!shop.client.get_text("/").await.unwrap().contains("<b>"));
    for (path, methods) in shop.get("/openapi.json").await["paths"].as_object().unwrap() {
        let path = path.replace("{seq}", "1").replace("{name}", "quote.schema.json");
        let method = methods.as_object().unwrap().keys().next().unwrap().to_uppercase();
        let reply = shop.http(&method, &path).send().await.unwrap();
        let status = reply.status().as_u16();
        let body = reply.text().await.unwrap();
        // These two routes are there, and have nothing to show.
        let is_empty = ["No witness has cosigned", "receipt."].iter().any(|words| body.contains(words));
        assert!(status != 405 && (status != 404 || is_empty), "{path}: {body}");
    }
}

#[tokio::test]
#[ignore = "needs the reference data"]
async fn recorded_client_requests_work() {
    let shop = Shop::start("");
    let recorded = std::fs::read_to_string(reference_path("profile/client-requests.jsonl"))
        .unwrap()
        .replace("2027-01-20", &future_day());
    for line in recorded.lines().map(|line| line.parse::<Value>().unwrap()) {
        let mut request = shop.http(text(&line["method"]), text(&line["path"]));
        for (name, value) in line["headers"].as_object().into_iter().flatten() {
            request = request.header(name, text(value));
        }
        let reply = request.body(line["body"].to_string()).send().await.unwrap().error_for_status().unwrap();
        if line["body"].get("id").is_some() {
            let reply: Value = reply.json().await.unwrap();
            assert!(reply["result"].is_object() && reply["result"]["isError"] != true, "{reply}");
        }
    }
    assert_eq!(
        shop.entries("type=quote.created")
            .await
            .iter()
            .filter(|entry| entry["facts"]["basis"][0] == "cheapest")
            .count(),
        3
    );
}
