//! Writing CSV files that people open in a spreadsheet.

use counterfoil_verify::money::Currency;

/// Escapes a cell's text so that no spreadsheet runs it as a formula, whichever separator the spreadsheet splits on.
pub(crate) fn inert(text: &str) -> String {
    let text = text.replace(|c: char| c.is_control() || c == ';', " ");
    match text.chars().next() {
        Some(first) if !first.is_ascii_alphanumeric() => format!("'{text}"),
        _ => text,
    }
}

/// Formats minor units as a plain decimal, such as `-8.90`.
pub(crate) fn major(minor: impl Into<i128>, currency: Currency) -> String {
    rust_decimal::Decimal::try_from_i128_with_scale(minor.into(), currency.exponent())
        .unwrap_or_default()
        .to_string()
}

/// Formats rows of equal length as CSV.
pub(crate) fn csv(rows: impl IntoIterator<Item = impl IntoIterator<Item = impl AsRef<[u8]>>>) -> String {
    let mut table = csv::Writer::from_writer(Vec::new());
    // Writing text to memory cannot fail.
    rows.into_iter().for_each(|row| drop(table.write_record(row)));
    String::from_utf8_lossy(&table.into_inner().unwrap_or_default()).into()
}
