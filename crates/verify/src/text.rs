//! Helpers that make untrusted text safe to display, and that parse and format times.

use std::borrow::Cow;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

/// Truncates, escapes and quotes untrusted text, so that it is safe to include in a message.
pub fn quoted(text: &str) -> String {
    // Rust's own escaping would also take the marks and joiners out of scripts such as Hindi and Thai.
    let escape = |c: char| match c {
        '\'' | '\u{200c}' | '\u{200d}' => c.to_string(),
        _ => format!("a{c}").escape_debug().skip(1).collect(),
    };
    format!("\"{}\"", clipped(text, 80).chars().map(escape).collect::<String>())
}

/// Quotes a name as it was written, for a reader such as a bank. The quote marks are ones that the name does not
/// contain, so that it cannot seem to end early. Only characters that could fake a line break or turn the text around
/// are escaped.
pub fn as_written(text: &str) -> String {
    let text = escaped(text, &[]);
    let mut marks = [['"', '"'], ['“', '”'], ['«', '»']].into_iter();
    match marks.find(|marks| !text.contains(*marks)) {
        Some([open, close]) => format!("{open}{text}{close}"),
        None => format!("\"{}\"", text.replace('"', "\\\"")),
    }
}

/// Truncates `text` to `limit` characters, and appends `…` if anything was cut.
pub fn clipped(text: &str, limit: usize) -> String {
    let mut chars = text.chars();
    let mut kept: String = chars.by_ref().take(limit).collect();
    if chars.next().is_some() {
        kept.push('…');
    }
    kept
}

/// Removes the byte-order mark that some editors put at the start of a file.
pub(crate) fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// Formats a Unix time for display, as in `2027-01-20 18:00:00 UTC`.
pub fn moment(seconds: i64) -> String {
    Timestamp::from_second(seconds)
        .map_or_else(|_| format!("{seconds} (Unix seconds)"), |at| at.strftime("%F %T UTC").to_string())
}

/// Parses a date or an RFC 3339 time, and returns the first and last instants that it covers. A date without a time
/// covers a whole day in UTC.
pub fn span(text: &str) -> Option<(Timestamp, Timestamp)> {
    span_in(text, &TimeZone::UTC)
}

/// Returns the first and last instants of `day` in `zone`. A day is 23 or 25 hours long when the clocks change.
pub fn whole_day(day: Date, zone: &TimeZone) -> Option<(Timestamp, Timestamp)> {
    let start = |day: Date| day.to_zoned_datetime(zone.clone()).ok().map(|start| start.timestamp());
    Some((start(day)?, start(day.tomorrow().ok()?)?.checked_sub(SignedDuration::from_nanos(1)).ok()?))
}

/// Parses a date or an RFC 3339 time, and returns the first and last instants that it covers. A date without a time
/// covers a whole day in `zone`.
pub fn span_in(text: &str, zone: &TimeZone) -> Option<(Timestamp, Timestamp)> {
    let whole_day = || whole_day(Date::strptime("%Y-%m-%d", text).ok()?, zone);
    // The usual way to write "never" lies just past the last instant that a timestamp can hold.
    let never = || text.starts_with("9999-12-3").then_some((Timestamp::MAX, Timestamp::MAX));
    text.parse().ok().map(|at| (at, at)).or_else(whole_day).or_else(never)
}

/// Whether `c` is unsafe to display: a control character, a line or paragraph separator, or a bidirectional control.
pub fn is_steering(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Replaces the control, separator and bidirectional characters in `text` with JSON escapes, except those in `kept`. If
/// `text` is compact JSON, the result parses to the same value.
pub fn escaped<'a>(text: &'a str, kept: &[char]) -> Cow<'a, str> {
    let is_escaped = |c: char| is_steering(c) && !kept.contains(&c);
    if !text.contains(is_escaped) {
        return text.into();
    }
    let escape = |c: char| match c {
        _ if !is_escaped(c) => c.to_string(),
        '\n' => "\\n".into(),
        _ => format!("\\u{:04x}", u32::from(c)),
    };
    text.chars().map(escape).collect::<String>().into()
}
