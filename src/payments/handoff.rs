//! Opening and closing the rail's page for a person. What they authorize there is captured by `pay.rs`, or cancelled here.
//!
//! A hand-off is withdrawn on disk before its authorization is cancelled, and a reservation needs one that is not. So a
//! capture and a cancellation never race.

use jiff::{SignedDuration, Timestamp};

use super::Payments;
use crate::id::{AttemptId, QuoteId};
use crate::model::{
    Alert, Call, Code, Event, Handoff, HandoffState, HostedPage, Refusal, Released, SessionState, Status,
    Withdrawal,
};
use crate::rail::PageState;
use crate::store::{self, Command, Db, Tx};

/// For one checkout.
const PAGES_AN_HOUR: u64 = 10;

/// For one turn of the job, which keeps polling well below the rail's own limit.
const POLLS_AT_ONCE: u64 = 16;

fn unavailable(why: String) -> Refusal {
    tracing::warn!(why, "the rail did not answer about a payment page");
    Code::RailUnavailable.because("The payment processor is not answering.")
}

impl Payments {
    /// The hand-off is on disk before the rail hears of it.
    pub async fn open_handoff(&self, handoff: Handoff, call: &Call) -> Result<Handoff, Refusal> {
        self.store.run(Open(handoff.clone(), call.clone())).await??;
        self.with_page(handoff, call).await
    }

    /// Asked before a page is closed for another, so that a refusal leaves the person with the one that they have.
    pub async fn check_room_for_a_page(&self, quote: QuoteId) -> Result<(), Refusal> {
        let now = self.clock.now();
        self.store.read(move |db| room_for_a_page(db, &quote, now)).await?
    }

    /// Gives it a page at the rail, unless it has one or needs none.
    pub async fn with_page(&self, handoff: Handoff, call: &Call) -> Result<Handoff, Refusal> {
        if handoff.page.is_some() || handoff.amount.minor() == 0 {
            return Ok(handoff);
        }
        let page = match self.rail.open_page(&handoff, &self.seller).await {
            Ok(page) => page,
            Err(why) => {
                self.alert_of_refusal(&why).await;
                tracing::error!(attempt = %handoff.id, why, "the rail did not open a payment page");
                return self.withdraw(handoff, Withdrawal::RailUnavailable, call).await;
            }
        };
        let latest = self.store.run(Attach(handoff.id.clone(), page.clone())).await?.unwrap_or(handoff);
        if latest.page.is_none() {
            // It was withdrawn meanwhile. Nobody has this page's address, so a failure here is harmless.
            drop(self.rail.close_page(&page).await);
        }
        Ok(latest)
    }

    pub async fn read_page(&self, handoff: &Handoff) -> Result<PageState, Refusal> {
        match &handoff.page {
            _ if handoff.rail != self.rail.mode() => Ok(PageState::Ended),
            Some(page) => self.rail.read_page(page).await.map_err(unavailable),
            None => Ok(PageState::Open),
        }
    }

    /// Closes its page and cancels its authorization, unless it is being captured. It gives the hand-off as it then is.
    pub async fn withdraw(&self, handoff: Handoff, why: Withdrawal, call: &Call) -> Result<Handoff, Refusal> {
        let handoff = match handoff.state {
            HandoffState::Waiting => {
                self.store.run(Withdraw(handoff.id.clone(), why)).await?.unwrap_or(handoff)
            }
            _ => handoff,
        };
        let released = match (&handoff.state, &handoff.page) {
            (HandoffState::Withdrawn(_), Some(page)) if handoff.rail == self.rail.mode() => {
                match self.rail.close_page(page).await.map_err(unavailable) {
                    Ok(released) => released,
                    // The job tries again.
                    Err(_) => return Ok(handoff),
                }
            }
            (HandoffState::Withdrawn(_), _) => Released::Nothing,
            _ => return Ok(handoff),
        };
        let call = call.within(&handoff.correlation_id);
        Ok(self.store.run(Close(handoff.id.clone(), released, call)).await?.unwrap_or(handoff))
    }

