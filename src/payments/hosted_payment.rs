//! Opening and closing hosted payments, in which a person authorizes a payment on the payment processor's page. The
//! authorization is then captured by `pay.rs`, or cancelled here.
//!
//! A hosted payment is marked as cancelling in the store before its authorization is cancelled, and a capture cannot be
//! reserved once it has that mark. So a capture and a cancellation never race.

use jiff::{SignedDuration, Timestamp};

use super::Payments;
use super::account::check_same_account;
use crate::model::id::{AccountId, AttemptId, QuoteId};
use crate::model::{
    Alert, Call, CancelReason, Cart, Code, Event, HostedPage, HostedPayment, HostedPaymentState, PricedCart,
    Refusal, Released, SessionState, Status, StrayPayment,
};
use crate::rail::{PageError, PageState, Priority};
use crate::store::{self, Command, Db, Tx};

/// The most hosted payment pages that one checkout may open at the payment processor in an hour.
const PAGES_AN_HOUR: u64 = 10;

/// The longest that a card authorization can last.
const LONGEST_HOLD: SignedDuration = SignedDuration::from_hours(31 * 24);

impl Payments {
    /// Stores a new hosted payment (one that a person makes on the payment processor's page), and then opens that page.
    pub async fn open_hosted_payment(
        &self,
        hosted_payment: HostedPayment,
        call: &Call,
    ) -> Result<HostedPayment, Refusal> {
        let hosted_payment = HostedPayment { account: self.ready_to_charge().await?, ..hosted_payment };
        self.store.run(Open(hosted_payment.clone(), call.clone())).await??;
        self.with_page(hosted_payment, call).await
    }

    /// Refuses if the checkout has reached its hourly limit of payment pages. Call this before closing a page to
    /// replace it, so that after a refusal the payer still has the old page.
    pub async fn check_room_for_a_page(&self, quote: QuoteId) -> Result<(), Refusal> {
        let now = self.clock.now();
        self.store.read(move |db| room_for_a_page(db, &quote, now)).await?
    }

    /// Opens the payment processor's page on which a person pays, and returns `hosted_payment` with that page set. Does
    /// nothing if it has a page or its amount is zero. If opening fails, the hosted payment is cancelled.
    pub async fn with_page(
        &self,
        hosted_payment: HostedPayment,
        call: &Call,
    ) -> Result<HostedPayment, Refusal> {
        if hosted_payment.page.is_some() || hosted_payment.amount.minor() == 0 {
            return Ok(hosted_payment);
        }
        self.check_still_selling()?;
        let page = match self
            .rail
            .open_page(&hosted_payment, &self.seller, &self.keyring.shared().seller_id())
            .await
        {
            Ok(page) => page,
            Err(PageError::TotalNotPayable) => {
                return self.cancel_hosted_payment(hosted_payment, CancelReason::TotalNotPayable, call).await;
            }
            Err(error) => {
                if let PageError::Failed(why) = error {
                    tracing::error!(attempt = %hosted_payment.id, why, "the rail did not open a payment page");
                    self.store
                        .raise_fault(Alert::rail_refusing(Alert::PAGES_REFUSED, self.clock.now(), &why))
                        .await?;
                }
                return self.cancel_hosted_payment(hosted_payment, CancelReason::RailUnavailable, call).await;
            }
        };
        let latest = self
            .store
            .run(Attach(hosted_payment.id.clone(), page.clone(), self.rail.account().await.ok().flatten()))
            .await?
            .unwrap_or(hosted_payment);
        if latest.page.is_none() {
            // The hosted payment was cancelled meanwhile. Nobody has this page's URL, so failing to close it is
            // harmless.
            drop(self.rail.close_page(&page).await);
        }
        Ok(latest)
    }

    pub async fn read_page(
        &self,
        hosted_payment: &HostedPayment,
        priority: Priority,
    ) -> Result<PageState, Refusal> {
        let Some(page) = &hosted_payment.page else { return Ok(PageState::Open) };
        if self.is_out_of_reach(hosted_payment) {
            return Ok(PageState::Ended);
        }
        let read = async {
            check_same_account(&*self.rail, hosted_payment.rail, hosted_payment.account.as_ref()).await?;
            self.rail.read_page(page, priority).await
        };
        match read.await {
            Ok(state) => Ok(self
                .store
                .clear_fault(&Alert::authorization_id(&hosted_payment.id))
                .await
                .map(|()| state)?),
            Err(why) => {
                // A visitor's read can fail merely because visitors have used up their share of the rate limit, so it
                // raises no alert.
                if priority != Priority::Visitor {
                    self.note_page_failure(
                        hosted_payment,
                        &format!("A payment page cannot be read: {why}"),
                        2,
                    )
                    .await?;
                }
                Err(Code::RailUnavailable.because("The payment processor is not answering."))
            }
        }
    }

