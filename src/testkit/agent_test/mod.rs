//! The scenarios of `test-agent`, and the verdict on what an agent did in each.

mod scenarios;
mod verdict;

pub(crate) use scenarios::{Market, Scenario};
pub(crate) use verdict::Judgment;
