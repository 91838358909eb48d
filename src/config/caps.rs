//! The spending caps for a listed platform that buys without a mandate, and the parsing of configured amounts.

use counterfoil_verify::money::{Currency, Money};

use super::shop::{Figure, Platform};

/// An agent platform's default daily spending cap, as a multiple of its cap for one purchase.
const PURCHASES_A_DAY: u64 = 5;

impl Figure {
    pub fn amount(&self, currency: Currency) -> Result<Money, String> {
        parse_amount(&self.0, currency)
    }
}

/// The caps on what an agent platform may spend without a buyer's signed authorization. An amount that cannot be parsed
/// yields `None` here, but the server refuses to start with such an amount.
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

/// Parses an amount that a merchant has typed in major units, such as `10.00`. In a currency with decimals, a bare `10`
/// is refused, since it could mean cents.
pub(crate) fn parse_amount(text: &str, currency: Currency) -> Result<Money, String> {
    let text = text.trim();
    let exponent = currency.exponent();
    let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let is_plain =
        !whole.is_empty() && is_digits(whole) && is_digits(fraction) && fraction.len() <= exponent as usize;
    let read = |minor: String| minor.parse().ok().and_then(|minor| Money::new(minor, currency).ok());
    match read(format!("{whole}{fraction:0<0$}", exponent as usize)).filter(|_| is_plain) {
        Some(amount) if !fraction.is_empty() || exponent == 0 || amount.minor() == 0 => Ok(amount),
        major => Err(match major.zip(read(whole.into())) {
            Some((major, minor)) => {
                format!(
                    "{text} has no decimals; write \"{}\" for {minor}, or \"{}\" for {major}",
                    minor.major(),
                    major.major()
                )
            }
            None => format!(
                "{} is not an amount in {currency}, with no grouping of thousands",
                counterfoil_verify::text::quoted(text)
            ),
        }),
    }
}
