use std::io::Write as _;
use std::net::TcpStream;

use crate::support::*;

#[tokio::test]
async fn input_past_each_limit_is_refused_by_name_under_a_memory_cap() {
    let (shop, platform) = Shop::prepare_with_catalog("");
    let shop = shop.started_within(256);
    for excess in shop.excesses(&platform).await {
        let request = excess
            .headers
            .iter()
            .fold(shop.http("POST", excess.path), |request, (name, value)| request.header(*name, value));
        let reply = request.body(excess.body).send().await.unwrap().text().await.unwrap();
        assert!(reply.contains(excess.limit), "{}: {reply}", excess.limit);
    }
    shop.buy(Form::Ap2, json!({})).await.unwrap();
}

/// How many of twenty requests are shed, when each claims to be forwarded for `client(number)`.
async fn shed(shop: &Shop, client: impl Fn(u32) -> String) -> usize {
    let ask = |number| shop.http("GET", "/ucp/none").header("x-forwarded-for", client(number)).send();
    let mut shed = 0;
    for reply in futures_util::future::try_join_all((0..20).map(ask)).await.unwrap() {
        if reply.status() == 429 {
            assert!(
                reply.headers().contains_key("retry-after") && reply.headers().contains_key("x-request-id")
            );
            assert_eq!(reply.json::<Value>().await.unwrap()["code"], "rate_limited");
            shed += 1;
        }
    }
    shed
}

#[tokio::test]
async fn a_forwarded_address_is_believed_only_from_a_listed_proxy() {
    let mut shop = Shop::start("[limits]\nrequests_per_second = 1");
    let count = shed(&shop, |number| format!("192.0.2.{number}")).await;
    assert!(count > 0);
    assert_eq!(shop.get("/health").await["status"], "ok", "monitoring has its own allowance");
    assert!(shop.terminate().await);
    let entries = shop.run(&["ledger", "list", "--json"]).out;
    let entries: Vec<Value> = entries.lines().map(|line| line.parse().unwrap()).collect();
    assert!(entries.iter().all(|entry| entry["type"] == "requests.shed"));
    assert_eq!(
        entries.iter().map(|entry| entry["facts"]["rate_limited"].as_u64().unwrap()).sum::<u64>(),
        count as u64
    );

    let shop =
        Shop::start("[limits]\nrequests_per_second = 1\ntrusted_proxies = ['127.0.0.1', '10.0.0.0/8']");
    assert_eq!(shed(&shop, |number| format!("192.0.2.{number}, 10.0.0.1")).await, 0);
    assert!(shed(&shop, |number| format!("198.51.100.{number}, 203.0.113.1")).await > 0);
    assert!(shed(&shop, |number| format!("2001:db8::{number}")).await > 0);
}

#[tokio::test]
async fn strangers_cannot_fill_the_ledger_or_crowd_out_a_known_buyer() {
    let shop = Shop::start("[limits]\nrequests_per_second = 1000\nanonymous_per_minute = 2");
    let quote = shop.quote().await;
    let mut codes = Vec::new();
    for bearer in [None, Some("forged".to_owned())].into_iter().cycle().take(12) {
        let request = Request { operation: "search_flights", input: json!({}), bearer };
        let reply = request
            .bearer
            .iter()
            .fold(shop.http("POST", "/v1/search_flights"), reqwest::RequestBuilder::bearer_auth);
        codes.push(reply.json(&request.input).send().await.unwrap().status().as_u16());
    }
    let recorded = codes.iter().filter(|status| **status != 429).count();
    assert!(recorded < 4 && shop.entries("type=request.refused").await.len() == recorded, "{codes:?}");
    shop.call(&shop.draft().request(Form::Ap2, &quote).unwrap()).await.unwrap();
}

#[tokio::test]
async fn stalled_connections_past_the_limit_do_not_stop_a_purchase() {
    let shop = Shop::start("");
    allow_many_connections();
    let head = "POST /v1/create_checkout HTTP/1.1\r\nContent-Length: 200000\r\n";
    let starts =
        [String::new(), head.into(), format!("{head}\r\n{{"), format!("{head}\r\n{}", " ".repeat(100_000))];
    let stall = |start: &String| {
        let mut stream = TcpStream::connect(text(&shop.ready["listen"])).unwrap();
        let _ = stream.write_all(start.as_bytes());
        stream
    };
    let _stalled: Vec<_> = starts.iter().cycle().take(2400).map(stall).collect();
    shop.buy(Form::Ap2, json!({})).await.unwrap();
}

#[tokio::test]
async fn a_call_is_counted_timed_and_logged_and_the_metrics_can_be_private() {
    let shop = Shop::start("[metrics]\nlisten = '127.0.0.1:0'");
    let refusal = shop.buy(Form::Jws, json!({"/values/cap": 1})).await.unwrap_err();
    shop.buy(Form::Ap2, json!({})).await.unwrap();
    shop.buy(Form::Ap2, json!({"/values/instrument": "sim_timeout"})).await.unwrap_err();
    assert_eq!(shop.http("GET", "/metrics").send().await.unwrap().status(), 404);
    let private = Client::new(&format!("http://{}", text(&shop.ready["metrics"])), Protocol::Rest).unwrap();
    let metrics = private.get_text("/metrics").await.unwrap();
    for line in [
        r#"counterfoil_calls_total{door="rest",operation="create_checkout",reason="amount_exceeds_cap",step="8"} 1"#,
        r#"counterfoil_calls_total{door="rest",operation="create_checkout",reason="ok",step=""} 1"#,
        "counterfoil_check_seconds_count 3",
        "counterfoil_commit_seconds_bucket",
        "counterfoil_unresolved_payments 1",
        "counterfoil_store_up 1",
    ] {
        assert!(metrics.contains(line), "{line} is not in {metrics}");
    }
    assert!(private.get("/ledger").await.is_err());
    let lines: Vec<Value> = shop.log().lines().map(|line| line.parse().unwrap()).collect();
    assert!(
        lines.iter().any(|line| line["span"]["request_id"] == refusal["request_id"]
            && line["reason"] == "amount_exceeds_cap")
    );
}
