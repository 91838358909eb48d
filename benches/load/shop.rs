use std::time::Instant;

use crate::meter::median;
use crate::process::{cpu_micros, peak_megabytes, resident_megabytes};
use crate::support::*;
use crate::wire::{drive, post};
use crate::{floor, on_the_baseline};

const A_ROUND: usize = 6000;

/// Creates and completes, on a listed platform's own word. Gives the rate, p99, and the seller's CPU time for each.
async fn round(shop: &Shop, platform: &Platform) -> [f64; 3] {
    let (cart, card, cpu_before) =
        (cart("tea", 1).to_string(), paying_with("card").to_string(), cpu_micros(&shop.pid()));
    let mut timings = drive(shop, 64, A_ROUND, async |line, _| {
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
    [timings.per_second, timings.percentile(99), (cpu_micros(&shop.pid()) - cpu_before) / A_ROUND as f64]
}

/// Rounds alternate, so that the machine's own drift falls on both alike.
pub async fn against_the_baseline() {
    let ((ours, platform), (theirs, their_platform)) =
        (Shop::prepare_with_catalog(""), Shop::prepare_with_catalog(""));
    let (ours, theirs, mut rounds, mut shares) =
        (ours.on_sqlite().started(), on_the_baseline(theirs.on_sqlite()), Vec::new(), Vec::new());
    for _ in 0..5 {
        let figures = round(&ours, &platform).await;
        if let Some(theirs) = &theirs {
            shares.push(figures[2] / round(theirs, &their_platform).await[2]);
        }
        rounds.push(figures);
    }
    let [rate, p99, cpu] = [0, 1, 2].map(|column| median(rounds.iter().map(|round| round[column]).collect()));
    println!(
        "UCP: {rate:.0} flows/s, p99 {p99:.1} ms, {cpu:.0} µs of the seller's CPU each, of which 7 signatures are {:.0} µs",
        floor(0, 7)
    );
    if !shares.is_empty() {
        println!("That is {:.2} × the baseline's CPU", median(shares));
    }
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
    let first = resident_megabytes(&shop.pid());
    for reload in 1..=16 {
        let count = |health: Value| health["catalog"]["products"].as_u64();
        let more: String = (100_000..100_000 + reload).map(row).collect();
        std::fs::write(
            shop.path("products.csv"),
            format!("id,title,price,description,link,quantity\n{rows}{more}"),
        )
        .unwrap();
        eventually("the reload", async || count(shop.get("/health").await) == Some(100_000 + reload as u64))
            .await;
    }
    tokio::time::sleep(std::time::Duration::from_secs(3)).await;
    let last = resident_megabytes(&shop.pid());
    println!(
        "After 16 reloads: {last:.0} MB, {:.2} × the first load's {first:.0} MB; {:.0} MB at the peak",
        last / first,
        peak_megabytes(&shop.pid())
    );
}
