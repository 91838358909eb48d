//! A summary of the ledger: calls, sales, refusals and money, in groups.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use counterfoil_verify::money::Currency;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::{Brief, Class, Counter, Dimension, Tally};
use crate::util::spreadsheet::{inert, major};

/// What a summary groups by.
#[derive(
    Clone, Copy, Default, PartialEq, Serialize, Deserialize, strum::IntoStaticStr, strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum GroupBy {
    Buyer,
    Issuer,
    Reason,
    Check,
    #[default]
    Day,
    Hour,
}

impl GroupBy {
    pub const ALL: [Self; 6] = [Self::Buyer, Self::Issuer, Self::Reason, Self::Check, Self::Day, Self::Hour];

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn dimension(self) -> Dimension {
        match self {
            Self::Buyer => Dimension::Buyer,
            Self::Issuer => Dimension::Issuer,
            Self::Reason | Self::Check => Dimension::Refusal,
            Self::Day | Self::Hour => Dimension::Nothing,
        }
    }

    /// Returns what a table calls the group of the entries that have no value to be grouped by.
    pub fn without_a_value(self) -> &'static str {
        match self {
            Self::Buyer => "(no buyer proved)",
            Self::Issuer => "(no issuer proved)",
            Self::Reason => "(not refused)",
            Self::Check | Self::Day | Self::Hour => "(no check failed)",
        }
    }

    pub fn group_of(self, tally: &Tally, zone: &TimeZone) -> String {
        let (check, reason) = tally.label.split_once(' ').unwrap_or_default();
        match self {
            Self::Buyer | Self::Issuer => tally.label.clone(),
            Self::Reason => reason.into(),
            Self::Check => check.trim_start_matches('0').into(),
            Self::Day | Self::Hour => self.time_group(tally.at, zone),
        }
    }

    /// Returns the name of the day or the hour that contains `at`.
    pub fn time_group(self, at: jiff::Timestamp, zone: &TimeZone) -> String {
        zone.to_datetime(at).strftime(if self == Self::Hour { "%F %H:00" } else { "%F" }).to_string()
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Summary {
    pub by: GroupBy,
    pub timezone: String,
    pub rows: Vec<SummaryRow>,
    pub total: SummaryRow,
    /// The test purchases that are left out of every row.
    pub test_sales: u64,
    /// The refusals of calls that were tagged as tests, which are left out of every row.
    pub test_refusals: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct SummaryRow {
    /// The buyer, issuer, reason, check, day or hour. It is empty for the entries that have none.
    pub group: String,
    pub calls: u64,
    pub sales: u64,
    pub refusals: u64,
    pub money: Vec<Revenue>,
}

/// The money that moved in one currency, in minor units.
#[derive(Serialize, Deserialize)]
pub(crate) struct Revenue {
    pub currency: Currency,
    pub sold: i64,
    /// Refunds and lost chargebacks, less those that came back.
    pub returned: i64,
    pub net: i64,
}

impl SummaryRow {
    fn add_sales(&mut self, Tally { currency, counts, .. }: &Tally) {
        self.sales += counts.sales;
        let Some(currency) = *currency else { return };
        if let Err(at) = self.money.binary_search_by_key(&currency.code(), |sum| sum.currency.code()) {
            self.money.insert(at, Revenue { currency, sold: 0, returned: 0, net: 0 });
        }
        for sum in self.money.iter_mut().filter(|sum| sum.currency == currency) {
            sum.sold = sum.sold.saturating_add(counts.sold);
            sum.returned = sum.returned.saturating_add(counts.returned);
            sum.net = sum.sold.saturating_sub(sum.returned);
        }
    }

    /// Returns the row's lines in a table, under the name `group`. There is one for each currency, and only the first
    /// has the counts, so that every column sums to its total.
    pub fn lines(&self, group: &str) -> Vec<Vec<String>> {
        let mut counts = [self.calls, self.sales, self.refusals];
        let mut line = |money: [String; 4]| {
            let counts = std::mem::take(&mut counts).map(|count| count.to_string());
            std::iter::once(group.to_owned()).chain(counts).chain(money).collect()
        };
        let amounts = |Revenue { currency, sold, returned, net }: &Revenue| {
            let [sold, returned, net] = [sold, returned, net].map(|minor| major(*minor, *currency));
            [currency.to_string(), sold, returned, net]
        };
        match self.money.as_slice() {
            [] => vec![line(Default::default())],
            money => money.iter().map(amounts).map(line).collect(),
        }
    }
}

impl Summary {
    pub fn columns(&self) -> [&'static str; 8] {
        [self.by.name(), "calls", "sales", "refusals", "currency", "sold", "returned", "net"]
    }

    pub fn csv(&self) -> String {
        let lines = self.rows.iter().flat_map(|row| row.lines(&inert(&row.group)));
        crate::util::spreadsheet::csv(std::iter::once(self.columns().map(String::from).to_vec()).chain(lines))
    }
}

/// Adds up entries and stored counts into a [`Summary`].
pub(crate) struct Summing {
    by: GroupBy,
    zone: TimeZone,
    tallies: BTreeMap<(String, Class, Option<&'static str>), Tally>,
}

impl Summing {
    pub fn new(by: GroupBy, zone: TimeZone) -> Self {
        Self { by, zone, tallies: BTreeMap::new() }
    }

    pub fn add(&mut self, tally: Tally) {
        let key = (self.by.group_of(&tally, &self.zone), tally.class, tally.currency.map(Currency::code));
        self.tallies.entry(key).and_modify(|sum| sum.counts.add(tally.counts)).or_insert(tally);
    }

    pub fn add_entry(&mut self, counter: &mut Counter, entry: &Brief) {
        if let Some(tally) = counter.count(entry) {
            self.add(Tally { label: self.by.dimension().label(entry), ..tally });
        }
    }

    /// Anyone can tag a call as a test, so a seller that takes real money (`is_live`) leaves out no call for its tag.
    pub fn finish(self, has_live_sales: bool, is_live: bool) -> Summary {
        let mut rows = BTreeMap::<String, SummaryRow>::new();
        let mut total = SummaryRow::default();
        let (mut test_sales, mut test_refusals) = (0, 0);
        for ((group, class, _), tally) in self.tallies {
            let is_counted = class != Class::Tagged || is_live || has_live_sales;
            let is_revenue = class.is_revenue(has_live_sales);
            test_sales += if is_revenue { 0 } else { tally.counts.sales };
            test_refusals += if is_counted { 0 } else { tally.counts.refusals };
            if !is_revenue && (!is_counted || tally.counts.calls + tally.counts.refusals == 0) {
                continue;
            }
            for row in [rows.entry(group).or_default(), &mut total] {
                row.calls += tally.counts.calls;
                row.refusals += tally.counts.refusals;
                if is_revenue {
                    row.add_sales(&tally);
                }
            }
        }
        let mut rows: Vec<_> = rows.into_iter().map(|(group, row)| SummaryRow { group, ..row }).collect();
        match self.by {
            GroupBy::Buyer => rows.sort_by_key(|row| (row.group.is_empty(), Reverse(row.calls))),
            GroupBy::Issuer | GroupBy::Reason => {
                rows.sort_by_key(|row| (row.group.is_empty(), Reverse(row.refusals)))
            }
            GroupBy::Check => rows.sort_by_key(|row| row.group.parse().unwrap_or(u8::MAX)),
            GroupBy::Day | GroupBy::Hour => {}
        }
        let timezone = self.zone.iana_name().unwrap_or("UTC").into();
        Summary { by: self.by, timezone, rows, total, test_sales, test_refusals }
    }
}
