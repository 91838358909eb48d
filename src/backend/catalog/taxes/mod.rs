//! Tax: the configured rules, finding those that apply at an address, and calculating what they charge.

mod calculation;
mod checks;
mod lookup;
mod rate_file;
mod rule;

pub(super) use calculation::{add_tax, keep_net_prices};
pub(super) use lookup::Taxes;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) use lookup::fuzz_rate_file;
pub(super) use rule::Place;
