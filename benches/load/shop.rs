use std::time::Instant;

use crate::floor;
use crate::meter::median;
use crate::process::{cpu_micros, peak_megabytes};
use crate::support::*;
use crate::wire::{drive, post};

const A_ROUND: usize = 6000;

/// Create and complete, on a listed platform's own word.
pub async fn flows() {
    let (shop, platform) = Shop::prepare_with_catalog("");
    let (shop, cart, card) =
        (shop.on_sqlite().started(), cart("tea", 1).to_string(), paying_with("card").to_string());
    let (mut rounds, cpu_before) = (Vec::new(), cpu_micros(&shop.pid()));
    for _ in 0..7 {
        let mut timings = drive(&shop, 64, A_ROUND, async |line, _| {
            let created: Value = line
                .expect(&post("/ucp/checkout-sessions", &platform.headers(), &cart), 201)
                .await
                .parse()
                .unwrap();
            let path = format!("/ucp/checkout-sessions/{}/complete", text(&created["id"]));
            assert!(
                line.expect(&post(&path, &platform.headers(), &card), 200)
                    .await
                    .contains(r#""status":"completed""#)
            );
        })
        .await;
        rounds.push([timings.per_second, timings.percentile(99), floor(0, 7)]);
    }
    let cpu = (cpu_micros(&shop.pid()) - cpu_before) / (rounds.len() * A_ROUND) as f64;
    let [rate, p99, floor] =
        [0, 1, 2].map(|column| median(rounds.iter().map(|round| round[column]).collect()));
    println!(
        "{rate:.0} flows/s, p99 {p99:.1} ms, {cpu:.0} µs of the seller's CPU each, of which 7 signatures are {floor:.0} µs"
    );
}

pub async fn catalog() {
    let words: Vec<_> =
        "blue red green small large steel oak glass wool linen mug pot lamp chair rug plate vase"
            .split(' ')
            .collect();
    let row = |number: usize| {
        let [a, b, c] = [1, 17, 289].map(|step| words[number / step % words.len()]);
        format!(
            "sku-{number},{a} {b} {c} no. {number},{}.50,\"A handmade {c} in {a}, made to last\",https://shop.example/{number},100\n",
            number % 900
        )
    };
    let (shop, platform) = Shop::prepare_with_catalog("");
    let rows: String = (0..100_000).map(row).collect();
    std::fs::write(shop.path("products.csv"), format!("id,title,price,description,link,quantity\n{rows}"))
        .unwrap();
    let start = Instant::now();
    let shop = shop.on_sqlite().started();
    println!(
        "Started with 100,000 products in {:.0} ms, {:.0} MB",
        start.elapsed().as_secs_f64() * 1e3,
        peak_megabytes(&shop.pid())
    );
    for query in ["sku-77777", "blue steel mug", "handmade", "a large handmade red lamp made of oak to last"]
    {
        let search = post("/ucp/catalog/search", &platform.headers(), &json!({"query": query}).to_string());
        let mut timings =
            drive(&shop, 1, 100, async |line, _| assert!(line.expect(&search, 200).await.contains("sku-")))
                .await;
        println!("p50 {:.1} ms, p99 {:.1} ms: {query}", timings.percentile(50), timings.percentile(99));
    }
}
