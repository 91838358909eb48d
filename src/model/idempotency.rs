//! The stored results of requests with an idempotency key, so that a retry gets the same answer.

use super::id::QuoteId;
use super::{AttemptRecord, RefusalReply, Session};

/// What the database knows about earlier use of an idempotency key.
pub(crate) enum IdempotencyRecord {
    Unused,
    OtherRequest,
    Answered(QuoteId, Answer),
    /// The key's request started this payment attempt, so the attempt's outcome is the answer.
    Attempt(Box<AttemptRecord>),
    /// The key was used but has no answer any more: its payment attempt was abandoned, or its reply has been purged.
    Lapsed,
}

/// The stored answer to a request that changed a checkout, for replay when the request is retried.
#[derive(Clone)]
pub(crate) enum Answer {
    /// The reply exactly as the API rendered it, to be sent again unchanged.
    Rendered(String),
    /// The request succeeded, and the reply is the checkout in its current state.
    Checkout,
    /// The request was refused. The checkout that was returned with the refusal is included if it
    /// was small enough to store.
    Refused(Box<RefusalReply>, Option<Box<Session>>),
}
