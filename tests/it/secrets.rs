use crate::support::*;

const PLANTED: &str = "PLANTED";

#[tokio::test]
async fn nothing_secret_or_personal_reaches_the_logs_metrics_ledger_or_console() {
    let outside = Stub::start(|seen| match seen.body.contains("declined") {
        true => (
            402,
            json!({"error": {"type": "card_error", "code": "card_declined", "message": PLANTED}}).to_string(),
        ),
        false if seen.target == "/v1/account" => (200, json!({"id": "acct_1"}).to_string()),
        false if seen.target.starts_with("/v1/payment_intents?") => {
            (200, json!({"data": [], "has_more": false}).to_string())
        }
        false if seen.target.contains("payment_intents") && !seen.body.contains("lost") => {
            let amount =
                seen.body.split('&').find_map(|pair| pair.strip_prefix("amount=")?.parse::<u64>().ok());
            let paid = json!({"id": format!("pi_{}", uuid::Uuid::new_v4().simple()), "status": "succeeded", "amount": amount, "amount_received": amount, "currency": "eur", "client_secret": PLANTED});
            (200, paid.to_string())
        }
        false => (500, json!({"error": format!("{PLANTED} {}", seen.target)}).to_string()),
    });
    let url = &outside.url;
    let (mut shop, platform) = Shop::prepare_with_catalog(&format!(
        "[merchant]\norder_webhook = '{url}/?key={PLANTED}'\n[rail]\nkind = 'stripe'\nbase_url = '{url}'\n[fares]\nsource = 'serpapi'\nsearches_per_day = 120\nbase_url = '{url}'\n"
    ));
    shop.env.extend([
        ("STRIPE_SECRET_KEY", format!("sk_test_{PLANTED}")),
        ("SERPAPI_API_KEY", PLANTED.into()),
        ("COUNTERFOIL_LOG", "counterfoil=trace".into()),
    ]);
    let mut shop = shop.started();
    let mut secrets = vec![PLANTED.to_owned(), platform.api_key.clone()];
    let mut outcomes = std::collections::HashSet::new();

    let intent =
        json!({"intent_id": PLANTED, "purpose": PLANTED, "version": 1, "natural_language_source": PLANTED});
    let changes = [
        json!({}),
        json!({"/values/cap": 1}),
        json!({"/values/cap": PLANTED}),
        json!({"/values/instrument": format!("pm_{PLANTED}_declined")}),
        json!({"/values/instrument": format!("pm_{PLANTED}_lost")}),
        json!({"/values/issuer": PLANTED, "/token/claims/iss": PLANTED}),
        json!({"/envelope/claims/iss": format!("spiffe://buyer.sandbox.test/{PLANTED}"), "/input/quote_id": PLANTED}),
        json!({format!("/input/{PLANTED}"): PLANTED, "/input/correlation_id": PLANTED}),
        json!({"/bearer": PLANTED}),
    ];
    for protocol in [Protocol::Rest, Protocol::Mcp, Protocol::A2a] {
        shop.client.protocol = protocol;
        for (form, change) in [Form::Ap2, Form::Jws, Form::Token]
            .into_iter()
            .flat_map(|form| changes.iter().map(move |change| (form, change)))
        {
            let personal = json!({"/values/instrument": format!("pm_{PLANTED}"), "/mandate/claims/sub": PLANTED, "/token/claims/sub": PLANTED});
            let draft = changed(&changed(&shop.draft(), personal), change.clone())
                .with_intent("intent", &intent, true)
                .unwrap();
            let request = draft.request(form, &shop.quote().await).unwrap();
            outcomes.insert(code(&shop.call(&request).await).to_owned());
            let tokens = format!("{} {}", request.bearer.unwrap(), request.input);
            secrets.extend(
                tokens
                    .split(['.', '~', '"', ' '])
                    .filter(|part| part.len() > 80)
                    .map(|part| part[part.len() - 40..].to_owned()),
            );
        }
    }
    for code in [
        "ok",
        "payment_declined",
        "payment_ambiguous",
        "mandate_invalid",
        "issuer_untrusted",
        "authorization_invalid",
    ] {
        assert!(outcomes.contains(code), "no call ended as {code}: {outcomes:?}");
    }

    let mut named = cart("tea", 1);
    named["buyer"] = json!({"last_name": PLANTED, "email": PLANTED});
    named["discounts"] = json!({"codes": [PLANTED]});
    named["fulfillment"] =
        json!({"methods": [{"destinations": [{"street_address": PLANTED, "phone_number": PLANTED}]}]});
    for (token, ending) in [("pm_PLANTED", "completed"), ("pm_PLANTED_declined", "payment_failed")] {
        let checkout = shop.open_checkout(&platform, &named).await;
        let mut card = paying_with(token);
        card["payment"]["instruments"][0]["handler_id"] = json!("stripe");
        let end = shop.complete(&platform, &checkout, &card).await;
        assert!(end["status"] == ending || outcome(&end) == ending, "{end}");
        secrets.extend(
            [&checkout["id"], &checkout["continue_url"]]
                .map(|token| text(token).rsplit('_').next().unwrap().to_owned()),
        );
    }
    let mcp = json!({"jsonrpc": "2.0", "id": PLANTED, "method": "tools/call", "params": {"name": "create_checkout", "arguments": {"checkout": named}}});
    let wrong = [
        ("ucp-agent", platform.headers()[0].1.clone()),
        ("x-api-key", PLANTED.into()),
        ("idempotency-key", PLANTED.into()),
    ];
    for headers in [platform.headers(), wrong] {
        for (route, body) in [
            ("POST /mcp", &mcp),
            ("POST /checkout-sessions", &cart(PLANTED, 1)),
            ("PUT /checkout-sessions/PLANTED", &named),
            ("POST /catalog/search", &json!({"query": PLANTED})),
            ("GET /PLANTED?PLANTED", &named),
        ] {
            shop.ucp(&headers, route, body).await;
        }
    }
    eventually("a failed webhook", async || shop.log().contains("webhook was not delivered")).await;

    let entries = shop.entries("").await;
    let mut pages: std::collections::HashSet<_> = entries
        .iter()
        .map(|entry| format!("/console/transactions/{}", text(&entry["correlation_id"])))
        .collect();
    pages.extend(["/console", "/console/exercises", "/metrics", "/health"].map(str::to_owned));
    let mut seen = format!("{}{}", json!(entries), shop.run(&["ledger", "export", "--format", "csv"]).out);
    for page in pages {
        seen += &shop.client.get_text(&page).await.unwrap();
    }
    seen += &shop.log();
    assert!(shop.store_has(PLANTED), "the private evidence has it");
    let words: Vec<_> = seen
        .split(['"', ' ', '<', '>', '\n', ','])
        .filter(|word| word.len() >= PLANTED.len())
        .collect::<std::collections::HashSet<_>>()
        .into_iter()
        .collect();
    let seen = words.join(" ");
    for secret in secrets {
        assert!(
            !seen.contains(&secret),
            "{secret} is in {:?}",
            words.iter().find(|word| word.contains(&secret))
        );
    }
}