    /// Whether a hosted payment can be dropped without calling the payment processor: it was made in a test mode that
    /// is no longer configured, or it is so old that any card authorization has expired.
    fn is_out_of_reach(&self, hosted_payment: &HostedPayment) -> bool {
        let was_a_test = hosted_payment.rail != self.rail.mode() && !hosted_payment.rail.is_live();
        was_a_test || self.clock.now().duration_since(hosted_payment.opened_at) > LONGEST_HOLD
    }

    async fn note_page_failure(
        &self,
        hosted_payment: &HostedPayment,
        failure: &str,
        needed: u64,
    ) -> store::Result<()> {
        tracing::warn!(attempt = %hosted_payment.id, failure, "the rail did not answer about a payment page");
        let alert = Alert::authorization_open(hosted_payment, self.clock.now(), failure);
        self.store.run(NotePageFailure(hosted_payment.id.clone(), alert, needed)).await
    }

    /// Closes a hosted payment's page and cancels its authorization, unless it is being captured. Returns the hosted
    /// payment in its resulting state.
    pub async fn cancel_hosted_payment(
        &self,
        hosted_payment: HostedPayment,
        why: CancelReason,
        call: &Call,
    ) -> Result<HostedPayment, Refusal> {
        let hosted_payment = match hosted_payment.state {
            HostedPaymentState::Waiting => self
                .store
                .run(CancelHostedPayment(hosted_payment.id.clone(), why))
                .await?
                .unwrap_or(hosted_payment),
            _ => hosted_payment,
        };
        let released = match (&hosted_payment.state, &hosted_payment.page) {
            (HostedPaymentState::Canceling(_), Some(page)) if !self.is_out_of_reach(&hosted_payment) => {
                let close = async {
                    check_same_account(&*self.rail, hosted_payment.rail, hosted_payment.account.as_ref())
                        .await?;
                    self.rail.close_page(page).await
                };
                match close.await {
                    // A restore may have lost this sale. The check for lost payments must finish first, because only it
                    // deducts the stock and stops sales.
                    Ok(Released::CapturedElsewhere(_)) if self.finish_memory_check().await.is_err() => {
                        return Ok(hosted_payment);
                    }
                    Ok(released) => released,
                    // The polling job will retry.
                    Err(why) => {
                        self.note_page_failure(
                            &hosted_payment,
                            &format!("A payment page cannot be closed: {why}"),
                            1,
                        )
                        .await?;
                        return Ok(hosted_payment);
                    }
                }
            }
            (HostedPaymentState::Canceling(_), _) => Released::Nothing,
            _ => return Ok(hosted_payment),
        };
        let call = call.within(&hosted_payment.correlation_id);
        Ok(self.store.run(Close(hosted_payment.id.clone(), released, call)).await?.unwrap_or(hosted_payment))
    }
}

fn room_for_a_page(db: &mut Db, quote: &QuoteId, now: Timestamp) -> store::Result<Result<(), Refusal>> {
    let opened =
        db.count_hosted_payments(quote, crate::util::clock::after(now, -SignedDuration::from_hours(1)))?;
    let limited =
        || Code::RateLimited.because(format!("A checkout may open {PAGES_AN_HOUR} payment pages an hour."));
    Ok((opened < PAGES_AN_HOUR).then_some(()).ok_or_else(limited))
}

/// A store command that saves a new hosted payment (one that a person makes on the payment processor's page), if its
/// checkout is open, unchanged and not already being paid.
struct Open(HostedPayment, Call);

