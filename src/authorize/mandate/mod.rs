//! Check 5 for each kind of authorization: finding the trusted key, verifying the signatures, and building the `Grant`.

mod ap2;
mod jws;
mod root;
mod token;
mod unsigned;
mod verified;

pub(crate) use ap2::{Chains, PresentedPair, ReleasedToken, verify as verify_pair};
pub(super) use jws::verify as verify_jws;
pub(crate) use root::PlatformKeys;
pub(crate) use token::OperatorToken;
pub(super) use unsigned::{by_person, by_platform, daily_quota};
pub(super) use verified::VerifiedMandate;
