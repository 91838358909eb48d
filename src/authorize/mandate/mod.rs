//! The kinds of authorization. Each answers checks 6 to 8 in its own way, and becomes one `Grant`.

mod ap2;
mod jws;
mod person;
mod platform;
mod reopen;
mod terms;
mod token;

pub(crate) use self::ap2::{Ap2Mandate, Chains};
pub(crate) use jws::JwsMandate;
pub(crate) use reopen::reopen;
pub(crate) use terms::{Mandate, check_cap};
pub(crate) use token::OperatorToken;
