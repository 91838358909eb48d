//! Bookings. Their states move in the same transactions as the payments that they wait for.

use jiff::Timestamp;

use super::sql::{Row, params, to_json};
use super::{Command, Db, Result, Tx, failed};
use crate::model::id::{BookingId, QuoteId};
use crate::model::{Booking, BookingChange, BookingState};
use crate::util::clock;

/// The newest change that has been read from the merchant's system.
const CHANGES_READ_TO: &str = "bookings_read_to";

impl Db {
    pub fn booking(&mut self, id: &BookingId) -> Result<Option<Booking>> {
        self.first("SELECT body FROM bookings WHERE id = ?1", params![id.as_str()], Row::json)
    }

    pub fn live_booking(&mut self, quote: &QuoteId) -> Result<Option<Booking>> {
        self.first("SELECT body FROM bookings WHERE live_quote = ?1", params![quote.as_str()], Row::json)
    }

    pub fn due_bookings(&mut self, now: Timestamp) -> Result<Vec<Booking>> {
        self.all(
            "SELECT body FROM bookings WHERE due_at <= ?1 ORDER BY due_at LIMIT 64",
            params![now],
            Row::json,
        )
    }

    /// The first few of those whose last turn failed.
    pub fn failing_bookings(&mut self) -> Result<Vec<Booking>> {
        let all = "SELECT body FROM bookings WHERE due_at IS NOT NULL ORDER BY due_at LIMIT 1000";
        let waiting: Vec<Booking> = self.all(all, &[], Row::json)?;
        Ok(waiting.into_iter().filter(|booking| booking.fault.is_some()).collect())
    }

    /// The next few, in the order of their ids.
    pub fn bookings_after(&mut self, id: &str) -> Result<Vec<Booking>> {
        self.all("SELECT body FROM bookings WHERE id > ?1 ORDER BY id LIMIT 256", params![id], Row::json)
    }

    /// How far the changes have been read, and when the first booking was opened.
    pub fn booking_changes_read_to(&mut self) -> Result<(Option<Timestamp>, Option<Timestamp>)> {
        let statement = "SELECT (SELECT value FROM settings WHERE name = ?1), (SELECT body FROM bookings ORDER BY id LIMIT 1)";
        let read = |row: &mut Row| {
            let read_to = row.optional(Row::text)?.map(|text| text.parse()).transpose().map_err(failed)?;
            Ok((read_to, row.optional(Row::json::<Booking>)?.map(|first| first.opened_at)))
        };
        Ok(self.first(statement, params![CHANGES_READ_TO], read)?.unwrap_or_default())
    }
}

impl Tx<'_> {
    pub fn save_booking(&mut self, booking: &Booking) -> Result<()> {
        let live_quote = if booking.is_live() { booking.quote_id.as_str() } else { "" };
        self.execute(
            "INSERT INTO bookings (id, live_quote, due_at, body) VALUES (?1, NULLIF(?2, ''), ?3, ?4)
             ON CONFLICT (id) DO UPDATE SET live_quote = excluded.live_quote, due_at = excluded.due_at, body = excluded.body",
            params![booking.id.as_str(), live_quote, booking.due_at, &to_json(booking)?],
        )
    }

    /// Once a shop has left its own system, the orders that it kept there are worked here.
    pub fn booking_of(&mut self, quote: &QuoteId) -> Result<Option<Booking>> {
        if self.audience.backend { self.live_booking(quote) } else { Ok(None) }
    }

    /// As its payment ends.
    pub(super) fn end_hold(&mut self, quote: &QuoteId, state: BookingState) -> Result<()> {
        let held = self.booking_of(quote)?;
        let due_at = Some(if state == BookingState::Void {
            clock::after(self.now, Booking::HEAD_START)
        } else {
            self.now
        });
        held.into_iter().try_for_each(|held| self.save_booking(&Booking { state, due_at, ..held }))
    }
}

/// Makes due the bookings whose orders have changed, and notes how far the changes have been read.
pub(crate) struct NoteBookingChanges(pub Vec<BookingChange>, pub Timestamp);

impl Command for NoteBookingChanges {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> Result<()> {
        for change in &self.0 {
            let Some(mut booking) =
                tx.booking(&change.booking)?.filter(|known| known.changed_at < Some(change.at))
            else {
                continue;
            };
            booking.changed_at = Some(change.at);
            // What staff have changed may be the cure for a fault, or have nothing to do with it.
            if booking.state == BookingState::Placed
                || (booking.state == BookingState::Released && booking.fault.is_none())
            {
                booking.due_at = Some(tx.now);
            }
            tx.save_booking(&booking)?;
        }
        tx.set(CHANGES_READ_TO, &self.1.to_string())
    }
}