    /// Those whose turn it is. Taking them puts their next turn off.
    pub async fn handoffs_to_poll(&self, now: Timestamp) -> store::Result<Vec<Handoff>> {
        if self.store.read(move |db| db.handoffs_to_poll(now, 1)).await?.is_empty() {
            return Ok(Vec::new());
        }
        self.store.run(TakeDue).await
    }
}

fn room_for_a_page(db: &mut Db, quote: &QuoteId, now: Timestamp) -> store::Result<Result<(), Refusal>> {
    let opened = db.count_handoffs(quote, crate::clock::after(now, -SignedDuration::from_hours(1)))?;
    let limited =
        || Code::RateLimited.because(format!("A checkout may open {PAGES_AN_HOUR} payment pages an hour."));
    Ok((opened < PAGES_AN_HOUR).then_some(()).ok_or_else(limited))
}

struct Open(Handoff, Call);

impl Command for Open {
    type Output = Result<(), Refusal>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let Self(handoff @ Handoff { quote_id, version, .. }, call) = self;
        let session = tx.session(quote_id)?;
        if session.is_none_or(|session| {
            (session.version, session.state_at(tx.now)) != (*version, SessionState::Open)
        }) {
            return Ok(Err(Code::PriceChanged.because("The checkout has changed since it was shown.")));
        }
        if tx.live_handoff(quote_id)?.is_some() {
            return Ok(Err(Refusal::being_paid()));
        }
        let now = tx.now;
        if let Err(limited) = room_for_a_page(tx, quote_id, now)? {
            return Ok(Err(limited));
        }
        tx.save_handoff(handoff)?;
        tx.append(call, &Event::HandoffOpened(handoff)).map(|_| Ok(()))
    }
}

/// This and the next two give the hand-off as they leave it.
struct Attach(AttemptId, HostedPage);

impl Command for Attach {
    type Output = Option<Handoff>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let mut handoff = tx.handoff(&self.0)?;
        if let Some(handoff @ Handoff { state: HandoffState::Waiting, page: None, .. }) = &mut handoff {
            handoff.page = Some(self.1.clone());
            tx.save_handoff(handoff)?;
        }
        Ok(handoff)
    }
}

struct Withdraw(AttemptId, Withdrawal);

impl Command for Withdraw {
    type Output = Option<Handoff>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let mut handoff = tx.handoff(&self.0)?;
        if let Some(handoff @ Handoff { state: HandoffState::Waiting, .. }) = &mut handoff
            && !tx.find_attempt(&self.0)?.is_some_and(|found| matches!(found.status, Status::Reserved(_)))
        {
            handoff.state = HandoffState::Withdrawn(self.1);
            tx.save_handoff(handoff)?;
        }
        Ok(handoff)
    }
}

struct Close(AttemptId, Released, Call);

impl Command for Close {
    type Output = Option<Handoff>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let (Self(id, released, call), mut handoff) = (self, tx.handoff(&self.0)?);
        if let Some(handoff) = &mut handoff
            && let HandoffState::Withdrawn(why) = handoff.state
        {
            handoff.state = HandoffState::Closed(why, released.clone());
            tx.save_handoff(handoff)?;
            tx.append(call, &Event::HandoffClosed(handoff, why, released))?;
            // With an attempt, it was refunded while its outcome was unknown, and the books agree.
            if let Released::CapturedElsewhere(payment) = released
                && tx.find_attempt(id)?.is_none()
            {
                tx.alert(None, Alert::CapturedWithoutOrder(payment.clone(), handoff.amount))?;
            }
        }
        Ok(handoff)
    }
}

struct TakeDue;

impl Command for TakeDue {
    type Output = Vec<Handoff>;

    fn run(&self, tx: &mut Tx) -> store::Result<Vec<Handoff>> {
        let now = tx.now;
        let due = tx.handoffs_to_poll(now, POLLS_AT_ONCE)?;
        due.iter().try_for_each(|handoff| tx.poll_handoff_at(&handoff.quote_id, handoff.next_poll(now)))?;
        Ok(due)
    }
}
