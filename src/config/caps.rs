//! What a listed platform may spend on its own authority.

use super::shop::{Figure, Platform};
use crate::money::{Currency, Money};

/// The default daily cap, in purchases at the cap for one.
const PURCHASES_A_DAY: u64 = 5;

impl Figure {
    pub fn amount(&self, currency: Currency) -> Result<Money, String> {
        Money::typed(&self.0, currency)
    }
}

/// An amount that cannot be read is no cap here. The seller refuses to start with one.
impl Platform {
    pub fn cap_without_ap2(&self, currency: Currency) -> Option<Money> {
        self.max_amount_without_ap2.as_ref()?.amount(currency).ok()
    }

    pub fn daily_cap(&self, currency: Currency) -> Option<Money> {
        match &self.max_daily_amount {
            Some(stated) => stated.amount(currency).ok(),
            None => {
                let minor = self.cap_without_ap2(currency)?.minor().saturating_mul(PURCHASES_A_DAY);
                Money::new(minor.min(Money::MAX_MINOR), currency).ok()
            }
        }
    }
}
