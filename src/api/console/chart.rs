//! The console's bar chart of sales and refusals over time.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::model::{Bucket, GroupBy, Period, Summary};

const MAX_BARS: usize = 62;
/// The most hours or days that are drawn, which is ten years of days. A longer period's chart shows its end.
const MAX_STEPS: usize = 3660;

pub(super) struct Chart {
    pub bars: Vec<Bar>,
    /// The height of the tallest bar (sales plus refusals), and at least 1.
    pub top: u64,
}

pub(super) struct Bar {
    pub from: String,
    pub sales: u64,
    pub refusals: u64,
}

impl Chart {
    /// Returns what to sum a period by: hours if it is short, and otherwise days.
    pub fn unit(period: Period, now: Timestamp) -> GroupBy {
        let length = period.from.map(|from| period.until.unwrap_or(now).duration_since(from));
        if length.is_some_and(|length| length <= SignedDuration::from_hours(50)) {
            GroupBy::Hour
        } else {
            GroupBy::Day
        }
    }

    /// Draws a summary by hour or by day. A long period has several days to a bar.
    pub fn new(summary: &Summary, period: Period, zone: &TimeZone, now: Timestamp) -> Self {
        let (bucket, format) = match summary.by {
            GroupBy::Hour => (Bucket::Hour, "%b %-d, %H:%M"),
            _ => (Bucket::Day, "%b %-d"),
        };
        let before =
            |at: Timestamp| Some(bucket.floor(at.checked_sub(SignedDuration::from_millis(1)).ok()?, zone));
        let last = period.until.and_then(before).unwrap_or(now).min(now);
        let is_inside = |start: &Timestamp| match period.from {
            Some(from) => *start >= bucket.floor(from, zone),
            None => {
                summary.rows.first().is_some_and(|first| first.group <= summary.by.time_group(*start, zone))
            }
        };
        let steps = std::iter::successors(Some(bucket.floor(last, zone)), |start| before(*start));
        let mut steps: Vec<_> = steps.take_while(is_inside).take(MAX_STEPS).collect();
        steps.reverse();
        // An hour that the clocks repeat is one row of the summary.
        steps.dedup_by_key(|start| summary.by.time_group(*start, zone));
        let bar = |starts: &[Timestamp]| {
            let rows = starts.iter().filter_map(|start| {
                let group = summary.by.time_group(*start, zone);
                summary.rows.get(summary.rows.binary_search_by(|row| row.group.cmp(&group)).ok()?)
            });
            Bar {
                from: starts
                    .first()
                    .map(|at| zone.to_datetime(*at).strftime(format).to_string())
                    .unwrap_or_default(),
                sales: rows.clone().map(|row| row.sales).sum(),
                refusals: rows.map(|row| row.refusals).sum(),
            }
        };
        let bars: Vec<_> = steps.chunks(steps.len().div_ceil(MAX_BARS).max(1)).map(bar).collect();
        Self { top: bars.iter().map(|bar| bar.sales + bar.refusals).max().unwrap_or(0).max(1), bars }
    }
}
