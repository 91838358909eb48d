//! Checking email addresses.

use lettre::Address;

/// Whether `text` is an email address whose domain ends in a top-level label, such as `.com`.
pub(crate) fn is_address(text: &str) -> bool {
    let is_top_level = |label: &str| label.len() > 1 && label.starts_with(char::is_alphabetic);
    text.parse::<Address>()
        .is_ok_and(|address| address.domain().rsplit_once('.').is_some_and(|(_, last)| is_top_level(last)))
}
