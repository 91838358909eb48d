use std::sync::Arc;

use jiff::Timestamp;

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
