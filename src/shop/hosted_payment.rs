//! Hosted payments: sending a person to the payment processor's page, then capturing or canceling what they authorize.
//!
//! The processor's webhook, the polling job and the payer's return all call [`Shop::follow`], in any order and any
//! number of times.

use async_trait::async_trait;
use counterfoil_verify::evidence::PersonAuthorization;
use counterfoil_verify::jose::Digest;
use counterfoil_verify::money::Money;
use futures_util::StreamExt;
use jiff::{SignedDuration, Timestamp};

use super::{CheckoutSigner, Review, Shop};
use crate::authorize::{Caller, OfferSource, PresentedAuthorization, RecordRefusal};
use crate::backend::Asker;
use crate::model::id::{AttemptId, PaymentId, SessionToken};
use crate::model::{
    Call, CancelReason, Code, Fulfillment, HostedPayment, HostedPaymentState, Offer, PayResult, RailMode,
    Refusal, Released, Session, SessionState, Status, StockReservation,
};
use crate::rail::{PageState, Priority, Simulation};
use crate::store::{self, Db};

/// How long after its payment page expires an authorized payment is still retried, if temporary errors block its
/// capture.
const PATIENCE: SignedDuration = SignedDuration::from_hours(1);
const FOLLOWED_AT_ONCE: usize = 4;

/// The status of a hosted payment, in which a person pays on the payment processor's page.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Progress {
    Unpaid,
    /// The person has authorized the payment, but the sale is not yet confirmed.
    Confirming,
    Paid,
    /// The payment on the processor's hosted page was canceled. The first field is the reason. The second is what
    /// happened to any authorized money, or `None` until the cancellation has reached the payment processor.
    CalledOff(CancelReason, Option<Released>),
}

/// Where a hosted payment page's status comes from: the payment processor, or the simulated test page.
enum PageSource {
    Rail(Priority),
    TestPage(PageState),
}

impl Progress {
    /// Returns the status of a hosted payment after an attempt to capture or cancel it. A payment that is still waiting
    /// counts as `Confirming`.
    fn of(hosted_payment: HostedPayment) -> Self {
        match hosted_payment.state {
            HostedPaymentState::Waiting => Self::Confirming,
            HostedPaymentState::Paid => Self::Paid,
            HostedPaymentState::Canceling(why) => Self::CalledOff(why, None),
            HostedPaymentState::Closed(why, released) => Self::CalledOff(why, Some(released)),
        }
    }
}

impl Shop {
    /// Starts a payment on the processor's hosted page for the checkout as the person reviewed it, reusing or replacing
    /// any such payment that is open. A total of zero gets no page, and the caller completes it with `follow`.
    pub async fn start_hosted_payment(
        &self,
        review: Review,
        title: Option<String>,
        signer: &impl CheckoutSigner,
        call: &mut Call,
    ) -> Result<HostedPayment, Refusal> {
        let now = self.clock.now();
        let drafted = review.drafted();
        drafted.check_can_be_bought(now)?;
        if !review.was_seen {
            return Err(Code::PriceChanged.because("The checkout has changed since it was shown."));
        }
        drafted.describe(call);
        let Review { session, draft, priced, .. } = review;
        let quote = session.quote_id.clone();
        if let Some(live) = self.store.read(move |db| db.live_hosted_payment(&quote)).await? {
            let is_same = (live.version, Digest::of_json(&live.draft))
                == (session.version, Digest::of_json(&draft))
                && live.priced.has_terms_of(&priced);
            let progress = match self.follow(live.clone(), Priority::Visitor, signer, call).await? {
                Progress::Unpaid if is_same => return self.payments.with_page(live, call).await,
                Progress::Unpaid => {
                    self.payments.check_room_for_a_page(live.quote_id.clone()).await?;
                    self.call_off(live, CancelReason::Replaced, call).await?
                }
                ended => ended,
            };
            if !matches!(progress, Progress::CalledOff(_, Some(_))) {
                return Err(Refusal::being_paid());
            }
        }
        let id = self.clock.fresh();
        let hosted_payment = HostedPayment {
            token: SessionToken::for_hosted_payment(&id, self.clock.secret()),
            quote_id: session.quote_id,
            correlation_id: session.correlation_id,
            version: session.version,
            amount: Money::new(priced.total(), priced.currency).map_err(Refusal::invalid)?,
            rail: self.rail.mode(),
            account: None,
            opened_at: now,
            page: None,
            state: HostedPaymentState::Waiting,
            id,
            title,
            draft,
            priced,
        };
        self.payments.open_hosted_payment(hosted_payment, call).await
    }

    pub async fn hosted_payment(&self, id: AttemptId) -> store::Result<Option<HostedPayment>> {
        self.store.read(move |db| db.hosted_payment(&id)).await
    }

    pub async fn by_payment_page(&self, token: &str) -> store::Result<Option<HostedPayment>> {
        let Some(id) = SessionToken::hosted_payment_of(token) else { return Ok(None) };
        Ok(self.hosted_payment(id).await?.filter(|hosted_payment| hosted_payment.token.is(token)))
    }

