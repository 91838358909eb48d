//! Parses weights such as `1,5 kg`.

use rust_decimal::Decimal;

use crate::config::WeightUnit;

/// An ounce in micrograms. A pound is taken to be exactly 16 of these, so that 16 ounces never exceed a limit of 1 lb.
const OUNCE: u64 = 28_349_523;

/// Returns a weight in micrograms. `unit` applies if the text has none. In grams, one of `groupers` before three digits
/// marks thousands.
pub(super) fn micrograms(text: &str, unit: Option<WeightUnit>, groupers: &[char]) -> Result<u64, String> {
    let text = text.trim().trim_start_matches('\'').to_lowercase();
    let number = text.trim_end_matches(char::is_alphabetic);
    let own = text.strip_prefix(number).filter(|own| !own.is_empty());
    let unit = own.map_or(unit, |own| own.parse().ok()).ok_or("is not a weight in g, kg, lb or oz")?;
    let factor = match unit {
        WeightUnit::G => 1_000_000,
        WeightUnit::Kg => 1_000_000_000,
        WeightUnit::Lb => 16 * OUNCE,
        WeightUnit::Oz => OUNCE,
    };
    let number = number.replace(char::is_whitespace, "");
    let is_grouped =
        |(whole, last): (&str, &str)| last.len() == 3 && whole.len() <= 3 && !whole.starts_with('0');
    let number = match number.split_once(groupers) {
        Some(parts) if unit == WeightUnit::G && is_grouped(parts) => number.replace([',', '.'], ""),
        _ => number.replace(',', "."),
    };
    let exact = number.parse().ok().and_then(|number: Decimal| number.checked_mul(factor.into()));
    exact
        .and_then(|exact| exact.round().try_into().ok())
        .ok_or_else(|| "is not a weight such as 1.5 kg".into())
}
