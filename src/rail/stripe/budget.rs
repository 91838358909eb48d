//! The budget for calls to Stripe, whose rate limit the whole account shares.
//!
//! Charges never wait. Visitors and background work each have a share of their own, so neither can starve the other.
//! Both stand back whenever Stripe answers 429, which also covers other instances and other programs on the account.

use std::num::NonZeroU32;
use std::time::Duration;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::model::RailMode;
use crate::rail::Priority;

/// Longer than a charge's own retries, so that those find the limit free.
const PAUSE_AFTER_429: Duration = Duration::from_millis(1500);
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub(super) struct Budget {
    visitors: DefaultDirectRateLimiter,
    background: DefaultDirectRateLimiter,
    paused_until: Mutex<Instant>,
}

/// The call was not made, since its share stayed used up for too long.
#[derive(thiserror::Error, Debug)]
#[error("too many calls to Stripe are waiting")]
pub(super) struct Exhausted;

impl Budget {
    /// Stripe allows 100 calls a second with a live key, and 25 with a test key.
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
