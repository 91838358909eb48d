//! The source of the current time and of new ids. Code that the simulation runs takes both from here, so that it can
//! control them.

use std::sync::Arc;

use counterfoil_verify::jose::Digest;
use jiff::{SignedDuration, Timestamp};
use uuid::Uuid;

#[derive(Clone)]
pub(crate) struct Clock {
    pub time: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    /// The source of random UUIDs, each with 122 random bits.
    pub random: Arc<dyn Fn() -> Uuid + Send + Sync>,
}

impl Clock {
    pub fn system() -> Self {
        Self { time: Arc::new(Timestamp::now), random: Arc::new(Uuid::new_v4) }
    }

    pub fn now(&self) -> Timestamp {
        (self.time)()
    }

    /// Generates an id from a version 7 UUID. It starts with a timestamp, so new rows are adjacent in a database index.
    pub fn fresh<Id: From<Uuid>>(&self) -> Id {
        let [a, b, c, d, e, f, _, g, _, h, i, j, ..] = self.secret().into_bytes();
        let milliseconds = self.now().as_millisecond().cast_unsigned();
        uuid::Builder::from_unix_timestamp_millis(milliseconds, &[a, b, c, d, e, f, g, h, i, j])
            .into_uuid()
            .into()
    }

    pub fn secret(&self) -> Uuid {
        (self.random)()
    }
}

pub(crate) fn after(now: Timestamp, pause: SignedDuration) -> Timestamp {
    now.saturating_add(pause).unwrap_or(now)
}

/// Returns the calendar date of `at` in UTC.
pub(crate) fn day(at: Timestamp) -> jiff::civil::Date {
    jiff::tz::Offset::UTC.to_datetime(at).date()
}

/// Returns a retry time with jitter: `now` plus 75% to 125% of `pause`, so that simultaneous
/// failures are not all retried together.
///
/// The jitter is derived from `what` and `tries`, which keeps a simulation repeatable.
pub(crate) fn after_about(now: Timestamp, pause: SignedDuration, what: &str, tries: u64) -> Timestamp {
    let share = 384 + i32::from(Digest::of(format!("{what} {tries}")).bytes()[0]);
    after(now, pause * share / 512)
}
