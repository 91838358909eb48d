//! The console's bar chart of sales and refusals over time.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use crate::model::{Tally, TallyKind};

/// The time span that the chart covers.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub(super) enum Range {
    #[default]
    #[serde(rename = "24h")]
    Day,
    #[serde(rename = "7d")]
    Week,
    #[serde(rename = "30d")]
    Month,
}

impl Range {
    pub const ALL: [Self; 3] = [Self::Day, Self::Week, Self::Month];

    /// Returns the range's query parameter value and its display label.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Day => ("24h", "24 hours"),
            Self::Week => ("7d", "7 days"),
            Self::Month => ("30d", "30 days"),
        }
    }

    /// Returns the number of bars in the chart, and the seconds that each bar covers.
    fn bars(self) -> (i64, i64) {
        match self {
            Self::Day => (24, 3600),
            Self::Week => (28, 6 * 3600),
            Self::Month => (30, 24 * 3600),
        }
    }

    pub fn start(self, now: Timestamp) -> Timestamp {
        let (count, width) = self.bars();
        Timestamp::from_second((now.as_second() / width + 1 - count) * width).unwrap_or(now)
    }
}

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
    pub fn new(range: Range, start: Timestamp, tallies: &[Tally]) -> Self {
        let (count, width) = range.bars();
        let empty = |index| {
            let from = start.saturating_add(SignedDuration::from_secs(index * width)).unwrap_or(start);
            let format = if range == Range::Month { "%b %-d" } else { "%b %-d, %H:%M" };
            Bar { from: from.strftime(format).to_string(), sales: 0, refusals: 0 }
        };
        let mut bars: Vec<_> = (0..count).map(empty).collect();
        for tally in tallies {
            let index = tally.hour.duration_since(start).as_secs() / width;
            match (bars.get_mut(index as usize), tally.kind) {
                (Some(bar), TallyKind::Sale) => bar.sales += tally.entries,
                (Some(bar), TallyKind::Refusal) => bar.refusals += tally.entries,
                _ => {}
            }
        }
        Self { top: bars.iter().map(|bar| bar.sales + bar.refusals).max().unwrap_or(0).max(1), bars }
    }
}
