//! The kinds of call that share the rail's rate limit.

/// Why a call is made, which decides its share of the rail's rate limit.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Priority {
    /// Charging or capturing. These calls never wait.
    Charge,
    /// Jobs, events and the merchant's own commands.
    Background,
    /// Anything that a stranger can cause by opening a page.
    Visitor,
}
