use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::jose::Digest;

/// The seller's one source of time, so that a simulation can supply its own.
#[derive(Clone)]
pub(crate) struct Clock(pub Arc<dyn Fn() -> Timestamp + Send + Sync>);

impl Clock {
    pub fn system() -> Self {
        Self(Arc::new(Timestamp::now))
    }

    pub fn now(&self) -> Timestamp {
        (self.0)()
    }
}

/// The calendar day in UTC.
pub(crate) fn day(at: Timestamp) -> jiff::civil::Date {
    jiff::tz::Offset::UTC.to_datetime(at).date()
}

/// When to try again: after 75% to 125% of `pause`, so that what failed together does not come back together.
///
/// The share follows from what is retried and how often, which keeps a simulation repeatable.
pub(crate) fn after_about(now: Timestamp, pause: SignedDuration, what: &str, tries: u64) -> Timestamp {
    let share = 384 + i32::from(Digest::of(format!("{what} {tries}")).bytes()[0]);
    now.saturating_add(pause * share / 512).unwrap_or(now)
}
