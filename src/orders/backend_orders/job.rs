//! Marking paid orders as paid there, freeing the holds of those that were not, and noticing what staff have done.

use anyhow::Context as _;
use futures_util::StreamExt as _;
use jiff::{SignedDuration, Timestamp};

use crate::backend::OrderBook;
use crate::model::{Booking, BookingState, Code, Refusal};
use crate::orders::Orders;
use crate::store::{self, Command, NoteBookingChanges, Tx};
use crate::util::clock;

const AT_ONCE: usize = 4;
/// A refusal seldom passes by itself, and each refund that the rail refuses leaves a row.
const PAUSE_AFTER_REFUSAL: SignedDuration = SignedDuration::from_mins(15);
/// A change can be committed there after one with a later time.
const OVERLAP: SignedDuration = SignedDuration::from_secs(30);
/// How far that system's clock may be from ours.
const CLOCK_MARGIN: SignedDuration = SignedDuration::from_hours(1);

impl Orders {
    /// One turn of the job. A booking that fails keeps its fault, and is due again later.
    pub async fn advance_bookings(&self, now: Timestamp) -> store::Result<()> {
        let Some(book) = self.merchant.order_book() else { return Ok(()) };
        let due = self.store.read(move |db| db.due_bookings(now)).await?;
        let turn = |due| async move { drop(self.take_turn(book, due).await) };
        futures_util::stream::iter(due).for_each_concurrent(AT_ONCE, turn).await;
        Ok(())
    }

    pub async fn read_booking_changes(&self, now: Timestamp) -> anyhow::Result<()> {
        let Some(book) = self.merchant.order_book() else { return Ok(()) };
        let (stored, first_opened) = self.store.read(|db| db.booking_changes_read_to()).await?;
        let read_to = stored.unwrap_or(clock::after(first_opened.unwrap_or(now), -CLOCK_MARGIN));
        let (changes, newest) = book.changes(clock::after(read_to, -OVERLAP)).await?;
        let newest = newest.unwrap_or(read_to).max(read_to);
        let (changes, news) = (changes.clone(), move |db: &mut store::Db| {
            let known: Vec<_> =
                changes.iter().map(|change| db.booking(&change.booking)).collect::<Result<_, _>>()?;
            Ok(changes
                .iter()
                .zip(known)
                .any(|(change, known)| known.is_some_and(|known| known.changed_at < Some(change.at))))
        });
        // Most polls find nothing, and cost no write.
        if Some(newest) != stored || self.store.read(news).await? {
            self.store.run(NoteBookingChanges(changes, newest)).await?;
        }
        Ok(())
    }

    async fn take_turn(&self, book: &dyn OrderBook, due: Booking) -> store::Result<()> {
        let Some(mut booking) = self.store.run(Claim(due, book.patience())).await? else { return Ok(()) };
        let outcome = match booking.state {
            BookingState::Void | BookingState::Released => book.release(&booking).await,
            _ => self.confirm_and_mirror(book, &mut booking).await,
        };
        let refusal = outcome.as_ref().err().and_then(|error| error.downcast_ref::<Refusal>());
        let is_refused = refusal.is_some_and(|refusal| refusal.code == Code::ActionRefused);

        let fault = outcome.err().map(|error| format!("{error:#}"));
        if fault.is_some() && fault != booking.fault {
            tracing::error!(order = %booking.quote_id.order(), fault, "an order is out of step with {}", book.name());
        }
        self.store.run(EndTurn { claimed: booking, fault, is_refused, pause: book.patience() / 2 }).await
    }

    async fn confirm_and_mirror(&self, book: &dyn OrderBook, booking: &mut Booking) -> anyhow::Result<()> {
        let order = self.find(booking.quote_id.as_str()).await?;
        let reference = booking.reference.as_deref().context("its order's id there is not known")?;
        if booking.state == BookingState::Paid {
            book.confirm(reference, &order.sale).await?;
        }
        let there = book.read(reference).await?.context("it is gone from there")?;
        booking.state = BookingState::Placed;
        self.mirror(booking, order, there).await
    }
}

/// Takes a due booking for so long, since marking an order as paid is not safe to do twice at once.
struct Claim(Booking, SignedDuration);

impl Command for Claim {
    type Output = Option<Booking>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let stored = tx.booking(&self.0.id)?;
        let Some(mut booking) = stored.filter(|booking| booking.due_at.is_some_and(|due| due <= tx.now))
        else {
            return Ok(None);
        };
        if booking.state == BookingState::Opening {
            // Whoever opened it has died. Had they not, this is what stops their reservation.
            booking.state = BookingState::Void;
        }
        booking.due_at = Some(clock::after(tx.now, self.1));
        tx.save_booking(&booking).map(|()| Some(booking))
    }
}

struct EndTurn {
    /// It is `Placed` if the turn got that far.
    claimed: Booking,
    fault: Option<String>,
    is_refused: bool,
    pause: SignedDuration,
}

impl Command for EndTurn {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> store::Result<()> {
        let Some(mut booking) = tx.booking(&self.claimed.id)? else { return Ok(()) };
        let is_done = self.fault.is_none();
        // A change there is several writes, of which only the first may have been read.
        let is_recent = booking.changed_at.is_some_and(|at| tx.now.duration_since(at).abs() < self.pause);
        booking.due_at = match booking.changed_at == self.claimed.changed_at {
            false if is_done => Some(tx.now),
            true if self.is_refused && !is_recent => Some(clock::after(tx.now, PAUSE_AFTER_REFUSAL)),
            _ => (!is_done || is_recent).then(|| clock::after(tx.now, self.pause)),
        };
        booking.state = match booking.state {
            BookingState::Paid if self.claimed.state == BookingState::Placed => BookingState::Placed,
            BookingState::Void if is_done => BookingState::Released,
            state => state,
        };
        tx.save_booking(&Booking { fault: self.fault.clone(), ..booking })
    }
}
