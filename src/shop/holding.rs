//! Holding a checkout's goods between the checks and the charge.

use super::Shop;
use crate::authorize::Verdict;
use crate::clock;
use crate::id::BookingId;
use crate::merchant::OrderBook;
use crate::model::{Booking, BookingState, Call, IdempotencyKey, PayResult, Refusal, Session, SessionState};
use crate::store::{self, Command, Hold, Tx};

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
        if !matches!(result, Ok(PayResult::Paid(_)))
            && self.store.run(VoidUnlessReserved(booking.id.clone())).await.unwrap_or(false)
        {
            drop(book.release(&booking).await);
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
                drop(self.store.run(VoidUnlessReserved(booking.id)).await);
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

/// It says whether the booking is then void.
struct VoidUnlessReserved(BookingId);

impl Command for VoidUnlessReserved {
    type Output = bool;

    fn run(&self, tx: &mut Tx) -> store::Result<bool> {
        match tx.booking(&self.0)? {
            Some(booking) if booking.state == BookingState::Opening => {
                tx.save_booking(&Booking { state: BookingState::Void, ..booking }).map(|()| true)
            }
            booking => Ok(booking.is_some_and(|booking| !booking.is_live())),
        }
    }
}
