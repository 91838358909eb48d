//! Fetching and caching flight fares, within the merchant's budget for paid searches.

use std::sync::Arc;
use std::time::Duration;

use counterfoil_verify::money::Currency;
use jiff::Timestamp;
use moka::future::Cache;

use super::fares::{self, Fare, Route, SerpApi};
use crate::config::{self, FareSource};
use crate::model::{Code, Refusal};
use crate::store::{self, Command, Db, Store, Tx};
use crate::util::clock::{self, Clock};

const CACHE_LIFE: Duration = Duration::from_secs(300);
const CACHED_SEARCHES: u64 = 512;

/// A cache of fare search results, keyed by route and airline codes.
type SearchCache = Cache<(Route, Vec<String>), Arc<[Fare]>>;

pub(crate) struct FareProvider {
    settings: config::Fares,
    currency: Currency,
    serpapi: Option<(SerpApi, SearchCache)>,
    store: Arc<Store>,
    clock: Clock,
}

/// The fares that a search found, and the provider that they came from.
pub(super) struct Found {
    pub fares: Arc<[Fare]>,
    pub provider: &'static str,
    /// Why made-up sample fares were returned instead of real ones from the SerpApi search service. `None` if there was
    /// no such fallback.
    pub fallback: Option<String>,
}

#[derive(Clone)]
enum FareError {
    Refused(Refusal),
    Unavailable(String),
}

/// The limit on paid fare searches that anonymous callers and unregistered buyers (guests) share in one day or month.
pub(crate) struct SearchBudget {
    pub period: &'static str,
    pub limit: u64,
    counter: String,
}

impl FareProvider {
    pub fn new(
        settings: config::Fares,
        currency: Currency,
        serpapi: Option<SerpApi>,
        store: Arc<Store>,
        clock: Clock,
    ) -> Self {
        let cache = || Cache::builder().max_capacity(CACHED_SEARCHES).time_to_live(CACHE_LIFE).build();
        Self { serpapi: serpapi.map(|source| (source, cache())), settings, currency, store, clock }
    }

    pub(super) async fn find(
        &self,
        route: &Route,
        airlines: &[String],
        is_stranger: bool,
    ) -> Result<Found, Refusal> {
        let fixture = |fallback| Found {
            fares: fares::fixture_fares(route, self.currency).into(),
            provider: "fixture",
            fallback,
        };
        let (source, cache) = match &self.serpapi {
            Some(serpapi) => serpapi,
            None if self.settings.source == FareSource::Fixture => return Ok(fixture(None)),
            None => return Err(Code::NoFlights.because("This seller does not sell flights.")),
        };
        let search = || {
            cache.try_get_with((route.clone(), airlines.to_vec()), async {
                if is_stranger {
                    let spent = self.store.run(SpendSearch(self.budgets(self.clock.now()))).await;
                    spent.unwrap_or_else(|error| Err(error.into())).map_err(FareError::Refused)?;
                }
                source.search(route, airlines).await.map(Arc::from).map_err(FareError::Unavailable)
            })
        };
        let found = match search().await.map_err(Arc::unwrap_or_clone) {
            // A known buyer may have joined an untrusted caller's search that was over budget. Retry, since that limit
            // does not apply.
            Err(FareError::Refused(_)) if !is_stranger => search().await.map_err(Arc::unwrap_or_clone),
            found => found,
        };
        match (found, self.settings.fixture_fallback) {
            (Ok(fares), true) if fares.is_empty() => Ok(fixture(Some("it found no priced flight".into()))),
            (Ok(fares), _) => Ok(Found { fares, provider: "serpapi", fallback: None }),
            (Err(FareError::Refused(refusal)), _) => Err(refusal),
            (Err(FareError::Unavailable(why)), true) => Ok(fixture(Some(why))),
            (Err(FareError::Unavailable(why)), false) => {
                Err(Code::FaresUnavailable.because(format!("The source of fares failed: {why}.")))
            }
        }
    }

    fn budgets(&self, now: Timestamp) -> [SearchBudget; 2] {
        let day = clock::day(now);
        let settings = &self.settings;
        [
            SearchBudget {
                period: "day",
                limit: settings.searches_per_day,
                counter: format!("searches/{day}"),
            },
            SearchBudget {
                period: "month",
                limit: settings.searches_per_month,
                counter: format!("searches/{}", day.strftime("%Y-%m")),
            },
        ]
    }

    /// Returns (searches used so far, budget) for the daily and then the monthly budget of paid fare searches. The list
    /// is empty if the fare source is free.
    pub async fn spending(&self) -> store::Result<Vec<(u64, SearchBudget)>> {
        if self.settings.source != FareSource::Serpapi {
            return Ok(Vec::new());
        }
        let budgets = self.budgets(self.clock.now());
        self.store
            .read(move |db: &mut Db| {
                budgets.into_iter().map(|budget| Ok((db.counter(&budget.counter)?, budget))).collect()
            })
            .await
    }
}

/// A store command that counts one paid fare search against the budgets, `[daily, monthly]`, or refuses if either is
/// used up.
struct SpendSearch([SearchBudget; 2]);

impl Command for SpendSearch {
    type Output = Result<(), Refusal>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        for SearchBudget { period, limit, counter } in &self.0 {
            if tx.counter(counter)? >= *limit {
                let why = format!(
                    "The {limit} searches a {period} that anonymous callers and guests share are used up."
                );
                return Ok(Err(Code::SearchBudgetExhausted.because(why)));
            }
        }
        self.0.iter().try_for_each(|budget| tx.count(&budget.counter, 1)).map(Ok)
    }
}
