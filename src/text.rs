//! Text that people save, and text that strangers send.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

/// Reads a file that a person may have saved. A byte-order mark selects UTF-8 or UTF-16.
#[cfg(feature = "server")]
pub(crate) fn read_file(path: &std::path::Path) -> anyhow::Result<String> {
    let bytes =
        std::fs::read(path).map_err(|error| anyhow::anyhow!("cannot read {}: {error}", path.display()))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => anyhow::bail!("{} is not UTF-8 text; save it again with the encoding UTF-8", path.display()),
    }
}

/// Reads a JSON file that a person may have saved.
#[cfg(feature = "server")]
pub(crate) fn read_json<T: serde::de::DeserializeOwned>(path: &std::path::Path) -> anyhow::Result<T> {
    use crate::jose::json;
    let value = json::parse(read_file(path)?.as_bytes());
    value
        .and_then(|value| json::typed(&value))
        .map_err(|error| anyhow::anyhow!("{}: {error}", path.display()))
}

/// A stranger's text, cut short, quoted and escaped so that it is safe inside a message.
pub(crate) fn quoted(text: &str) -> String {
    format!("{:?}", clipped(text, 80))
}

/// At most `limit` characters, with a mark where the rest was cut.
pub(crate) fn clipped(text: &str, limit: usize) -> String {
    let mut chars = text.chars();
    let mut kept: String = chars.by_ref().take(limit).collect();
    if chars.next().is_some() {
        kept.push('…');
    }
    kept
}

/// A token's time, for people.
pub(crate) fn moment(seconds: i64) -> String {
    Timestamp::from_second(seconds)
        .map_or_else(|_| format!("{seconds} (Unix seconds)"), |at| at.strftime("%F %T UTC").to_string())
}

/// The first and last instants that a date or an RFC 3339 time covers. A bare date is a whole day in UTC.
pub(crate) fn span(text: &str) -> Option<(Timestamp, Timestamp)> {
    let whole_day = || {
        let start = Date::strptime("%Y-%m-%d", text).ok()?.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp();
        Some((start, start.checked_add(SignedDuration::from_hours(24) - SignedDuration::from_nanos(1)).ok()?))
    };
    // The usual way to write "never" lies just past the last instant that a timestamp can hold.
    let never = || text.starts_with("9999-12-3").then_some((Timestamp::MAX, Timestamp::MAX));
    text.parse().ok().map(|at| (at, at)).or_else(whole_day).or_else(never)
}
