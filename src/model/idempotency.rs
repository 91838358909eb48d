//! A key has one answer.

use super::id::QuoteId;
use super::{AttemptRecord, RefusalReply, Session};

/// What a key was used for before.
pub(crate) enum IdempotencyRecord {
    Unused,
    OtherRequest,
    Answered(QuoteId, Answer),
    /// It reached the rail with this attempt, whose end is its answer.
    Attempt(Box<AttemptRecord>),
    /// It has no answer now: its attempt was never taken, or its reply has been purged.
    Lapsed,
}

/// How a write to a checkout was answered.
#[derive(Clone)]
pub(crate) enum Answer {
    /// The door's own text, passed through.
    Rendered(String),
    /// It succeeded, and the checkout as it now stands is the reply.
    Checkout,
    /// With the checkout that was shown beside it, if that was small enough to keep.
    Refused(Box<RefusalReply>, Option<Box<Session>>),
}
