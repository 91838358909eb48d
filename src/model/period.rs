//! Periods of time, as people type them for the ledger, the orders and the reports.

use counterfoil_verify::text::{quoted, span_in, whole_day};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::{Code, Refusal};

/// A period's two ends as they were typed. An empty end is open.
#[derive(Clone, Default)]
pub(crate) struct Range {
    pub from: String,
    /// The last day or time that counts.
    pub to: String,
    /// The first day or time that no longer counts. It is an alternative to `to`.
    pub until: String,
}

/// A period of time. It includes `from` and excludes `until`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Period {
    pub from: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl Range {
    pub fn new(from: &str, to: &str) -> Self {
        Self { from: from.trim().into(), to: to.trim().into(), until: String::new() }
    }

    /// Returns the ends that are set, as query parameters.
    pub fn pairs(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let all = [("from", &self.from), ("to", &self.to), ("until", &self.until)];
        all.into_iter().filter(|(_, text)| !text.is_empty()).map(|(name, text)| (name, text.as_str()))
    }

    /// Reads both ends. Days and months are those of `zone`.
    pub fn resolve(&self, zone: &TimeZone, now: Timestamp) -> Result<Period, Refusal> {
        let read = |text: &str| {
            let unreadable = || {
                Code::RequestInvalid.because(format!("{} is not a day or a time.", quoted(text))).remedied(
                    "Write a day such as 2027-01-31, a month such as 2027-01, a time such as 2027-01-31T09:30:00Z, today, \
                     yesterday, or a time ago such as 30min, 24h, 7d or 4w.",
                )
            };
            let text = text.trim();
            (!text.is_empty()).then(|| bounds(text, zone, now).ok_or_else(unreadable)).transpose()
        };
        let from = read(&self.from)?.map(|(start, _)| start);
        let ends = [read(&self.to)?.map(|(_, end)| end), read(&self.until)?.map(|(start, _)| start)];
        let until = ends.into_iter().flatten().min();
        if from.zip(ends[0]).is_some_and(|(from, until)| from >= until) {
            return Err(Code::RequestInvalid
                .because("The period ends before it starts.")
                .remedied("Give the earlier day as its start."));
        }
        Ok(Period { from, until })
    }
}

/// Returns the first instant that `text` covers, and the first that it no longer covers.
fn bounds(text: &str, zone: &TimeZone, now: Timestamp) -> Option<(Timestamp, Timestamp)> {
    let today = zone.to_datetime(now).date();
    let days = |first, last| Some((whole_day(first, zone)?.0, whole_day(last, zone)?.1));
    let (first, last) = match text.to_lowercase().as_str() {
        "today" => days(today, today)?,
        "yesterday" => days(today.yesterday().ok()?, today.yesterday().ok()?)?,
        text if let Some(start) = ago(text, zone, now) => return Some((start, start)),
        _ if let Ok(first) = Date::strptime("%Y-%m-%d", format!("{text}-01")) => {
            days(first, first.last_of_month())?
        }
        _ => span_in(text, zone)?,
    };
    Some((first, Timestamp::from_millisecond(last.as_millisecond() + 1).unwrap_or(last)))
}

/// Reads a time ago, such as `7d`. Hours, days and weeks start on the hour, so that a summary reads whole hours' counts.
fn ago(text: &str, zone: &TimeZone, now: Timestamp) -> Option<Timestamp> {
    let (count, unit) = text.split_at_checked(text.find(|c: char| !c.is_ascii_digit())?)?;
    let minutes = match unit.trim() {
        "min" => 1,
        "h" => 60,
        "d" => 24 * 60,
        "w" => 7 * 24 * 60,
        _ => return None,
    };
    let length = SignedDuration::from_mins(i64::from(count.parse::<u32>().ok()?) * minutes);
    let start = now.checked_sub(length).ok()?.max(Timestamp::UNIX_EPOCH);
    Some(if minutes == 1 { start } else { Bucket::Hour.floor(start, zone) })
}

/// A unit of the shop's calendar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Bucket {
    Month,
    Day,
    Hour,
}

impl Bucket {
    pub const LONGEST_FIRST: [Self; 3] = [Self::Month, Self::Day, Self::Hour];

    /// Returns the start of the bucket that contains `at`.
    pub fn floor(self, at: Timestamp, zone: &TimeZone) -> Timestamp {
        let local = zone.to_datetime(at);
        let start = |day| whole_day(day, zone).map(|(start, _)| start);
        let into_hour = i64::from(local.minute()) * 60 + i64::from(local.second());
        match self {
            Self::Month => start(local.date().first_of_month()),
            Self::Day => start(local.date()),
            Self::Hour => Timestamp::from_second(at.as_second() - into_hour).ok(),
        }
        .unwrap_or(at)
    }

    /// Returns the start of the bucket after the one that contains `at`.
    pub fn next(self, at: Timestamp, zone: &TimeZone) -> Timestamp {
        // Each step is longer than the longest such bucket, and shorter than two of the shortest.
        let step = SignedDuration::from_mins(match self {
            Self::Month => 45 * 24 * 60,
            Self::Day => 36 * 60,
            Self::Hour => 90,
        });
        self.floor(at, zone).checked_add(step).map_or(Timestamp::MAX, |later| self.floor(later, zone))
    }

    pub fn ceil(self, at: Timestamp, zone: &TimeZone) -> Timestamp {
        if self.floor(at, zone) == at { at } else { self.next(at, zone) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(from: &str, to: &str) -> Result<[String; 2], String> {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let period = Range::new(from, to).resolve(&zone, "2027-03-29T10:20:30Z".parse().unwrap());
        let period = period.map_err(|refusal| refusal.message)?;
        Ok([period.from, period.until].map(|at| at.map(|at| at.to_string()).unwrap_or_default()))
    }

    #[test]
    fn days_and_months_are_the_shops_and_both_ends_count() {
        assert_eq!(resolve("2027-03", "2027-03").unwrap(), ["2027-02-28T23:00:00Z", "2027-03-31T22:00:00Z"]);
        assert_eq!(
            resolve("yesterday", "Yesterday").unwrap(),
            ["2027-03-27T23:00:00Z", "2027-03-28T22:00:00Z"]
        );
        assert_eq!(resolve("7d", "").unwrap(), ["2027-03-22T10:00:00Z", ""]);
        assert_eq!(resolve("2w", "30min").unwrap(), ["2027-03-15T10:00:00Z", "2027-03-29T09:50:30Z"]);
    }

    #[test]
    fn an_unclear_or_backward_period_is_refused() {
        for text in ["1m", "1y", "01/02/2027", "2027-13", "d", "-7d"] {
            assert!(resolve(text, "").unwrap_err().contains("is not a day or a time"), "{text}");
        }
        assert_eq!(resolve("2027-02-02", "2027-02-01").unwrap_err(), "The period ends before it starts.");
    }
}
