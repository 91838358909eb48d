//! Holding a checkout's goods between the checks and the charge.

use jiff::SignedDuration;

use super::Shop;
use crate::authorize::Verdict;
use crate::backend::OrderBook;
use crate::model::id::BookingId;
use crate::model::{
    Alert, Booking, BookingState, Call, Code, IdempotencyKey, PayResult, Refusal, Session, SessionState,
};
use crate::store::{self, Command, Hold, Tx};
use crate::util::clock;

impl Shop {
    /// Holds the goods and pays. `repriced` is whether the session's terms are newer than the stored ones.
    pub(super) async fn hold_and_pay(
        &self,
        verdict: Verdict,
        (session, repriced): (&Session, bool),
        key: Option<IdempotencyKey>,
        call: &Call,
    ) -> Result<PayResult, Refusal> {
        if let Verdict::Repeat(_) = verdict {
            return self.payments.pay(verdict, Hold::default(), key, call).await;
        }
        let limits = self.merchant.limits(&session.priced).await?;
        let hold = Hold { limits, repriced: repriced.then(|| session.clone()), booking: None };
        let Some(book) = self.merchant.order_book() else {
            return self.payments.pay(verdict, hold, key, call).await;
        };
        let booking = self.book(book, session).await?;
        let result =
            self.payments.pay(verdict, Hold { booking: Some(booking.clone()), ..hold }, key, call).await;
        // At once, so that the buyer's next card finds the stock. If this fails, the job does it.
        let void = Void { id: booking.id.clone(), lease: book.patience() };
        if !matches!(result, Ok(PayResult::Paid(_)))
            && self.store.run(void).await.unwrap_or(false)
            && book.release(&booking).await.is_ok()
        {
            drop(self.store.run(MarkReleased(booking.id)).await);
        }
        result
    }

    /// While its goods are being held, they must not be taken for sold out by the very checkout that holds them.
    pub(super) async fn check_not_being_held(&self, session: &Session) -> Result<(), Refusal> {
        if self.merchant.order_book().is_none() || session.state != SessionState::Open {
            return Ok(());
        }
        let quote = session.quote_id.clone();
        self.store
            .read(move |db| db.live_booking(&quote))
            .await?
            .map_or(Ok(()), |_| Err(Refusal::being_paid()))
    }

    async fn book(&self, book: &dyn OrderBook, session: &Session) -> Result<Booking, Refusal> {
        let now = self.clock.now();
        let booking = Booking {
            id: self.clock.fresh(),
            quote_id: session.quote_id.clone(),
            opened_at: now,
            state: BookingState::Opening,
            reference: None,
            refunded: 0,
            changed_at: None,
            due_at: Some(clock::after(now, book.patience())),
            fault: None,
        };
        self.store.run(OpenBooking(booking.clone())).await??;
        match book.hold(&booking, &session.cart, &session.priced).await {
            Ok(reference) => Ok(Booking { reference: Some(reference), ..booking }),
            Err(refusal) => {
                // A call that got no answer may still be running there, so it is cleared up only when it is due.
                drop(self.store.run(Void { id: booking.id, lease: book.patience() / 2 }).await);
                if refusal.code == Code::ItemUnavailable {
                    self.store.raise_fault(Alert::order_refused(book.name(), &session.priced, now)).await?;
                }
                Err(refusal)
            }
        }
    }
}

struct OpenBooking(Booking);

impl Command for OpenBooking {
    type Output = Result<(), Refusal>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        match tx.live_booking(&self.0.quote_id)? {
            Some(_) => Ok(Err(Refusal::being_paid())),
            None => tx.save_booking(&self.0).map(Ok),
        }
    }
}

/// Leases a booking that has come to nothing, since one order must not be canceled twice at once. It says whether it did.
struct Void {
    id: BookingId,
    lease: SignedDuration,
}

impl Command for Void {
    type Output = bool;

    fn run(&self, tx: &mut Tx) -> store::Result<bool> {
        let unleased = Some(clock::after(tx.now, Booking::HEAD_START));
        let is_free = |booking: &Booking| match booking.state {
            BookingState::Void => booking.due_at <= unleased,
            state => state == BookingState::Opening,
        };
        let Some(booking) = tx.booking(&self.id)?.filter(is_free) else { return Ok(false) };
        let due_at = Some(clock::after(tx.now, self.lease));
        tx.save_booking(&Booking { state: BookingState::Void, due_at, ..booking }).map(|()| true)
    }
}

struct MarkReleased(BookingId);

impl Command for MarkReleased {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> store::Result<()> {
        let Some(booking) = tx.booking(&self.0)? else { return Ok(()) };
        tx.save_booking(&Booking { state: BookingState::Released, due_at: None, ..booking })
    }
}
