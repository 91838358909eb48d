//! The kinds of request that share the payment processor's rate limit.

/// The purpose of a request to the payment processor, which decides its share of the rate limit.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Priority {
    /// A request that is part of a charge or a capture. These never wait for the rate limiter.
    Charge,
    /// A request made for a job, a webhook or one of the merchant's commands.
    Background,
    /// A request that an untrusted visitor can cause by opening a web page.
    Visitor,
}
