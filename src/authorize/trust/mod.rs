//! The parties whose keys the merchant trusts, and what they have revoked.

mod authority;
mod guests;
mod keys;
mod parties;
mod status_list;

pub(crate) use authority::{Authority, Conventions};
pub(crate) use parties::{Trust, TrustSettings};