    /// Returns the checkout that a hosted payment is for, or `None` if it expired unpaid and has been purged.
    pub async fn session_of(&self, hosted_payment: &HostedPayment) -> store::Result<Option<Session>> {
        let quote = hosted_payment.quote_id.clone();
        self.store.read(move |db| db.session(&quote)).await
    }

    /// Asks the payment processor for a hosted payment's status, captures or cancels the payment as needed, and returns
    /// its progress.
    pub async fn follow(
        &self,
        hosted_payment: HostedPayment,
        priority: Priority,
        signer: &impl CheckoutSigner,
        call: &Call,
    ) -> Result<Progress, Refusal> {
        self.advance(hosted_payment, PageSource::Rail(priority), signer, call).await
    }

    /// Pays or declines a simulated payment, as the person chose on the test page that replaces the processor's hosted
    /// page. The simulated processor stores no state, so `pays` is used as its reply.
    pub async fn answer_test_page(
        &self,
        hosted_payment: HostedPayment,
        pays: bool,
        signer: &impl CheckoutSigner,
        call: &Call,
    ) -> Result<Progress, Refusal> {
        if (hosted_payment.rail, self.rail.mode()) != (RailMode::Simulation, RailMode::Simulation) {
            return Err(Code::NotFound.because("Only the simulation rail has a test page."));
        }
        if !pays {
            return self.call_off(hosted_payment, CancelReason::Declined, call).await;
        }
        let page = PageState::Authorized {
            payment: Simulation::payment_id(&hosted_payment.id),
            amount: hosted_payment.amount,
        };
        self.advance(hosted_payment, PageSource::TestPage(page), signer, call).await
    }

    /// Polls and advances the hosted payments that are due, so that the shop works without the payment processor's
    /// webhooks. A payment whose poll fails is retried in a later run.
    pub async fn poll_hosted_payments(
        &self,
        now: Timestamp,
        signer: &impl CheckoutSigner,
    ) -> store::Result<()> {
        let turn = |hosted_payment| async move {
            drop(
                self.follow(
                    hosted_payment,
                    Priority::Background,
                    signer,
                    &Call::internal(&self.clock, "pay", "upkeep"),
                )
                .await,
            );
        };
        let due = self.payments.hosted_payments_to_poll(now).await?;
        futures_util::stream::iter(due).for_each_concurrent(FOLLOWED_AT_ONCE, turn).await;
        Ok(())
    }

    async fn advance(
        &self,
        hosted_payment: HostedPayment,
        page: PageSource,
        signer: &impl CheckoutSigner,
        call: &Call,
    ) -> Result<Progress, Refusal> {
        match hosted_payment.state {
            HostedPaymentState::Waiting => {}
            HostedPaymentState::Canceling(why) => return self.call_off(hosted_payment, why, call).await,
            HostedPaymentState::Closed(..) | HostedPaymentState::Paid => {
                return Ok(Progress::of(hosted_payment));
            }
        }
        let id = hosted_payment.id.clone();
        let quote = hosted_payment.quote_id.clone();
        let now = self.clock.now();
        let read =
            move |db: &mut Db| Ok((db.find_attempt(&id)?.map(|found| found.status), db.session(&quote)?));
        let session = match self.store.read(read).await? {
            // The payment recovery job finishes a reserved attempt.
            (Some(Status::Reserved(_)), _) => return Ok(Progress::Confirming),
            (Some(Status::Paid(_)), _) => return Ok(Progress::Paid),
            (Some(Status::Declined(_) | Status::Abandoned), _) => Err(CancelReason::Declined),
            (None, session) => still_for_sale(session, &hosted_payment, now),
        };
        let session = match session {
            Ok(session) => session,
            Err(why) => return self.call_off(hosted_payment, why, call).await,
        };
        if hosted_payment.amount.minor() == 0 {
            return self.capture(session, (None, hosted_payment.amount), hosted_payment, signer, call).await;
        }
        let page = match page {
            PageSource::Rail(priority) => self.payments.read_page(&hosted_payment, priority).await?,
            PageSource::TestPage(page) => page,
        };
        match page {
            PageState::Authorized { payment, amount } => {
                self.capture(session, (Some(payment), amount), hosted_payment, signer, call).await
            }
            PageState::Open if now < hosted_payment.expires_at() => Ok(Progress::Unpaid),
            PageState::Open | PageState::Ended => {
                self.call_off(hosted_payment, CancelReason::PageEnded, call).await
            }
        }
    }

