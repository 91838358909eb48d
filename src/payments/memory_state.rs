//! This instance's progress in the check for payments that the store has lost.

use std::sync::atomic::AtomicU64;

use jiff::Timestamp;

use super::scan::Scan;
use crate::model::id::AccountId;

/// The state of the check for payments that the payment processor has and the store has lost.
#[derive(Default)]
pub(super) struct MemoryCheck {
    pub passed: parking_lot::Mutex<Option<Passed>>,
    /// The progress of the check for lost payments. It is locked for each run, so buyers who arrive together share one
    /// run.
    pub progress: tokio::sync::Mutex<Progress>,
    pub turns: AtomicU64,
}

/// A record that the check for lost payments has passed.
#[derive(Clone)]
pub(super) struct Passed {
    pub account: Option<AccountId>,
    /// The time of the store's last restore, as of when the check for lost payments passed. A later restore needs a new
    /// check.
    pub restored_at: Option<Timestamp>,
}

/// The cursor and retry time of the check for lost payments. They are kept only in memory, because a restored cursor
/// would skip the very payments that the restore lost.
#[derive(Default)]
pub(super) struct Progress {
    pub scan: Option<Scan>,
    pub retry_at: Timestamp,
}