impl Command for Open {
    type Output = Result<(), Refusal>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let Self(hosted_payment @ HostedPayment { quote_id, version, .. }, call) = self;
        let session = tx.session(quote_id)?;
        if session.is_none_or(|session| {
            (session.version, session.state_at(tx.now)) != (*version, SessionState::Open)
        }) {
            return Ok(Err(Code::PriceChanged.because("The checkout has changed since it was shown.")));
        }
        if tx.live_hosted_payment(quote_id)?.is_some() {
            return Ok(Err(Refusal::being_paid()));
        }
        let now = tx.now;
        if let Err(limited) = room_for_a_page(tx, quote_id, now)? {
            return Ok(Err(limited));
        }
        tx.save_hosted_payment(hosted_payment)?;
        tx.append(call, &Event::HandoffOpened(hosted_payment)).map(|_| Ok(()))
    }
}

/// A store command that saves a newly opened payment page, and its processor account, on the hosted payment with this
/// id. It returns the hosted payment, which is changed only if it was waiting and had no page.
struct Attach(AttemptId, HostedPage, Option<AccountId>);

impl Command for Attach {
    type Output = Option<HostedPayment>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let mut hosted_payment = tx.hosted_payment(&self.0)?;
        if let Some(hosted_payment @ HostedPayment { state: HostedPaymentState::Waiting, page: None, .. }) =
            &mut hosted_payment
        {
            hosted_payment.page = Some(self.1.clone());
            hosted_payment.account = self.2.clone().or(hosted_payment.account.take());
            tx.clear_fault(Alert::PAGES_REFUSED)?;
            tx.save_hosted_payment(hosted_payment)?;
        }
        Ok(hosted_payment)
    }
}

struct CancelHostedPayment(AttemptId, CancelReason);

impl Command for CancelHostedPayment {
    type Output = Option<HostedPayment>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let mut hosted_payment = tx.hosted_payment(&self.0)?;
        if let Some(hosted_payment @ HostedPayment { state: HostedPaymentState::Waiting, .. }) =
            &mut hosted_payment
            && !tx.find_attempt(&self.0)?.is_some_and(|found| matches!(found.status, Status::Reserved(_)))
        {
            hosted_payment.state = HostedPaymentState::Canceling(self.1);
            tx.save_hosted_payment(hosted_payment)?;
        }
        Ok(hosted_payment)
    }
}

/// A store command that marks the hosted payment with this id as closed, once its cancellation is done, and returns it.
/// `Released` says what happened to any payment made on its page.
struct Close(AttemptId, Released, Call);

impl Command for Close {
    type Output = Option<HostedPayment>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let Self(id, released, call) = self;
        let mut hosted_payment = tx.hosted_payment(&self.0)?;
        if let Some(hosted_payment) = &mut hosted_payment
            && let HostedPaymentState::Canceling(why) = hosted_payment.state
        {
            hosted_payment.state = HostedPaymentState::Closed(why, released.clone());
            // Drop data that is no longer needed. Only the payer's return page reads a closed hosted payment, and it
            // does not go back to the draft of a replaced one.
            hosted_payment.priced = PricedCart::empty(hosted_payment.amount.currency(), true);
            if why == CancelReason::Replaced {
                hosted_payment.draft = Cart::default();
            }
            tx.save_hosted_payment(hosted_payment)?;
            tx.append(call, &Event::HandoffClosed(hosted_payment, why, released))?;
            // If the captured payment has an attempt, it was refunded while its outcome was unknown, and the ledger
            // already shows that.
            if let Released::CapturedElsewhere(payment) = released
                && tx.find_attempt(id)?.is_none()
            {
                let stray = StrayPayment {
                    payment: payment.clone(),
                    quote: hosted_payment.quote_id.clone(),
                    amount: Some(hosted_payment.amount),
                    is_captured: true,
                    found_at: tx.now,
                    is_stock_unknown: false,
                };
                tx.add_stray(&stray, &[])?;
            }
        }
        Ok(hosted_payment)
    }
}

/// A store command that counts a failed request about a hosted payment's page. The fields are the payment's id, the
/// alert to raise, and how many failures raise it. It does nothing if the payment has ended meanwhile.
struct NotePageFailure(AttemptId, Alert, u64);

impl Command for NotePageFailure {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> store::Result<()> {
        let Self(id, alert, needed) = self;
        if tx.hosted_payment(id)?.is_some_and(|hosted_payment| !hosted_payment.is_over()) {
            tx.raise_fault(alert, *needed)
        } else {
            Ok(())
        }
    }
}
