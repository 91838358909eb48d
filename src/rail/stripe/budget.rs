//! Rate limiting of requests to Stripe, whose limit is shared by the whole account.
//!
//! Charges never wait. Visitors and background work each have their own share, so neither can starve the other. Both
//! pause whenever Stripe answers 429, which also allows for other instances and other programs on the account.

use std::num::NonZeroU32;
use std::time::Duration;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::model::RailMode;
use crate::rail::Priority;

/// How long requests to Stripe for web visitors and background jobs pause after a 429. The pause outlasts a charge's
/// retries, so that charges have the rate limit to themselves.
const PAUSE_AFTER_429: Duration = Duration::from_millis(1500);
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// The rate limiters for requests to Stripe.
pub(super) struct Budget {
    visitors: DefaultDirectRateLimiter,
    background: DefaultDirectRateLimiter,
    paused_until: Mutex<Instant>,
}

/// The error for a request to Stripe that was not sent, because it waited too long for its share of the rate limit.
#[derive(thiserror::Error, Debug)]
#[error("too many calls to Stripe are waiting")]
pub(super) struct Exhausted;

impl Budget {
    /// Creates the rate limiters for `mode`. Stripe allows 100 requests a second with a live key, and 25 with a test
    /// key.
    pub fn new(mode: RailMode) -> Self {
        let (visitors, background) = if mode.is_live() { (25, 15) } else { (10, 6) };
        let share =
            |calls| RateLimiter::direct(Quota::per_second(NonZeroU32::new(calls).unwrap_or(NonZeroU32::MIN)));
        Self { visitors: share(visitors), background: share(background), paused_until: Instant::now().into() }
    }

    pub async fn wait_for_turn(&self, priority: Priority) -> Result<(), Exhausted> {
        let share = match priority {
            Priority::Charge => return Ok(()),
            Priority::Background => &self.background,
            Priority::Visitor => &self.visitors,
        };
        let turn = async {
            let paused_until = *self.paused_until.lock();
            tokio::time::sleep_until(paused_until).await;
            share.until_ready().await;
        };
        tokio::time::timeout(LONGEST_WAIT, turn).await.map_err(|_| Exhausted)
    }

    pub fn note_rate_limit(&self) {
        *self.paused_until.lock() = Instant::now() + PAUSE_AFTER_429;
    }
}
