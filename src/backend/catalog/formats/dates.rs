//! Parses a catalog's dates and times, and refuses those that can be read in two ways.

use counterfoil_verify::text::{span_in, whole_day};
use jiff::Timestamp;
use jiff::civil::{Date, DateTime};

use super::rules::ReadingRules;
use super::values::Read;
use crate::config::DateOrder;

const DAYS: [&str; 7] =
    ["%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"];
const TIMES: [&str; 8] = [
    "%Y-%m-%dT%H:%M:%S",
    "%Y-%m-%dT%H:%M",
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%d %H:%M",
    "%Y/%m/%d %H:%M:%S",
    "%Y/%m/%d %H:%M",
    "%d.%m.%Y %H:%M:%S",
    "%d.%m.%Y %H:%M",
];
const WITH_SLASHES: [(DateOrder, &str); 2] =
    [(DateOrder::DayFirst, "%d/%m"), (DateOrder::MonthFirst, "%m/%d")];

pub(super) fn start(cell: &str, rules: &ReadingRules) -> Read<Timestamp> {
    span(cell, rules).map(|(first, _)| first)
}

/// Parses the end of a period. A date without a time means the end of that day.
pub(super) fn end(cell: &str, rules: &ReadingRules) -> Read<Timestamp> {
    span(cell, rules).map(|(_, last)| last)
}

/// Parses a period written as `start/end`, and returns its first and last instants.
pub(super) fn period(cell: &str, rules: &ReadingRules) -> Read<(Timestamp, Timestamp)> {
    let (from, until) = cell.split_once('/').ok_or("is not two dates with a slash between them")?;
    Ok((start(from.trim(), rules)?, end(until.trim(), rules)?))
}

/// Parses a date or time, and returns the first and last instants that it covers. Without a UTC offset, it is in the
/// shop's time zone.
fn span(
    cell: &str,
    ReadingRules { timezone: zone, date_order, .. }: &ReadingRules,
) -> Read<(Timestamp, Timestamp)> {
    let day = |form: &str| whole_day(Date::strptime(form, cell).ok().filter(|day| day.year() > 999)?, zone);
    let time = |form: &str| {
        let time = DateTime::strptime(form, cell).ok().filter(|time| time.year() > 999)?;
        Some(zone.to_timestamp(time).unwrap_or(Timestamp::MAX)).map(|at| (at, at))
    };
    if let Some(span) = span_in(cell, zone)
        .or_else(|| DAYS.into_iter().find_map(day))
        .or_else(|| TIMES.into_iter().find_map(time))
    {
        return Ok(span);
    }
    let orders =
        WITH_SLASHES.into_iter().filter(|(order, _)| date_order.is_none_or(|stated| stated == *order));
    let reading = |(_, start): (_, &str)| {
        let days = ["/%Y", "/%y"].into_iter().filter_map(|year| day(&format!("{start}{year}")));
        let times =
            ["/%Y %H:%M", "/%Y %H:%M:%S"].into_iter().filter_map(|rest| time(&format!("{start}{rest}")));
        days.chain(times).next()
    };
    match orders.filter_map(reading).collect::<Vec<_>>().as_slice() {
        [one, other] if one != other => {
            Err("is not a date that can be read only one way; write it as 2027-01-31, or set catalog.date_order to day_first or month_first".into())
        }
        [span, ..] => Ok(*span),
        [] => Err("is not a date that can be read only one way; write it as 2027-01-31, or as 2027-01-31T18:00+01:00".into()),
    }
}
