//! Parsers for single catalog cells. Each error is a phrase, such as "is not true or false", that is shown after the
//! cell's text.

use url::Url;

use crate::backend::catalog::price;
use crate::model::Availability;
use crate::products::html;

pub(super) type Read<T> = Result<T, String>;

pub(super) const MAX_ID_BYTES: usize = 256;

/// Removes the leading apostrophe that exports add to stop a spreadsheet from treating a cell as a number or formula.
pub(super) fn unescaped(cell: &str) -> &str {
    cell.strip_prefix('\'').unwrap_or(cell)
}

pub(super) fn id(cell: &str) -> Read<String> {
    if cell.contains("E+") && cell.replace(',', ".").parse::<f64>().is_ok() {
        return Err("is a long number that the spreadsheet has rounded; format the column as text, and enter it again".into());
    }
    if cell.is_empty() || cell.len() > MAX_ID_BYTES || cell.contains(char::is_control) {
        return Err(format!("must be one line of at most {MAX_ID_BYTES} bytes"));
    }
    Ok(cell.into())
}

pub(super) fn title(cell: &str) -> Read<String> {
    Some(html::one_line(&html::plain(cell)))
        .filter(|title| !title.is_empty())
        .ok_or_else(|| "has no text".into())
}

pub(super) fn description(cell: &str) -> Option<String> {
    Some(html::plain(cell).trim().to_owned()).filter(|text| !text.is_empty())
}

pub(super) fn link(cell: &str) -> Read<String> {
    let url = Url::parse(cell).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.map(Into::into).ok_or_else(|| "is not a URL that starts with https://".into())
}

/// Parses a list of URLs. A URL can contain a comma, so the list is split only where a separator is followed by `http`.
pub(super) fn links(cell: &str) -> Read<Vec<String>> {
    let is_gap = |c: char| c.is_whitespace() || ",;|\"[]".contains(c);
    let starts = cell.match_indices("http").map(|(at, _)| at);
    let starts =
        starts.filter(|at| *at > 0 && cell.get(..*at).is_some_and(|before| before.ends_with(is_gap)));
    let cuts: Vec<_> = [0].into_iter().chain(starts).chain([cell.len()]).collect();
    let parts = cuts
        .array_windows()
        .filter_map(|[from, to]| cell.get(*from..*to))
        .map(|part| part.trim_matches(is_gap));
    parts.filter(|part| !part.is_empty()).map(link).collect()
}

pub(super) fn gtin(cell: &str) -> Read<String> {
    let digits = unescaped(cell).split([',', ';']).next().unwrap_or_default().replace([' ', '-'], "");
    let is_gtin = (8..=14).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit());
    is_gtin.then_some(digits).ok_or_else(|| "is not 8 to 14 digits".into())
}

/// Parses a number of units. A negative number is read as zero.
pub(super) fn units(cell: &str) -> Read<u64> {
    // Units are whole, so a comma before three digits groups thousands, unless those are zeros: 1,000 may be one.
    let text = unescaped(cell);
    let text = match text.split_once(',') {
        Some((first, last)) if is_thousands(first, last) => format!("{first}{last}"),
        _ => text.into(),
    };
    match text.strip_prefix(['-', '−']) {
        Some(owed) => price::count(owed).map(|_| 0),
        None => price::count(&text),
    }
}

fn is_thousands(first: &str, last: &str) -> bool {
    let is_digits = last.len() == 3 && last.bytes().all(|byte| byte.is_ascii_digit());
    is_digits && last != "000" && (1..=3).contains(&first.len()) && !first.starts_with('0')
}

/// Normalizes a cell for keyword matching: lower case, without spaces, underscores, hyphens or a trailing `.0`.
pub(super) fn word(cell: &str) -> String {
    let cell = unescaped(cell);
    cell.strip_suffix(".0").unwrap_or(cell).to_lowercase().replace([' ', '\u{a0}', '_', '-'], "")
}

/// Parses a boolean cell. Accepts several languages, because spreadsheets save `TRUE` in the user's language.
pub(in crate::backend::catalog) fn flag(cell: &str) -> Read<bool> {
    match word(cell).as_str() {
        "true" | "yes" | "y" | "1" | "wahr" | "vrai" | "verdadero" | "vero" | "waar"
            if !unescaped(cell).starts_with('-') =>
        {
            Ok(true)
        }
        "false" | "no" | "n" | "0" | "falsch" | "faux" | "falso" | "onwaar" => Ok(false),
        _ => Err("is not true or false".into()),
    }
}

/// Parses a product status, such as `active` or `draft`, and returns whether it allows the product to be sold.
pub(super) fn is_published(cell: &str) -> Read<bool> {
    match word(cell).as_str() {
        "active" | "published" | "publish" | "enabled" | "live" | "public" | "visible" | "catalog"
        | "search" | "catalog,search" => Ok(true),
        "archived" | "draft" | "hidden" | "staging" | "private" | "pending" | "unlisted" | "unpublished"
        | "inactive" | "disabled" | "deleted" | "trash" | "discontinued" | "sold" | "soldout"
        | "outofstock" | "2" => Ok(false),
        // WooCommerce exports a draft as -1.
        _ if matches!(unescaped(cell), "-1" | "-1.0") => Ok(false),
        _ => flag(cell).map_err(|_| "is not a status that we know, such as active or draft".into()),
    }
}

pub(super) fn availability(cell: &str) -> Read<Availability> {
    match word(cell).as_str() {
        "instock" | "limitedavailability" => Ok(Availability::InStock),
        "outofstock" | "soldout" | "discontinued" | "markassold" | "pending" | "unknown" => {
            Ok(Availability::OutOfStock)
        }
        "preorder" => Ok(Availability::Preorder),
        "backorder" | "onbackorder" | "availablefororder" => Ok(Availability::Backorder),
        _ => match flag(cell) {
            Ok(true) => Ok(Availability::InStock),
            Ok(false) => Ok(Availability::OutOfStock),
            Err(_) => Err("is not in_stock, out_of_stock, preorder or backorder".into()),
        },
    }
}

/// Normalizes a tax class name to lower case with hyphens, so that names in the catalog and the configuration match.
pub(in crate::backend::catalog) fn tax_class(text: &str) -> String {
    text.to_lowercase()
        .split(|c: char| c.is_whitespace() || c == '_' || c == '-')
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-")
}