    async fn capture(
        &self,
        session: Session,
        (payment_intent, amount): (Option<PaymentId>, Money),
        hosted_payment: HostedPayment,
        signer: &impl CheckoutSigner,
        call: &Call,
    ) -> Result<Progress, Refusal> {
        let person = PersonAuthorization {
            amount,
            attempt_id: hosted_payment.id.to_string(),
            payment_intent: payment_intent.map(|id| id.0),
        };
        let mut call = call.clone();
        let buy = async {
            self.check_not_being_held(&session).await?;
            let mut draft = hosted_payment.draft.clone();
            let priced = self.price_draft(&mut draft, &session, Asker::Known).await?;
            let today = Session { cart: draft.without_removed_lines(), priced, ..session };
            today.describe(&mut call);
            self.buy_draft(
                person,
                &DraftOffer { today: &today, hosted_payment: &hosted_payment, signer },
                &mut call,
            )
            .await
        };
        let refusal = match buy.await {
            Ok(PayResult::Paid(_) | PayResult::AlreadyPaid(_)) => return Ok(Progress::Paid),
            result => result.and_then(PayResult::or_refusal).err().unwrap_or_else(Refusal::crashed),
        };
        let why = match refusal.code {
            _ if !refusal.code.is_retryable() => cancel_reason_for(refusal.code),
            _ if self.clock.now().duration_since(hosted_payment.expires_at()) > PATIENCE => {
                CancelReason::PageEnded
            }
            _ => return Ok(Progress::Confirming),
        };
        self.authorizer.load_full().record(RecordRefusal::plain(&call, refusal)).await;
        self.call_off(hosted_payment, why, &call).await
    }

    async fn buy_draft(
        &self,
        person: PersonAuthorization,
        offer: &DraftOffer<'_, impl CheckoutSigner>,
        call: &mut Call,
    ) -> Result<PayResult, Refusal> {
        let verdict = self
            .authorizer
            .load_full()
            .authorize_presented(PresentedAuthorization::Person(person), offer, call)
            .await?;
        self.hold_and_pay(verdict, (offer.today, false), None, call).await
    }

    async fn call_off(
        &self,
        hosted_payment: HostedPayment,
        why: CancelReason,
        call: &Call,
    ) -> Result<Progress, Refusal> {
        self.payments.cancel_hosted_payment(hosted_payment, why, call).await.map(Progress::of)
    }
}

/// Returns the checkout if this hosted payment can still buy it, or else the reason to cancel the payment. A checkout
/// stays for sale while an agent's payment is in progress, because that payment may fail.
fn still_for_sale(
    session: Option<Session>,
    hosted_payment: &HostedPayment,
    now: Timestamp,
) -> Result<Session, CancelReason> {
    let session = session.ok_or(CancelReason::Expired)?;
    match session.state_at(now) {
        SessionState::Completed => Err(CancelReason::AlreadyPaid),
        SessionState::Canceled => Err(CancelReason::Expired),
        _ if session.version != hosted_payment.version => Err(CancelReason::Changed),
        SessionState::Open | SessionState::Paying => Ok(session),
    }
}

fn cancel_reason_for(code: Code) -> CancelReason {
    match code {
        Code::OutOfStock => CancelReason::SoldOut,
        Code::QuoteConsumed => CancelReason::AlreadyPaid,
        Code::CheckoutClosed | Code::QuoteUnavailable => CancelReason::Expired,
        Code::PaymentDeclined => CancelReason::Declined,
        _ => CancelReason::Changed,
    }
}

/// A checkout that a person has edited and is paying for on the processor's hosted page, wrapped so that the
/// authorization checks can get its signed terms and confirm that they still apply.
struct DraftOffer<'a, S> {
    /// The checkout with the person's edits applied, at current prices.
    today: &'a Session,
    hosted_payment: &'a HostedPayment,
    signer: &'a S,
}

#[async_trait]
impl<S: CheckoutSigner> OfferSource for DraftOffer<'_, S> {
    async fn find(&self, _: &Caller, _: Option<&str>) -> Result<Option<Offer>, Refusal> {
        let Self { today, hosted_payment, signer } = self;
        let reservation = StockReservation {
            version: hosted_payment.version,
            channel: today.channel.clone().unwrap_or_else(|| signer.default_channel()),
            key: None,
            taken: today.priced.taken(),
            code_counters: today.cart.code_counters(&today.priced),
            hosted_payment: Some(hosted_payment.id.clone()),
            instrument: None,
        };
        Ok(Some(Offer {
            quote_id: today.quote_id.clone(),
            checkout: signer.sign(today)?,
            fulfillment: Fulfillment::Stock(reservation),
            correlation_id: today.correlation_id.clone(),
            expires_at: today.expires_at,
        }))
    }

    fn confirm(&self, _: &Offer, now: Timestamp) -> Result<(), Refusal> {
        // An agent's payment in progress holds the stock but may still fail, so refuse with a retryable code.
        if self.today.state == SessionState::Paying {
            return Err(Refusal::being_paid());
        }
        self.today.check_can_be_bought(now)?;
        if !self.today.priced.has_terms_of(&self.hosted_payment.priced) {
            return Err(
                Code::PriceChanged.because("The checkout's terms have changed since the person saw them.")
            );
        }
        Ok(())
    }
}
