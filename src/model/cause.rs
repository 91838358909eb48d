//! Redacts a refusal's message, so that it can be recorded in a public ledger.

use std::collections::HashSet;
use std::sync::LazyLock;

const MAX_BYTES: usize = 300;

/// The allowlist of words that are kept when an error message is redacted for the public ledger: the words of this
/// server's own messages, and the protocols' field names.
static OUR_WORDS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("cause_words.txt").split_whitespace().collect());

/// Redacts an error message for the public ledger, by replacing quoted text and any word outside the allowlist with
/// `…`. The result still names the constraint, field or key at fault, but contains none of the buyer's values.
pub(super) fn cause(message: &str) -> String {
    let mut kept = String::new();
    let mut is_quoted = false;
    let mut is_escaped = false;
    let is_in_a_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut rest = message;
    while let Some(first) = rest.chars().next().filter(|_| kept.len() < MAX_BYTES) {
        let length = if is_in_a_word(first) {
            rest.find(|c| !is_in_a_word(c)).unwrap_or(rest.len())
        } else {
            first.len_utf8()
        };
        let Some((piece, after)) = rest.split_at_checked(length) else { break };
        let is_quote = first == '"' && !is_escaped;
        let is_position = piece.len() <= 2
            && first.is_ascii_digit()
            && ["hop ", "segment ", "["].iter().any(|lead| kept.ends_with(lead));
        let is_mark = " ,.;:'()[]`".contains(first)
            && (first == ' ' || !kept.ends_with('…') || !after.starts_with(is_in_a_word));
        if !is_quoted
            && !is_quote
            && (is_position || is_mark || OUR_WORDS.contains(piece.to_lowercase().as_str()))
        {
            kept += piece;
        } else if first == '-' && !is_quoted && kept.ends_with(char::is_alphabetic) {
            kept.push('-');
        } else if kept.trim_end().ends_with('…') {
            kept.truncate(kept.trim_end().len());
        } else {
            kept.push('…');
        }
        is_quoted ^= is_quote;
        is_escaped = first == '\\' && !is_escaped;
        rest = after;
    }
    kept
}
