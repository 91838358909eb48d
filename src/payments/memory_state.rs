//! This instance's progress in the check for payments that the store has lost.

use std::sync::atomic::AtomicU64;

use jiff::Timestamp;

use super::scan::Scan;
use crate::model::id::AccountId;

/// The state of the startup check for payments that the payment processor has but the database has lost, as after a
/// restore from backup.
#[derive(Default)]
pub(super) struct MemoryCheck {
    pub passed: parking_lot::Mutex<Option<Passed>>,
    /// The progress of the check for payments missing from the database. The lock is held during each run of the check,
    /// so concurrent purchases share one run.
    pub progress: tokio::sync::Mutex<Progress>,
    pub turns: AtomicU64,
}

/// A record that the startup check for payments missing from the database has passed, and for which processor account.
#[derive(Clone)]
pub(super) struct Passed {
    pub account: Option<AccountId>,
    /// When the database was last restored from backup, as known when the check for lost payments passed. A later
    /// restore needs a new check.
    pub restored_at: Option<Timestamp>,
}

/// The cursor and retry time of the check for payments missing from the database. They are kept only in memory, because
/// a cursor restored from backup would skip the payments that the restore lost.
#[derive(Default)]
pub(super) struct Progress {
    pub scan: Option<Scan>,
    pub retry_at: Timestamp,
}
