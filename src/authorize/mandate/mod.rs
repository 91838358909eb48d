//! The kinds of authorization. Each answers checks 6 to 8 in its own way, and becomes one `Grant`.

mod ap2;
mod jws;
mod person;
mod platform;
mod reopen;
mod root;
mod terms;
mod token;

pub(crate) use self::ap2::{Ap2Mandate, Chains, Presented, ReleasedToken};
pub(crate) use jws::JwsMandate;
pub(super) use platform::daily_quota;
pub(crate) use reopen::reopen;
pub(crate) use root::PlatformKeys;
pub(crate) use terms::{Mandate, check_cap};
pub(crate) use token::OperatorToken;
