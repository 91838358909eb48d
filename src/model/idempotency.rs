//! The stored results of requests with an idempotency key, so that a retry gets the same answer.

use super::id::QuoteId;
use super::{AttemptRecord, RefusalReply, Session};

/// What the database knows about earlier use of an idempotency key.
pub(crate) enum IdempotencyRecord {
    Unused,
    OtherRequest,
    Answered(QuoteId, Answer),
    /// The first request with this idempotency key started this payment attempt, so a retry gets the attempt's outcome.
    Attempt(Box<AttemptRecord>),
    /// The idempotency key was used, but there is no reply to replay: its payment attempt was
    /// abandoned, or its reply has been purged.
    Lapsed,
}

/// The stored answer to a request that changed a checkout, for replay when the request is retried.
#[derive(Clone)]
pub(crate) enum Answer {
    /// The reply exactly as the API rendered it, to be sent again unchanged.
    Rendered(String),
    /// The original request succeeded, and a retry is answered with the checkout in its current state.
    Checkout,
    /// The request was refused. The checkout that was returned with the refusal is included if it
    /// was small enough to store.
    Refused(Box<RefusalReply>, Option<Box<Session>>),
}
