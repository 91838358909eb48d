//! Getting fares, without spending more on searches than the merchant allows.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use moka::future::Cache;
use serde_json::{Value, json};

use super::caller::Caller;
use super::{Code, Refusal, Seller};
use crate::clock;
use crate::config::{Config, FareSource};
use crate::fares::{self, Fare, Route, SerpApi};
use crate::store::{self, Db};

const CACHE_LIFE: Duration = Duration::from_secs(300);
const CACHED_SEARCHES: u64 = 512;

pub(super) enum Source {
    Fixture,
    None,
    SerpApi(Box<SerpApi>, Cache<(Route, Vec<String>), Arc<[Fare]>>),
}

/// Fares, and whose they are.
pub(super) struct Found {
    pub fares: Arc<[Fare]>,
    pub provider: &'static str,
    pub fallback: Option<Value>,
}

#[derive(Clone)]
enum Miss {
    Refused(Refusal),
    Unavailable(String),
}

impl Source {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        Ok(match config.fares.source {
            FareSource::Fixture => Self::Fixture,
            FareSource::None => Self::None,
            FareSource::Serpapi => {
                let cache = Cache::builder().max_capacity(CACHED_SEARCHES).time_to_live(CACHE_LIFE).build();
                Self::SerpApi(Box::new(SerpApi::new(config)?), cache)
            }
        })
    }
}

pub(super) async fn find(
    seller: &Seller,
    route: &Route,
    airlines: &[String],
    caller: &Caller,
) -> Result<Found, Refusal> {
    let fixture = |fallback| Found {
        fares: fares::fixture_fares(route, seller.config.merchant.currency).into(),
        provider: "fixture",
        fallback,
    };
    let (source, cache) = match &seller.fares {
        Source::None => return Err(Code::NoFlights.because("This seller does not sell flights.")),
        Source::Fixture => return Ok(fixture(None)),
        Source::SerpApi(source, cache) => (source, cache),
    };
    let is_stranger = matches!(caller, Caller::Anonymous) || caller.guest().is_some();
    let search = || {
        cache.try_get_with((route.clone(), airlines.to_vec()), async {
            if is_stranger {
                spend_one_search(seller).await.map_err(Miss::Refused)?;
            }
            source.search(route, airlines).await.map(Arc::from).map_err(Miss::Unavailable)
        })
    };
    let found = match search().await.map_err(Arc::unwrap_or_clone) {
        // A known buyer can have been waiting on a stranger's search, whose refusal is not its own.
        Err(Miss::Refused(_)) if !is_stranger => search().await.map_err(Arc::unwrap_or_clone),
        found => found,
    };
    let stand_in = |reason: &str| fixture(Some(json!({"from": "serpapi", "reason": reason})));
    match (found, seller.config.fares.fixture_fallback) {
        (Ok(fares), true) if fares.is_empty() => Ok(stand_in("it found no priced flight")),
        (Ok(fares), _) => Ok(Found { fares, provider: "serpapi", fallback: None }),
        (Err(Miss::Refused(refusal)), _) => Err(refusal),
        (Err(Miss::Unavailable(why)), true) => Ok(stand_in(&why)),
        (Err(Miss::Unavailable(why)), false) => {
            Err(Code::FaresUnavailable.because(format!("The source of fares failed: {why}.")))
        }
    }
}

/// Each period's name, its counter and its limit.
fn budgets(config: &Config, now: Timestamp) -> [(&'static str, String, u64); 2] {
    let day = clock::day(now);
    [
        ("day", format!("searches/{day}"), config.fares.searches_per_day),
        ("month", format!("searches/{}", day.strftime("%Y-%m")), config.fares.searches_per_month),
    ]
}

async fn spend_one_search(seller: &Seller) -> Result<(), Refusal> {
    let budgets = budgets(&seller.config, seller.clock.now());
    let spent = seller.store.write(move |tx| {
        for (period, counter, limit) in &budgets {
            if tx.counter(counter)? >= *limit {
                let why = format!(
                    "The {limit} searches a {period} that anonymous callers and guests share are used up."
                );
                return Ok(Err(Code::SearchBudgetExhausted.because(why)));
            }
        }
        budgets.iter().try_for_each(|(_, counter, _)| tx.count(counter, 1)).map(Ok)
    });
    spent.await?
}

/// For `/health`; `None` where searches are free.
pub(super) fn budget_report(seller: &Seller, db: &mut Db) -> store::Result<Option<Value>> {
    if seller.config.fares.source != FareSource::Serpapi {
        return Ok(None);
    }
    let report = |(period, counter, limit): (_, String, _)| {
        Ok((period, json!({"used": db.counter(&counter)?, "limit": limit})))
    };
    budgets(&seller.config, seller.clock.now())
        .into_iter()
        .map(report)
        .collect::<store::Result<Value>>()
        .map(Some)
}
