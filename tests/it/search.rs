use crate::support::*;

#[tokio::test]
async fn any_route_has_a_cheapest_and_a_fastest_option() {
    let shop = Shop::start("");
    let quote_schema = shop.get("/schemas/quote.schema.json").await;
    let result_schema = shop.get("/schemas/search-result.schema.json").await;
    for (origin, destination) in [("MAD", "LHR"), ("SYD", "JFK"), ("QQQ", "ZZZ"), ("LHR", "LGW")] {
        let reply = shop.search(json!({"origin": origin, "destination": destination})).await.unwrap();
        assert_valid(&result_schema, &reply);
        let options = list(&reply["options"]);
        let labels: Vec<_> = options.iter().flat_map(|option| list(&option["basis"])).collect();
        assert_eq!(labels, ["cheapest", "fastest"]);
        let cheapest = &options[0];
        let fastest = options.last().unwrap();
        assert!(cheapest["total"].as_u64() <= fastest["total"].as_u64());
        assert!(
            cheapest["itinerary"]["total_duration_minutes"].as_u64()
                >= fastest["itinerary"]["total_duration_minutes"].as_u64()
        );
        for option in options {
            assert_valid(&quote_schema, &claims(&option["quote_jws"]));
            let segments = list(&option["itinerary"]["segments"]);
            assert_eq!(
                [&segments[0]["departure"]["airport"], &segments.last().unwrap()["arrival"]["airport"]],
                [origin, destination]
            );
            assert!(text(&segments[0]["departure"]["local_time"]).starts_with(&future_day()));
        }
    }
}

#[tokio::test]
async fn a_search_repeats_and_honours_its_party_and_airlines() {
    let shop = Shop::start("");
    let quote = async |changes| shop.search(changes).await.unwrap()["quote"].clone();
    let first = quote(json!({})).await;
    let again = quote(json!({})).await;
    let three = quote(json!({"adults": 3.0})).await;
    assert_eq!(first["offer_id"], again["offer_id"]);
    assert_ne!(first["id"], again["id"]);
    assert_ne!(first["offer_id"], three["offer_id"]);
    assert_eq!(three["total"], first["total"].as_u64().unwrap() * 3);
    assert_eq!(
        claims(&three["quote_jws"])["line_items"][0]["item"]["id"],
        format!("flight:MAD-LHR:{}:3", future_day())
    );

    let only = shop.search(json!({"airlines": ["KL"]})).await.unwrap();
    assert_eq!((list(&only["options"]).len(), &only["quote"]["basis"]), (1, &json!(["cheapest", "fastest"])));
    assert!(
        list(&only["quote"]["itinerary"]["segments"])
            .iter()
            .all(|segment| text(&segment["flight_number"]).starts_with("KL "))
    );
    assert_eq!(claims(&only["quote"]["quote_jws"])["airlines"], json!(["KL"]));
    assert_eq!(code(&shop.search(json!({"airlines": ["ZZ"]})).await), "no_flights");
    assert_eq!(code(&shop.search(json!({"departure_date": "9999-12-31"})).await), "ok");
}

#[tokio::test]
async fn an_impossible_search_says_why() {
    let shop = Shop::start("");
    for (changes, fragment) in [
        (json!({"departure_date": "2020-01-01"}), "in the past"),
        (json!({"departure_date": "2099-02-30"}), "not a day in the calendar"),
        (json!({"destination": "MAD"}), "both MAD"),
        (json!({"origin": "Madrid"}), "origin"),
        (json!({"adults": 10}), "maximum of 9"),
    ] {
        let error = shop.search(changes).await.unwrap_err()["error"].clone();
        assert!(error["code"] == "request_invalid" && text(&error["message"]).contains(fragment), "{error}");
    }
}
