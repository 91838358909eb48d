//! Measures UCP checkouts on one, two and three instances, with a network's delay before their PostgreSQL.

use std::time::Duration;

use futures_util::future::join_all;

use crate::meter::median;
use crate::on_the_baseline;
use crate::shop::sell;
use crate::support::*;

const DELAY: Duration = Duration::from_millis(1);
const ROUND_SECONDS: f64 = 2.0;
const ROUNDS: usize = 5;

/// Some instances of one seller.
struct Seller {
    name: String,
    instances: Vec<Shop>,
    platform: Platform,
    proxy: Option<Proxy>,
}

impl Seller {
    fn start(name: &str, count: usize, is_delayed: bool, start: fn(Shop) -> Option<Shop>) -> Option<Self> {
        let (mut shop, platform) = Shop::prepare_with_catalog("");
        let url = shop.postgres_url()?;
        let proxy = is_delayed.then(|| Proxy::start(url, DELAY));
        if let Some(proxy) = &proxy {
            shop = shop.through(proxy);
        }
        let first = start(shop)?;
        let mut instances: Vec<_> = (1..count).map(|_| first.another_instance()).collect();
        instances.push(first);
        Some(Self { name: format!("{name}, {count} instance(s)"), instances, platform, proxy })
    }

    /// Sells over `connections`, shared evenly among the instances. Returns the sales per second, and the microseconds
    /// that each sale held the write lock.
    async fn round(&self, connections: usize) -> [f64; 2] {
        self.proxy.iter().for_each(|proxy| drop(proxy.take()));
        let count = self.instances.len();
        let shares = self.instances.iter().enumerate().map(|(index, shop)| {
            sell(shop, &self.platform, (connections + index) / count, |_, seconds| seconds < ROUND_SECONDS)
        });
        let timings = join_all(shares).await;
        let sales: usize = timings.iter().map(|timings| timings.millis.len()).sum();
        let held: Duration = self.proxy.iter().flat_map(Proxy::take).map(|batch| batch.held).sum();
        [timings.iter().map(|timings| timings.per_second).sum(), held.as_secs_f64() * 1e6 / sales as f64]
    }
}

pub async fn run() {
    let ours = |shop: Shop| Some(shop.started());
    let sellers = [
        Seller::start("1 ms", 1, true, ours),
        Seller::start("1 ms", 2, true, ours),
        Seller::start("1 ms", 3, true, ours),
        Seller::start("No delay or proxy", 1, false, ours),
        Seller::start("The baseline at 1 ms", 1, true, on_the_baseline),
        Seller::start("The baseline at 1 ms", 2, true, on_the_baseline),
    ];
    let sellers: Vec<_> = sellers.into_iter().flatten().collect();
    if sellers.is_empty() {
        return println!("Skipped: COUNTERFOIL_TEST_POSTGRES is not set.");
    }
    for connections in [4, 32, 64] {
        let mut rounds = vec![Vec::new(); sellers.len()];
        for _ in 0..ROUNDS {
            for (seller, rounds) in sellers.iter().zip(&mut rounds) {
                rounds.push(seller.round(connections).await);
            }
        }
        println!("Over {connections} connections:");
        for (seller, own) in sellers.iter().zip(&rounds) {
            let [rate, held] = [0, 1].map(|column| median(own.iter().map(|round| round[column]).collect()));
            let share = median(own.iter().zip(&rounds[0]).map(|(own, first)| own[0] / first[0]).collect());
            print!("  {}: {rate:.0} sales/s, {share:.2} × the first line", seller.name);
            if held > 0.0 {
                print!(
                    ". A sale holds the lock for {held:.0} µs, so one ledger tops out at {:.0}/s",
                    1e6 / held
                );
            }
            println!();
        }
    }
}
