//! Converting amounts to and from Stripe's units, which are not always ISO 4217's minor units.

use counterfoil_verify::money::{Currency, Money};

/// Stripe's largest charge, in its units: twelve digits. Some cards allow less, and Stripe then returns an error.
const MAXIMUM: u64 = 999_999_999_999;

/// Returns the number of decimal places that Stripe uses for a currency.
fn exponent(currency: Currency) -> u32 {
    match currency.code() {
        "ISK" => 2,
        "MGA" => 0,
        _ => currency.exponent(),
    }
}

/// Returns Stripe's minimum charge in a currency, in Stripe's units. Stripe applies its minimum in the account's own
/// currency, so currencies not listed here are left for Stripe to check.
fn minimum(currency: Currency) -> u64 {
    match currency.code() {
        "GBP" => 30,
        "USD" | "EUR" | "AUD" | "BRL" | "CAD" | "CHF" | "INR" | "NZD" | "SGD" | "JPY" => 50,
        "AED" | "MYR" | "PLN" | "RON" => 200,
        "DKK" => 250,
        "NOK" | "SEK" => 300,
        "HKD" => 400,
        "MXN" | "THB" => 1000,
        "CZK" => 1500,
        "HUF" => 17_500,
        _ => 1,
    }
}

/// Converts an amount to Stripe's units. It never rounds: an amount that Stripe cannot represent exactly is an error.
pub(super) fn to_stripe(amount: Money) -> Result<u64, String> {
    let currency = amount.currency();
    // Stripe documents UGX both with and without decimals, and a wrong guess is a factor of 100.
    if currency.code() == "UGX" || !matches!(exponent(currency), 0 | 2 | 3) {
        return Err(format!("This seller cannot take {currency} through Stripe."));
    }
    let scaled = amount.minor() * 10_u64.pow(exponent(currency));
    let divisor = 10_u64.pow(currency.exponent());
    let units = scaled / divisor;
    if !scaled.is_multiple_of(divisor) || (exponent(currency) == 3 && !units.is_multiple_of(10)) {
        return Err(format!("Stripe cannot take exactly {amount}."));
    }
    Ok(units)
}

/// Rounds a total down to an amount that Stripe can charge, so that a buyer never pays more than the prices add up to.
pub(super) fn chargeable(total: Money) -> Result<Money, String> {
    let currency = total.currency();
    let step = if exponent(currency) == 3 {
        10
    } else {
        10_u64.pow(currency.exponent().saturating_sub(exponent(currency)))
    };
    let rounded = Money::new(total.minor() / step * step, currency).map_err(|error| error.to_string())?;
    if rounded.minor() == 0 { Ok(rounded) } else { to_charge(rounded).map(|_| rounded) }
}

pub(super) fn to_charge(amount: Money) -> Result<u64, String> {
    match to_stripe(amount)? {
        units if units < minimum(amount.currency()) => {
            Err(format!("{amount} is below Stripe's minimum charge."))
        }
        units if units > MAXIMUM => Err(format!("{amount} is above Stripe's maximum charge.")),
        units => Ok(units),
    }
}

pub(super) fn from_stripe(units: u64, currency: &str) -> Option<Money> {
    let currency: Currency = currency.to_ascii_uppercase().parse().ok()?;
    let scaled = units.checked_mul(10_u64.pow(currency.exponent()))?;
    let divisor = 10_u64.pow(exponent(currency));
    Money::new(scaled / divisor, currency).ok().filter(|_| scaled % divisor == 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_convert_exactly_or_not_at_all() {
        for (minor, code, expected) in [
            (18950, "EUR", Some(18950)),
            (49, "EUR", None),
            (30, "GBP", Some(30)),
            (120_000_000, "IDR", Some(120_000_000)),
            (1_000_000_000_000, "USD", None),
            (500, "JPY", Some(500)),
            (500, "ISK", Some(50_000)),
            (50_000, "MGA", Some(500)),
            (50_001, "MGA", None),
            (5120, "KWD", Some(5120)),
            (5124, "KWD", None),
            (5000, "UGX", None),
            (Money::MAX_MINOR, "KWD", None),
        ] {
            let amount = Money::new(minor, code.parse().unwrap()).unwrap();
            assert_eq!(to_charge(amount).ok(), expected, "{amount}");
            assert!(expected.is_none_or(|units| from_stripe(units, &code.to_lowercase()) == Some(amount)));
        }
    }
}
