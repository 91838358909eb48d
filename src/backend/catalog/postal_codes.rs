//! Patterns of postal codes, as tax rules and shipping options name them.

use anyhow::Context as _;

/// A postal code pattern. Codes are stored in upper case, without spaces or hyphens.
#[derive(PartialEq)]
pub(super) enum PostalCodes {
    Exactly(String),
    /// Matches postal codes whose prefix is between the first value and the second, inclusive. Both values have the
    /// same length.
    Between(String, String),
}

pub(super) fn compact(code: &str) -> String {
    code.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_uppercase).collect()
}

impl PostalCodes {
    pub fn read(text: &str, owner: &str) -> anyhow::Result<Self> {
        let (from, to) = text.split_once("...").unwrap_or((text, text));
        let from = compact(from);
        let to = compact(to);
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

    pub fn first(&self) -> &str {
        let (Self::Exactly(first) | Self::Between(first, _)) = self;
        first
    }

    /// Returns what every matching postal code starts with.
    pub fn common_start(&self) -> &str {
        let Self::Between(from, to) = self else { return self.first() };
        let differs_at = from.char_indices().zip(to.chars()).find(|((_, one), other)| one != other);
        differs_at.and_then(|((at, _), _)| from.get(..at)).unwrap_or(from)
    }

    /// Returns how specifically this pattern matches a postal code (higher is more specific), or `None` if it does not
    /// match.
    pub fn fit(&self, code: &str) -> Option<usize> {
        match self {
            Self::Exactly(only) => (only == code).then_some(2 * only.len() + 1),
            Self::Between(from, to) => {
                let is_between =
                    code.get(..from.len()).is_some_and(|start| (from.as_str()..=to).contains(&start));
                is_between.then_some(2 * from.len() + usize::from(from == to))
            }
        }
    }
}
