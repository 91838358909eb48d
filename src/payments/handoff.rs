//! Opening and closing the rail's page for a person. What they authorize there is captured by `pay.rs`, or cancelled here.
//!
//! A hand-off is withdrawn on disk before its authorization is cancelled, and a reservation needs one that is not. So a
//! capture and a cancellation never race.

use jiff::{SignedDuration, Timestamp};

use super::Payments;
use super::account::check_same_account;
use crate::model::id::{AccountId, AttemptId, QuoteId};
use crate::model::{
    Alert, Call, Cart, Code, Event, Handoff, HandoffState, HostedPage, PricedCart, Refusal, Released,
    SessionState, Status, StrayPayment, Withdrawal,
};
use crate::rail::{PageError, PageState, Priority};
use crate::store::{self, Command, Db, Tx};

/// For one checkout.
const PAGES_AN_HOUR: u64 = 10;

/// For one turn of the job.
const POLLS_AT_ONCE: u64 = 8;

/// No card's authorization lasts longer.
const LONGEST_HOLD: SignedDuration = SignedDuration::from_hours(31 * 24);

impl Payments {
    /// The hand-off is on disk before the rail hears of it.
    pub async fn open_handoff(&self, handoff: Handoff, call: &Call) -> Result<Handoff, Refusal> {
        let handoff = Handoff { account: self.ready_to_charge().await?, ..handoff };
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
        self.check_still_selling()?;
        let page = match self.rail.open_page(&handoff, &self.seller, &self.keyring.shared().seller_id()).await
        {
            Ok(page) => page,
            Err(PageError::TotalNotPayable) => {
                return self.withdraw(handoff, Withdrawal::TotalNotPayable, call).await;
            }
            Err(error) => {
                if let PageError::Failed(why) = error {
                    tracing::error!(attempt = %handoff.id, why, "the rail did not open a payment page");
                    self.store
                        .raise_fault(Alert::rail_refusing(Alert::PAGES_REFUSED, self.clock.now(), &why))
                        .await?;
                }
                return self.withdraw(handoff, Withdrawal::RailUnavailable, call).await;
            }
        };
        let latest = self
            .store
            .run(Attach(handoff.id.clone(), page.clone(), self.rail.account().await.ok().flatten()))
            .await?
            .unwrap_or(handoff);
        if latest.page.is_none() {
            // It was withdrawn meanwhile. Nobody has this page's address, so a failure here is harmless.
            drop(self.rail.close_page(&page).await);
        }
        Ok(latest)
    }

    pub async fn read_page(&self, handoff: &Handoff, priority: Priority) -> Result<PageState, Refusal> {
        let Some(page) = &handoff.page else { return Ok(PageState::Open) };
        if self.is_out_of_reach(handoff) {
            return Ok(PageState::Ended);
        }
        let read = async {
            check_same_account(&*self.rail, handoff.rail, handoff.account.as_ref()).await?;
            self.rail.read_page(page, priority).await
        };
        match read.await {
            Ok(state) => {
                Ok(self.store.clear_fault(&Alert::authorization_id(&handoff.id)).await.map(|()| state)?)
            }
            Err(why) => {
                // A visitor's read can fail only because visitors have used up their share of the budget.
                if priority != Priority::Visitor {
                    self.note_page_failure(handoff, &format!("A payment page cannot be read: {why}"), 2)
                        .await?;
                }
                Err(Code::RailUnavailable.because("The payment processor is not answering."))
            }
        }
    }

    /// Whether the page can be given up without asking: it held only test money on another rail, or its hold has lapsed.
    fn is_out_of_reach(&self, handoff: &Handoff) -> bool {
        let was_a_test = handoff.rail != self.rail.mode() && !handoff.rail.is_live();
        was_a_test || self.clock.now().duration_since(handoff.opened_at) > LONGEST_HOLD
    }

