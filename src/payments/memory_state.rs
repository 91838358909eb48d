//! How far this instance has got with the check for forgotten payments.

use std::sync::atomic::AtomicU64;

use jiff::Timestamp;

use super::scan::Scan;
use crate::model::id::AccountId;

#[derive(Default)]
pub(super) struct MemoryCheck {
    pub passed: parking_lot::Mutex<Option<Passed>>,
    /// Held for one turn, so that buyers who arrive together share it.
    pub progress: tokio::sync::Mutex<Progress>,
    pub turns: AtomicU64,
}

#[derive(Clone)]
pub(super) struct Passed {
    pub account: Option<AccountId>,
    /// A later restore calls for a new check.
    pub restored_at: Option<Timestamp>,
}

/// It is not stored, since a restored cursor would skip the very payments that the restore lost.
#[derive(Default)]
pub(super) struct Progress {
    pub scan: Option<Scan>,
    pub retry_at: Timestamp,
}
