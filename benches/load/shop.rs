//! Measures complete UCP checkouts in a shop.

use crate::meter::median;
use crate::process::cpu_micros;
use crate::support::*;
use crate::wire::{Timings, drive_while, post};
use crate::{floor, on_the_baseline};

const A_ROUND: usize = 6000;

/// Creates and completes checkouts as a listed platform, without mandates, for as long as `goes_on(sales, seconds)`.
pub async fn sell(
    shop: &Shop,
    platform: &Platform,
    connections: usize,
    goes_on: impl Fn(usize, f64) -> bool,
) -> Timings {
    let cart = cart("tea", 1).to_string();
    let card = paying_with("card").to_string();
    drive_while(shop, connections, goes_on, async |line, _| {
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
    .await
}

/// Runs one round. Returns checkouts per second, p99 latency in milliseconds, and the seller's CPU microseconds per
/// checkout.
async fn round(shop: &Shop, platform: &Platform) -> [f64; 3] {
    let cpu_before = cpu_micros(&shop.pid());
    let mut timings = sell(shop, platform, 64, |sales, _| sales < A_ROUND).await;
    [timings.per_second, timings.percentile(99), (cpu_micros(&shop.pid()) - cpu_before) / A_ROUND as f64]
}

/// Benchmarks UCP checkouts against the baseline build. Their rounds alternate, so that changes in the machine's speed
/// affect both equally.
pub async fn against_the_baseline() {
    let (ours, platform) = Shop::prepare_with_catalog("");
    let (theirs, their_platform) = Shop::prepare_with_catalog("");
    let ours = ours.on_sqlite().started();
    let theirs = on_the_baseline(theirs.on_sqlite());
    let mut rounds = Vec::new();
    let mut shares = Vec::new();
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
