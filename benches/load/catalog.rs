//! Measures loading, searching and reloading a large catalog.

use std::path::Path;
use std::time::Instant;

use crate::meter::median;
use crate::process::{peak_megabytes, resident_megabytes};
use crate::support::*;
use crate::wire::{drive, post};

const HEADER: &str = "id,title,price,description,link,quantity,item_group_id,size\n";

/// Returns one CSV row of a generated catalog that has four variants per product. Release 0.1 ignores the last two
/// columns, and so treats each row as a product.
fn row(number: usize) -> String {
    const WORDS: [&str; 17] = [
        "blue", "red", "green", "small", "large", "steel", "oak", "glass", "wool", "linen", "mug", "pot",
        "lamp", "chair", "rug", "plate", "vase",
    ];
    let product = number / 4;
    let size = ["S", "M", "L", "XL"][number % 4];
    let [a, b, c] = [1, 17, 289].map(|step| WORDS[product / step % WORDS.len()]);
    format!(
        "sku-{number},{a} {b} {c} no. {product},{}.50,\"A handmade {c} in {a}, made to last\",https://shop.example/{number},100,p{product},{size}\n",
        number % 900
    )
}

fn write(shop: &Shop, variants: usize) {
    std::fs::write(
        shop.path("products.csv"),
        HEADER.to_owned() + &(0..variants).map(row).collect::<String>(),
    )
    .unwrap();
}

/// Returns the milliseconds that a catalog of this size adds to startup, and the peak memory in megabytes. Startup ends
/// when the seller reports that it is ready.
fn load(binary: Option<&Path>, variants: usize) -> (f64, f64) {
    let mut shop = Shop::prepare_with_catalog("").0.on_sqlite();
    shop.binary = binary.map_or(shop.binary.clone(), Into::into);
    let mut shop = shop.started();
    let start = |shop: &mut Shop| {
        shop.kill();
        let begun = Instant::now();
        shop.restart();
        begun.elapsed().as_secs_f64() * 1e3
    };
    let empty = median((0..5).map(|_| start(&mut shop)).collect());
    write(&shop, variants);
    (median((0..5).map(|_| start(&mut shop)).collect()) - empty, peak_megabytes(&shop.pid()))
}

pub async fn run() {
    let [(some, memory), (many, more_memory)] = [100_000, 1_000_000].map(|variants| load(None, variants));
    println!("100,000 variants load in {some:.0} ms, with a peak of {memory:.0} MB");
    println!(
        "1,000,000 load in {many:.0} ms, which is {:.1} × as long, with a peak of {more_memory:.0} MB",
        many / some
    );
    if let Some(baseline) = crate::baseline() {
        let (theirs, _) = load(Some(&baseline), 100_000);
        println!(
            "The baseline loads the 100,000 in {theirs:.0} ms, so we take {:.2} × as long",
            some / theirs
        );
    }

    let (shop, platform) = Shop::prepare_with_catalog("");
    write(&shop, 100_000);
    let shop = shop.on_sqlite().started();
    for query in ["sku-77777", "blue steel mug", "handmade", "a large handmade red lamp made of oak to last"]
    {
        let search = post("/ucp/catalog/search", &platform.headers(), &json!({"query": query}).to_string());
        let mut timings =
            drive(&shop, 1, 100, async |line, _| assert!(line.expect(&search, 200).await.contains("sku-")))
                .await;
        println!("p50 {:.1} ms, p99 {:.1} ms: {query}", timings.percentile(50), timings.percentile(99));
    }
    let first = resident_megabytes(&shop.pid());
    for variants in 100_001..=100_016 {
        write(&shop, variants);
        eventually("the reload", async || shop.get("/health").await["catalog"]["variants"] == variants).await;
    }
    tokio::time::sleep(std::time::Duration::from_secs(3)).await;
    let last = resident_megabytes(&shop.pid());
    println!(
        "After 16 reloads: {last:.0} MB, {:.2} × the first load's {first:.0} MB; {:.0} MB at the peak",
        last / first,
        peak_megabytes(&shop.pid())
    );
}
