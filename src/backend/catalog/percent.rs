//! Percentages for tax rates and discounts.

use anyhow::anyhow;
use rust_decimal::prelude::ToPrimitive as _;
use rust_decimal::{Decimal, RoundingStrategy};

use crate::config::Figure;

/// A percentage from 0 to 100. Amounts calculated from it are rounded to the nearest minor unit, with halves rounded
/// up.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Percent(Decimal);

impl Percent {
    pub fn read(Figure(text): &Figure, owner: &str) -> anyhow::Result<Self> {
        let number = text.trim().trim_end_matches('%').trim().replace(',', ".").parse().ok();
        let number = number.filter(|number: &Decimal| {
            (Decimal::ZERO..=Decimal::ONE_HUNDRED).contains(number) && number.scale() <= 6
        });
        number.map(Self).ok_or_else(|| anyhow!("{owner}: percent {text:?} must be a number from 0 to 100"))
    }

    pub fn of(self, minor: u64) -> u64 {
        self.share(minor, Decimal::ONE_HUNDRED)
    }

    /// Returns the tax contained in a tax-inclusive amount, using this percentage as the tax rate.
    pub fn within(self, minor: u64) -> u64 {
        self.share(minor, Decimal::ONE_HUNDRED + self.0)
    }

    fn share(self, minor: u64, whole: Decimal) -> u64 {
        let exact = Decimal::from(minor) * self.0 / whole;
        exact.round_dp_with_strategy(0, RoundingStrategy::MidpointAwayFromZero).to_u64().unwrap_or(minor)
    }
}

impl std::fmt::Display for Percent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.normalize().fmt(f)
    }
}
