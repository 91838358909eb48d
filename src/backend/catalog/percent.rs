//! Percentages for tax rates and discounts.

use anyhow::anyhow;
use rust_decimal::prelude::ToPrimitive as _;
use rust_decimal::{Decimal, RoundingStrategy};

/// A percentage from 0 to 100. Amounts calculated from it are rounded to the nearest minor unit, with halves rounded
/// up.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Percent(Decimal);

impl Percent {
    pub fn read(text: &str, owner: &str) -> anyhow::Result<Self> {
        let number = text.trim().trim_end_matches('%').trim().replace(',', ".").parse().ok();
        let number = number.filter(|number: &Decimal| {
            (Decimal::ZERO..=Decimal::ONE_HUNDRED).contains(number) && number.scale() <= 6
        });
        number.map(Self).ok_or_else(|| anyhow!("{owner}: percent {text:?} must be a number from 0 to 100"))
    }

    pub fn fraction(self) -> Decimal {
        self.0 / Decimal::ONE_HUNDRED
    }

    pub fn of(self, minor: u64) -> u64 {
        let exact = Decimal::from(minor) * self.fraction();
        exact.round_dp_with_strategy(0, RoundingStrategy::MidpointAwayFromZero).to_u64().unwrap_or(minor)
    }
}

impl std::fmt::Display for Percent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.normalize().fmt(f)
    }
}