    async fn note_page_failure(&self, handoff: &Handoff, failure: &str, needed: u64) -> store::Result<()> {
        tracing::warn!(attempt = %handoff.id, failure, "the rail did not answer about a payment page");
        let alert = Alert::authorization_open(handoff, self.clock.now(), failure);
        self.store.run(NotePageFailure(handoff.id.clone(), alert, needed)).await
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
            (HandoffState::Withdrawn(_), Some(page)) if !self.is_out_of_reach(&handoff) => {
                let close = async {
                    check_same_account(&*self.rail, handoff.rail, handoff.account.as_ref()).await?;
                    self.rail.close_page(page).await
                };
                match close.await {
                    // A restore may have lost this sale, and only that check takes its stock and stops the selling.
                    Ok(Released::CapturedElsewhere(_)) if self.finish_memory_check().await.is_err() => {
                        return Ok(handoff);
                    }
                    Ok(released) => released,
                    // The job tries again.
                    Err(why) => {
                        self.note_page_failure(
                            &handoff,
                            &format!("A payment page cannot be closed: {why}"),
                            1,
                        )
                        .await?;
                        return Ok(handoff);
                    }
                }
            }
            (HandoffState::Withdrawn(_), _) => Released::Nothing,
            _ => return Ok(handoff),
        };
        let call = call.within(&handoff.correlation_id);
        Ok(self.store.run(Close(handoff.id.clone(), released, call)).await?.unwrap_or(handoff))
    }

    /// The hand-offs to follow now. Taking them puts their next turn off.
    pub async fn handoffs_to_poll(&self, now: Timestamp) -> store::Result<Vec<Handoff>> {
        let due = self.store.read(move |db| db.handoffs_to_poll(now, POLLS_AT_ONCE + 1)).await?.len() as u64;
        if due == 0 {
            return Ok(Vec::new());
        }
        let paid = if due > POLLS_AT_ONCE { self.paid_pages().await? } else { Vec::new() };
        self.store.run(TakeDue(paid)).await
    }

    /// When more pages are open than can be read one by one, one list finds those that somebody has paid on.
    async fn paid_pages(&self) -> store::Result<Vec<AttemptId>> {
        let Some(oldest) = self.store.read(|db| db.oldest_live_handoff()).await? else {
            return Ok(Vec::new());
        };
        // If the list fails, each page still has its own turn, and reports its own failure.
        Ok(self
            .rail
            .paid_pages(crate::util::clock::after(oldest, -SignedDuration::from_mins(10)))
            .await
            .unwrap_or_default())
    }
}

fn room_for_a_page(db: &mut Db, quote: &QuoteId, now: Timestamp) -> store::Result<Result<(), Refusal>> {
    let opened = db.count_handoffs(quote, crate::util::clock::after(now, -SignedDuration::from_hours(1)))?;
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
struct Attach(AttemptId, HostedPage, Option<AccountId>);

impl Command for Attach {
    type Output = Option<Handoff>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let mut handoff = tx.handoff(&self.0)?;
        if let Some(handoff @ Handoff { state: HandoffState::Waiting, page: None, .. }) = &mut handoff {
            handoff.page = Some(self.1.clone());
            handoff.account = self.2.clone().or(handoff.account.take());
            tx.clear_fault(Alert::PAGES_REFUSED)?;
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
            // Only the payer's return page reads a closed hand-off, and a replaced one has no draft to go back to.
            handoff.priced = PricedCart::empty(handoff.amount.currency(), true);
            if why == Withdrawal::Replaced {
                handoff.draft = Cart::default();
            }
            tx.save_handoff(handoff)?;
            tx.append(call, &Event::HandoffClosed(handoff, why, released))?;
            // With an attempt, it was refunded while its outcome was unknown, and the books agree.
            if let Released::CapturedElsewhere(payment) = released
                && tx.find_attempt(id)?.is_none()
            {
                let stray = StrayPayment {
                    payment: payment.clone(),
                    quote: handoff.quote_id.clone(),
                    amount: Some(handoff.amount),
                    is_captured: true,
                    found_at: tx.now,
                    is_stock_unknown: false,
                };
                tx.add_stray(&stray, &[])?;
            }
        }
        Ok(handoff)
    }
}

/// Raises a hand-off's alert after so many failures, unless another instance has ended the hand-off meanwhile.
struct NotePageFailure(AttemptId, Alert, u64);

impl Command for NotePageFailure {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> store::Result<()> {
        let Self(id, alert, needed) = self;
        if tx.handoff(id)?.is_some_and(|handoff| !handoff.is_over()) {
            tx.raise_fault(alert, *needed)
        } else {
            Ok(())
        }
    }
}

/// Takes the hand-offs that are due, after those that are known to be paid.
struct TakeDue(Vec<AttemptId>);

impl Command for TakeDue {
    type Output = Vec<Handoff>;

    fn run(&self, tx: &mut Tx) -> store::Result<Vec<Handoff>> {
        let now = tx.now;
        let mut taken = Vec::new();
        for paid in &self.0 {
            taken.extend(tx.handoff(paid)?.filter(|handoff| handoff.state == HandoffState::Waiting));
        }
        let due = tx.handoffs_to_poll(now, POLLS_AT_ONCE)?;
        taken.extend(
            due.into_iter().filter(|due| due.state != HandoffState::Waiting || !self.0.contains(&due.id)),
        );
        taken.iter().try_for_each(|handoff| tx.poll_handoff_at(&handoff.quote_id, handoff.next_poll(now)))?;
        Ok(taken)
    }
}
