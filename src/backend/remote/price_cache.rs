//! The cache of carts that a shop system has priced. Pricing is slow there, so untrusted callers are also rate-limited.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use counterfoil_verify::jose::Digest;
use governor::{DefaultDirectRateLimiter, DefaultKeyedRateLimiter, Quota, RateLimiter};
use serde::Serialize;
use tokio::sync::Semaphore;

use crate::backend::Asker;
use crate::model::{Code, Refusal};

/// How long a cart's prices are cached, and so how long a change to tax, shipping or promotions can take to show.
const QUOTE_LIFE: Duration = Duration::from_secs(600);
const QUOTES_KEPT: u64 = 2000;
/// How many carts the page of one checkout may have priced in a minute.
const PRICINGS_A_PAGE: NonZeroU32 = NonZeroU32::MIN.saturating_add(9);

pub(crate) struct PriceCache<Q> {
    quotes: moka::future::Cache<Digest, Arc<Q>>,
    strangers: DefaultDirectRateLimiter,
    by_page: DefaultKeyedRateLimiter<Digest>,
    /// The limit that the pages of all guests' checkouts share. A flood of new carts therefore blocks nobody's payment.
    guests_pages: DefaultDirectRateLimiter,
    /// The limits on concurrent requests, as [untrusted callers, trusted callers], so that the first cannot delay the
    /// second.
    at_once: [Semaphore; 2],
}

impl<Q: Send + Sync + 'static> PriceCache<Q> {
    pub fn new(per_minute: NonZeroU32) -> Self {
        Self {
            quotes: moka::future::Cache::builder().max_capacity(QUOTES_KEPT).time_to_live(QUOTE_LIFE).build(),
            strangers: RateLimiter::direct(Quota::per_minute(per_minute)),
            by_page: RateLimiter::keyed(Quota::per_minute(PRICINGS_A_PAGE)),
            guests_pages: RateLimiter::direct(Quota::per_minute(per_minute.max(PRICINGS_A_PAGE))),
            at_once: [2, 8].map(Semaphore::new),
        }
    }

    /// Returns the cached quote for `question`, or else runs `ask`. `None` means that the shop system will not sell the
    /// items, which is not cached. Identical concurrent requests share one result.
    pub async fn quote(
        &self,
        question: &impl Serialize,
        asker: Asker,
        ask: impl Future<Output = Result<Option<Q>, Refusal>>,
    ) -> Result<Option<Arc<Q>>, Refusal> {
        let [for_strangers, for_others] = &self.at_once;
        let ask = async {
            if !self.is_within_limit(asker) {
                return Err(Some(Code::RateLimited.because("The shop is pricing too many checkouts.")));
            }
            let is_trusted = matches!(asker, Asker::Known | Asker::Payer { is_listed: true, .. });
            let _turn = if is_trusted { for_others } else { for_strangers }.acquire().await;
            ask.await.map_err(Some)?.map(Arc::new).ok_or(None)
        };
        match self.quotes.try_get_with(Digest::of_json(question), ask).await {
            Ok(quote) => Ok(Some(quote)),
            Err(refusal) => Arc::unwrap_or_clone(refusal).map_or(Ok(None), Err),
        }
    }

    fn is_within_limit(&self, asker: Asker) -> bool {
        match asker {
            Asker::Known => true,
            Asker::Stranger => self.strangers.check().is_ok(),
            Asker::Payer { checkout, is_listed } => {
                self.by_page.retain_recent();
                self.by_page.check_key(&checkout).is_ok() && (is_listed || self.guests_pages.check().is_ok())
            }
        }
    }

    pub fn forget(&self) {
        self.quotes.invalidate_all();
    }
}
