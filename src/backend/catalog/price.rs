//! Parses prices and counts as people type them, and rejects ambiguous input.

use counterfoil_verify::money::{Currency, Money};

use crate::config::Figure;

const SPACES: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

/// Parses a price in major units, such as `12.50`, `12,50`, `1.234,50 EUR` or `€12.50`.
pub(crate) fn parse(text: &str, currency: Currency) -> Result<Money, String> {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.' || c == ',';
    let (start, end) = text
        .find(|c: char| c.is_ascii_digit())
        .zip(text.rfind(|c: char| c.is_ascii_digit()))
        .ok_or("is not a price")?;
    let before = text.get(..start).unwrap_or_default();
    let after = text.get(end + 1..).unwrap_or_default();
    // A separator just before the digits is a decimal point, as in `.50`, unless it ends a symbol such as `Fr.`.
    let is_fraction =
        before.ends_with(is_numeric) && !before.trim_end_matches(is_numeric).ends_with(char::is_alphabetic);
    let (before, zero) = if is_fraction { (before.trim_end_matches(is_numeric), "0.") } else { (before, "") };
    for label in [before, after.trim_start_matches(",-").trim_start_matches(".-")] {
        check_label(label.trim(), currency)?;
    }
    let digits = format!("{zero}{}", text.get(start..=end).unwrap_or_default());
    // `1,200` and `1.250` are unambiguous in a currency with zero or three decimals.
    let triple = match currency.exponent() {
        0 => Triple::Thousands,
        3 if digits.contains('.') => Triple::Decimals,
        _ => Triple::Unclear,
    };
    Money::new(scaled(&digits, currency.exponent() as usize, triple)?, currency)
        .map_err(|_| "is too large".into())
}

/// Parses a whole number, such as `12`, `12.0` or `1 200`.
pub(super) fn count(text: &str) -> Result<u64, String> {
    scaled(text, 0, Triple::Unclear)
}

fn check_label(label: &str, currency: Currency) -> Result<(), String> {
    let symbol = currency.symbol().to_uppercase();
    let code = currency.code();
    let label = label.trim_end_matches('.').to_uppercase();
    let rest = label.replace(code, "");
    let rest = rest.trim();
    let is_our_dollar =
        symbol.contains('$') && rest.strip_suffix('$').is_some_and(|country| code.starts_with(country));
    if rest.is_empty() || rest == symbol.trim_end_matches('.') || is_our_dollar {
        return Ok(());
    }
    if rest.contains(['-', '−', '(']) {
        return Err("is negative".into());
    }
    Err(format!("is not a price in {code}, the shop's currency; nothing is converted"))
}

/// How to interpret a single point or comma followed by exactly three digits, as in `1,200`.
#[derive(PartialEq)]
enum Triple {
    Thousands,
    Decimals,
    Unclear,
}

/// Parses a decimal number, which may have thousands separators, and returns it multiplied by `10^places`.
fn scaled(text: &str, places: usize, triple: Triple) -> Result<u64, String> {
    let (whole, fraction) = match text.rmatch_indices(['.', ',']).next() {
        Some((at, mark)) if text.matches(mark).count() == 1 => {
            let whole = text.get(..at).unwrap_or_default();
            let fraction = text.get(at + 1..).unwrap_or_default();
            let could_group =
                fraction.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
            match triple {
                Triple::Thousands if could_group => (text, ""),
                Triple::Unclear if could_group => {
                    return Err(format!(
                        "could be {whole}{fraction} or {whole} and a fraction; write it without the thousands mark, or with fewer decimals"
                    ));
                }
                _ => (whole, fraction),
            }
        }
        _ => (text, ""),
    };
    let groups: Vec<_> = whole.split(|c| c == '.' || c == ',' || SPACES.contains(&c)).collect();
    // Indian digit grouping has two-digit middle groups, as in 1,00,000.
    let is_grouped = match groups.as_slice() {
        [first, middle @ .., last] => {
            (1..=3).contains(&first.len())
                && last.len() == 3
                && middle.iter().all(|group| matches!(group.len(), 2 | 3))
        }
        _ => !whole.is_empty(),
    };
    let digits = groups.concat();
    let fraction = fraction.trim_end_matches('0');
    if !is_grouped
        || (whole.contains('.') && whole.contains(','))
        || !digits.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit())
    {
        // A spreadsheet's scientific format rounds, so 12.49 may have become 1.25E+01.
        let is_scientific = text.to_uppercase().contains("E+");
        let why = if is_scientific {
            "may have been rounded; format the column as a plain number"
        } else {
            "is not a number"
        };
        return Err(why.into());
    }
    if fraction.len() > places {
        return Err(if places == 0 {
            "is not a whole number".into()
        } else {
            format!("has more than {places} decimals; round it")
        });
    }
    format!("{digits}{fraction:0<places$}").parse().map_err(|_| "is too large".into())
}

/// Parses an amount from the configuration into minor units. `owner` names the setting's table in error messages.
pub(super) fn configured(Figure(text): &Figure, currency: Currency, owner: &str) -> anyhow::Result<u64> {
    parse(text, currency).map(Money::minor).map_err(|why| anyhow::anyhow!("{owner}: {text:?} {why}"))
}
