use crate::support::*;

const KEY: &str = "the-serpapi-key";

fn option(price: Value, minutes: u32, numbers: &[&str]) -> Value {
    let airport = |id| json!({"id": id, "time": "2030-01-20 09:05"});
    let flight = |number| json!({"flight_number": number, "departure_airport": airport("MAD"), "arrival_airport": airport("LHR")});
    json!({"price": price, "total_duration": minutes, "flights": numbers.iter().map(flight).collect::<Vec<_>>()})
}

fn source() -> Stub {
    let reply = json!({
        "best_flights": [option(json!(120), 140, &["IB 1"]), option(Value::Null, 10, &["IB 2"]), option(json!(1), 5, &["not a flight"])],
        "other_flights": [option(json!(80), 400, &["IB 3", "BA 4"]), option(json!(300), 125, &["BA 5"])],
    });
    Stub::start(move |_| (200, reply.to_string()))
}

fn shop(source: &Stub, more: &str) -> Shop {
    let mut shop =
        Shop::prepare(&format!("[fares]\nsource = 'serpapi'\nbase_url = '{}'\n{more}", source.url));
    shop.env.extend([("SERPAPI_API_KEY", KEY.into()), ("COUNTERFOIL_LOG", "counterfoil=trace".into())]);
    shop.started()
}

fn totals(reply: &Value) -> Vec<&Value> {
    list(&reply["options"]).iter().map(|option| &option["total"]).collect()
}

#[tokio::test]
#[ignore = "needs the reference data"]
async fn a_recorded_reply_gives_the_right_quotes() {
    let source = Stub::start(|_| (200, reference("serpapi/google-flights-BER-ORY.json").to_string()));
    let shop = shop(&source, "");
    for (airlines, expected) in [
        (json!(["U2", "TO", "VY", "IB"]), &[6900][..]),
        (json!(["VY"]), &[44600, 49600]),
        (json!(["IB", "VY"]), &[44600, 49600]),
    ] {
        let reply =
            shop.search(json!({"origin": "BER", "destination": "ORY", "airlines": airlines})).await.unwrap();
        assert_eq!(totals(&reply), expected);
        list(&reply["options"]).iter().for_each(|option| {
            assert_valid(&reference("profile/quote.schema.json"), &claims(&option["quote_jws"]))
        });
    }
}

#[tokio::test]
async fn both_lists_are_searched_and_the_price_is_the_partys() {
    let source = source();
    let shop = shop(&source, "");
    assert_eq!(totals(&shop.search(json!({"adults": 3})).await.unwrap()), [8000, 30000]);
    assert_eq!(totals(&shop.search(json!({"airlines": ["IB"]})).await.unwrap()), [12000]);
    assert!(
        ["type=2", "adults=3", "currency=EUR", KEY].iter().all(|part| source.seen()[0].target.contains(part))
    );
}

#[tokio::test]
async fn fixtures_stand_in_and_say_so_unless_switched_off() {
    let source = source();
    let lenient = shop(&source, "");
    let strict = shop(&source, "fixture_fallback = false");
    let empty = json!({"error": "Google Flights hasn't returned any results for this query."}).to_string();
    for (adults, reply, expected) in [
        (1, (200, empty), "no_flights"),
        (2, (401, format!("bad key {KEY}")), "fares_unavailable"),
        (3, (200, KEY.into()), "fares_unavailable"),
    ] {
        source.answer(move |_| reply.clone());
        let found = lenient.search(json!({"adults": adults})).await.unwrap();
        let refused = strict.search(json!({"adults": adults})).await;
        assert_eq!(
            [&found["evidence"]["provider"], &found["evidence"]["fallback"]["from"]],
            ["fixture", "serpapi"]
        );
        assert_eq!(code(&refused), expected);
        assert!(!format!("{found}{refused:?}{}{:?}", strict.log(), strict.entries("").await).contains(KEY));
    }
}

#[tokio::test]
async fn strangers_share_a_budget_that_outlives_a_restart() {
    let source = source();
    let mut shop = shop(&source, "searches_per_day = 2");
    for (adults, expected) in [(1, "ok"), (1, "ok"), (2, "ok"), (3, "search_budget_exhausted"), (1, "ok")] {
        assert_eq!(code(&shop.search(json!({"adults": adults})).await), expected);
    }
    assert_eq!(source.seen().len(), 2);
    shop.restart();
    assert_eq!(code(&shop.search(json!({})).await), "search_budget_exhausted");
    let input = json!({"origin": "MAD", "destination": "LHR", "departure_date": future_day()});
    let bearer = Some(shop.draft().envelope(&shop.client.url, "search_flights", &input).unwrap());
    shop.call(&Request { operation: "search_flights", input, bearer }).await.unwrap();
    assert_eq!(
        shop.get("/health").await["search_budget"],
        json!({"day": {"used": 2, "limit": 2}, "month": {"used": 2, "limit": 120}})
    );
}
