//! Measures how fast the seller refuses oversized requests, and how it copes with a flood.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};

use crate::process::peak_megabytes;
use crate::support::*;
use crate::wire::{self, Line, Timings, post};

const FLOOD: Duration = Duration::from_secs(60);

pub async fn limits() {
    let (shop, platform) = Shop::prepare_with_catalog("");
    let shop = shop.on_sqlite().started_within(128);
    let mut slowest = BTreeMap::new();
    for _ in 0..20 {
        for excess in shop.excesses(&platform).await {
            let request = post(excess.path, &excess.headers, &excess.body);
            let start = Instant::now();
            let mut line = Line::open(&shop).await.unwrap();
            let (_, refusal) = line.ask(&request).await.unwrap();
            assert!(refusal.contains(excess.limit), "{refusal} does not name {}", excess.limit);
            let slowest = slowest.entry(excess.limit).or_insert(Duration::ZERO);
            *slowest = start.elapsed().max(*slowest);
        }
    }
    slowest.iter().for_each(|(limit, time)| println!("At most {time:.1?}: {limit}"));
}

pub async fn flood() {
    allow_many_connections();
    let bomb = |objects| post("/v1/create_checkout", &[], &format!("[{}0]", r#"{"":0},"#.repeat(objects)));
    let stalled = |padding, sent: usize| {
        let mut request =
            post("/v1/create_checkout", &[("x-padding", "a".repeat(padding))], &" ".repeat(sent + 1));
        request.pop();
        request
    };
    let forged = |shop: &Shop, quote: &Quote| {
        wire::call(
            &changed(&shop.draft(), json!({"/payment_hop/forged": true})).request(Form::Ap2, quote).unwrap(),
        )
    };
    let on = "[limits]";
    let off = "[limits]\nrequests_per_second = 0";
    run("One client, with the default limits", on, |shop, quote| vec![(256, forged(shop, quote), true)])
        .await;
    run("Forged mandates, with no rate limit", off, |shop, quote| vec![(700, forged(shop, quote), true)])
        .await;
    run("JSON bombs, large pages and stalled uploads, with no rate limit", off, |_, _| {
        let page = wire::get("/ledger?limit=1000");
        vec![
            (50, bomb(37_000), true),
            (50, bomb(7_999), true),
            (400, bomb(60), true),
            (100, page.repeat(8), false),
            (400, stalled(0, 250_000), false),
            (750, stalled(16_000, 16_000), false),
            (750, stalled(0, 16_000), false),
        ]
    })
    .await;
}

/// Floods a fresh seller, then prints its peak memory, its replies and how soon it sold again. Each item of `loads` is
/// a number of connections, the request that they send, and whether they read the replies.
async fn run(name: &str, tables: &str, loads: impl Fn(&Shop, &Quote) -> Vec<(usize, Vec<u8>, bool)>) {
    let shop = Shop::prepare(tables).on_sqlite().started();
    let loads = loads(&shop, &shop.quote().await);
    let statuses = RefCell::new(BTreeMap::new());
    let millis = RefCell::new(Vec::new());
    let purchase = crate::checkouts::mint(&shop, 1).await.remove(0);
    let press = async |request: &[u8], reads: bool| {
        while let Ok(mut line) = Line::open(&shop).await {
            if !reads {
                let _ = line.0.write_all(request).await;
                tokio::time::sleep(Duration::from_secs(5)).await;
                let _ = line.0.read_u8().await;
                continue;
            }
            while let (start, Ok((status, _))) = (Instant::now(), line.ask(request).await) {
                *statuses.borrow_mut().entry(status).or_insert(0) += 1;
                if matches!(status, 429 | 503) {
                    millis.borrow_mut().push(start.elapsed().as_secs_f64() * 1e3);
                }
            }
        }
    };
    let all = loads
        .iter()
        .flat_map(|(connections, request, reads)| (0..*connections).map(|_| press(request, *reads)));
    tokio::time::timeout(FLOOD, futures_util::future::join_all(all)).await.unwrap_err();

    let stopped = Instant::now();
    while !Line::open(&shop).await.unwrap().ask(&purchase).await.is_ok_and(|(status, _)| status == 200) {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    println!(
        "{name}: {:.0} MB; a purchase was made {:.0?} after it stopped",
        peak_megabytes(&shop.pid()),
        stopped.elapsed()
    );
    println!("  Replies by status: {:?}", statuses.into_inner());
    let mut shed = Timings { per_second: 0.0, millis: millis.into_inner() };
    if !shed.millis.is_empty() {
        println!("  Shed in p50 {:.1} ms, p99 {:.1} ms", shed.percentile(50), shed.percentile(99));
    }
}
