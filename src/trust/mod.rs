//! Whose keys we believe, and what they have revoked.

mod guests;
mod keys;
mod parties;

pub(crate) use parties::{Authority, Trust, TrustSettings};
