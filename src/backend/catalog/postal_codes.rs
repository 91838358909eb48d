//! Patterns of postal codes, as tax rules and shipping options name them.

use anyhow::Context as _;

use crate::model::Country;

/// A postal code pattern. Codes are stored in upper case, without spaces or hyphens.
#[derive(PartialEq)]
pub(super) enum PostalCodes {
    Exactly(String),
    /// Matches postal codes whose prefix is between the first value and the second, inclusive. Both values have the
    /// same length.
    Between(String, String),
    /// Matches British postcodes by their area and district: `PA20...PA49` has `PA26 7AB`, and not `PA2 6AB`.
    Districts(String, std::ops::RangeInclusive<u8>),
}

/// Splits a British outward code, such as `PA20`, into its area and the rest.
fn area_and_district(outward: &str) -> (&str, &str) {
    let area = outward.trim_end_matches(|c: char| c.is_ascii_digit());
    (area, outward.strip_prefix(area).unwrap_or_default())
}

fn british_districts(text: &str) -> Option<PostalCodes> {
    let text = text.trim().to_uppercase();
    // `PA2*` is also the start of `PA20`, but two digits are a whole district.
    let text = text.strip_suffix('*').filter(|start| area_and_district(start).1.len() == 2).unwrap_or(&text);
    let (from, to) = text.split_once("...").unwrap_or((text, text));
    let ((area, from), (other, to)) = (area_and_district(from.trim()), area_and_district(to.trim()));
    let districts = from.parse().ok()?..=to.parse().ok()?;
    let is_an_area = (1..=2).contains(&area.len()) && area.bytes().all(|byte| byte.is_ascii_uppercase());
    (is_an_area && area == other && !districts.is_empty())
        .then(|| PostalCodes::Districts(area.into(), districts))
}

pub(super) fn compact(code: &str) -> String {
    code.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_uppercase).collect()
}

impl PostalCodes {
    pub fn read(text: &str, country: &Country, owner: &str) -> anyhow::Result<Self> {
        if let Some(districts) = british_districts(text).filter(|_| country.as_str() == "GB") {
            return Ok(districts);
        }
        let (from, to) = text.split_once("...").unwrap_or((text, text));
        // An address's code is compared without its country's prefix, as in LV-1050.
        let [from, to] = [from, to].map(|code| {
            let code = compact(code);
            let rest = code.strip_prefix(country.as_str());
            let rest = rest.filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
            rest.filter(|_| country.as_str() != "GB")
                .map_or_else(|| country.plain_postal_code(&code), Into::into)
        });
        // An all-digit code is also treated as a prefix, so that 10001 covers 10001-1234.
        let is_start =
            from != to || text.trim_end().ends_with('*') || from.bytes().all(|byte| byte.is_ascii_digit());
        let is_well_formed = !from.is_empty()
            && from.len() == to.len()
            && from <= to
            && !text.trim().trim_end_matches('*').contains(['*', ',']);
        is_well_formed.then_some(if is_start { Self::Between(from, to) } else { Self::Exactly(from) }).with_context(|| {
            format!("{owner}: {text:?} is not a postal code, a start such as \"35*\", or a range such as \"35000...35999\"")
        })
    }

    /// Returns one postal code, or the start of one, that matches.
    pub fn example(&self) -> String {
        match self {
            Self::Exactly(first) | Self::Between(first, _) => first.clone(),
            Self::Districts(area, districts) => format!("{area}{}1AA", districts.start()),
        }
    }

    /// Returns what every matching postal code starts with.
    pub fn common_start(&self) -> &str {
        let (from, to) = match self {
            Self::Exactly(start) | Self::Districts(start, _) => return start,
            Self::Between(from, to) => (from, to),
        };
        let differs_at = from.char_indices().zip(to.chars()).find(|((_, one), other)| one != other);
        differs_at.and_then(|((at, _), _)| from.get(..at)).unwrap_or(from)
    }

    /// Returns how specifically this pattern matches a postal code (higher is more specific), or `None` if it does not
    /// match.
    pub fn fit(&self, code: &str) -> Option<usize> {
        match self {
            Self::Exactly(only) => (only == code).then_some(2 * only.len() + 1),
            Self::Districts(area, districts) => {
                let outward = code.get(..code.len().checked_sub(3)?)?;
                let district =
                    outward.strip_prefix(area)?.trim_end_matches(char::is_alphabetic).parse().ok()?;
                let is_one = districts.start() == districts.end();
                districts.contains(&district).then_some(2 * outward.len() + usize::from(is_one))
            }
            Self::Between(from, to) => {
                let is_between =
                    code.get(..from.len()).is_some_and(|start| (from.as_str()..=to).contains(&start));
                is_between.then_some(2 * from.len() + usize::from(from == to))
            }
        }
    }
}
