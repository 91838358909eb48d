//! A buyer's withdrawal from an order, under a right such as the EU's 14 days. It moves no money: staff refund the goods.

use std::num::NonZeroU16;

use jiff::civil::Weekday;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan as _};
use serde::{Deserialize, Serialize};

use super::LineUnits;

/// How long a parcel is taken to travel when nobody marks it as delivered. It errs on the buyer's side.
const LONGEST_TRANSIT: SignedDuration = SignedDuration::from_hours(14 * 24);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Withdrawal {
    pub at: Timestamp,
    /// The name that the buyer gave. It is erased with their other details.
    pub name: String,
    pub lines: Vec<LineUnits>,
    /// For each of `lines`, how many of that line's units must have been refunded for this withdrawal to be settled.
    pub settled_by: Vec<u32>,
    /// Whether staff have declined it, or settled it without refunding those units.
    pub is_closed: bool,
}

/// Until when a buyer can withdraw.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum WithdrawalPeriod {
    /// Some goods have yet to arrive, so the days have not begun to count.
    NotStarted,
    Until(Timestamp),
    Over,
}

impl Withdrawal {
    /// Returns how many units of a line are withdrawn from and not refunded, as of this withdrawal.
    pub(super) fn unrefunded(&self, line: &str, refunded: u32) -> u32 {
        let named = self.lines.iter().zip(&self.settled_by).find(|(units, _)| units.id == line);
        named.map_or(0, |(_, settled_by)| settled_by.saturating_sub(refunded))
    }
}

impl WithdrawalPeriod {
    /// Counts `days` from the last arrival to the end of a day, and on to Monday if that day is on a weekend.
    /// Each parcel is (when it was sent, when it was delivered).
    pub(super) fn after(
        placed_at: Timestamp,
        parcels: impl Iterator<Item = (Timestamp, Option<Timestamp>)>,
        days: NonZeroU16,
        zone: &TimeZone,
        now: Timestamp,
    ) -> Self {
        let arrival = |(sent, delivered): (Timestamp, Option<Timestamp>)| {
            delivered.unwrap_or_else(|| crate::util::clock::after(sent, LONGEST_TRANSIT))
        };
        let last = parcels.map(arrival).max().unwrap_or(placed_at);
        let day = zone.to_datetime(last).date().saturating_add(i32::from(days.get()).days());
        let weekend = match day.weekday() {
            Weekday::Saturday => 2,
            Weekday::Sunday => 1,
            _ => 0,
        };
        let end = zone.to_timestamp(day.saturating_add(weekend.days()).at(23, 59, 59, 999_999_999));
        match end.unwrap_or(Timestamp::MAX) {
            end if end < now => Self::Over,
            _ if last > now => Self::NotStarted,
            end => Self::Until(end),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_period_counts_from_the_last_arrival_and_never_ends_on_a_weekend() {
        let at = |text: &str| text.parse::<Timestamp>().unwrap();
        let zone = TimeZone::get("Europe/Berlin").unwrap();
        let sent = at("2027-03-01T10:00Z");
        let period = |delivered: Option<&str>, now| {
            let parcels = [(sent, Some(at("2027-03-02T10:00Z"))), (sent, delivered.map(at))];
            WithdrawalPeriod::after(sent, parcels.into_iter(), 14.try_into().unwrap(), &zone, at(now))
        };
        // It is Saturday in Berlin, so the period ends on Monday the 22nd.
        let late = Some("2027-03-05T23:30Z");
        assert!(matches!(period(late, "2027-03-22T22:59:59Z"), WithdrawalPeriod::Until(_)));
        assert!(period(late, "2027-03-22T23:00Z") == WithdrawalPeriod::Over);
        assert!(period(None, "2027-03-10T10:00Z") == WithdrawalPeriod::NotStarted);
        assert!(matches!(period(None, "2027-03-29T10:00Z"), WithdrawalPeriod::Until(_)));
        assert!(period(None, "2027-03-30T10:00Z") == WithdrawalPeriod::Over);
    }
}
