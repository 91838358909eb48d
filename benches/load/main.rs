//! Load benchmarks that drive the release binary over HTTP, on Linux only. Name the parts to run, or none for all.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a benchmark fails by panicking")]

mod abuse;
mod catalog;
mod checkouts;
mod instances;
mod ledger;
#[path = "../meter/mod.rs"]
mod meter;
mod orders;
mod process;
mod shop;
#[path = "../../tests/it/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod support;
mod uses;
mod wire;

const PARTS: [&str; 14] = [
    "quick",
    "uses",
    "instances",
    "few",
    "sqlite",
    "revocation",
    "postgres",
    "ucp",
    "catalog",
    "orders",
    "ledger",
    "limits",
    "flood",
    "million",
];

/// Returns the CPU microseconds that this many bare ES256 verifications and signatures cost. It cycles through 256
/// distinct signatures, because no signature repeats under real load.
fn floor(verifications: u32, signatures: u32) -> f64 {
    meter::floor_over(256, verifications, signatures)
}

/// Returns the path of the earlier build to compare against, from `COUNTERFOIL_BASELINE`.
fn baseline() -> Option<std::path::PathBuf> {
    let binary = std::env::var_os("COUNTERFOIL_BASELINE").and_then(|path| std::path::absolute(path).ok());
    if binary.is_none() {
        println!("Not compared: COUNTERFOIL_BASELINE is not set.");
    }
    binary
}

fn on_the_baseline(mut shop: support::Shop) -> Option<support::Shop> {
    shop.binary = baseline()?;
    // The `alerts` command came after release 0.2.
    let help = std::process::Command::new(&shop.binary).args(["alerts", "--help"]).output().unwrap();
    shop.is_old_release = !help.status.success();
    Some(shop.started())
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let named: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    for part in if named.is_empty() { PARTS.map(str::to_owned).into() } else { named } {
        println!("\n== {part}");
        match part.as_str() {
            "quick" => {
                let bytes = checkouts::quickly().await;
                meter::pair::ordinary();
                shop::against_the_baseline().await;
                println!("{:.1} KB stored for a search and a purchase", bytes / 1e3);
            }
            "uses" => uses::worn_against_new().await,
            "instances" => instances::run().await,
            "few" => checkouts::few_at_once().await,
            "sqlite" => checkouts::on_sqlite().await,
            "revocation" => checkouts::with_revocation().await,
            "postgres" => checkouts::on_postgres().await,
            "million" => checkouts::with_a_million_entries().await,
            "ucp" => shop::against_the_baseline().await,
            "catalog" => catalog::run().await,
            "orders" => orders::run().await,
            "ledger" => ledger::run().await,
            "limits" => abuse::limits().await,
            "flood" => abuse::flood().await,
            _ => panic!("the parts are {}", PARTS.join(", ")),
        }
    }
}
