//! Splits text into the words that are indexed and searched for.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization as _;

/// Converts text to lower case and removes accents, so that searches ignore both.
pub(super) fn folded(text: &str) -> Cow<'_, str> {
    if !text.is_ascii() {
        let lower = text.to_lowercase().replace('ß', "ss").replace('’', "'");
        return lower.nfd().filter(|c| !('\u{300}'..='\u{36f}').contains(c)).nfc().collect();
    }
    if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
        text.to_ascii_lowercase().into()
    } else {
        text.into()
    }
}

/// Splits text into words. In scripts written without spaces, such as Chinese, each character is a word.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .flat_map(|run| run.split_inclusive(|c| c >= '\u{2e80}'))
        .filter(|word| !word.is_empty())
}

/// Returns each hyphenated word run together, as `tshirt` for `t-shirt`.
pub(super) fn joined(text: &str) -> impl Iterator<Item = String> {
    let runs = text.contains('-').then(|| text.split(|c: char| !c.is_alphabetic() && c != '-'));
    runs.into_iter()
        .flatten()
        .filter(|run| run.trim_matches('-').contains('-'))
        .map(|run| run.replace('-', ""))
}

pub(super) fn is_a_word(text: &str) -> bool {
    text.chars().all(char::is_alphabetic)
}
