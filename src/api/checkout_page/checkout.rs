//! Handlers for the checkout page at `continue_url`. The agent knows this URL too, so a request here does not prove a
//! person's consent. Only paying on the payment processor's page does.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};

use super::checkout_view::{self, Mood};
use super::form::{self, Problem};
use super::layout::Notice;
use super::visit::{Visit, no_such_page};
use super::{memory, order, payment};
use crate::api::common::reply;
use crate::model::{
    Call, Code, HostedPayment, HostedPaymentState, Refusal, Session, SessionState, Text, stored_size,
};
use crate::rail::Priority;
use crate::shop::{Progress, Review, SavedDraft};

/// What came of sending the form. It goes in the URL that the browser is redirected to, so that Back and reload work.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
enum Outcome {
    Saved,
    /// The person tried to go on, so what is missing is now shown as an error.
    Tried,
    NewTotal,
    WrongGuess,
    TooManyTries,
    StillPaying,
    Unreadable,
}

/// A form that was sent, priced.
struct Submission {
    review: Review,
    shown: SavedDraft,
    problems: Vec<Problem>,
    outcome: Outcome,
}

pub(super) async fn show(mut visit: Visit) -> Result<Response, Refusal> {
    let session = find(&mut visit).await?;
    if let Some(link) = visit.services.shop.hand_over_link(&session).await? {
        return Ok(Redirect::to(link.as_str()).into_response());
    }
    let outcome = visit.parameter("then").and_then(|name| name.parse().ok());
    let notice = payment::notice_on_return(&visit, &session).await?;
    if !is_open(&visit, &session) {
        return closed(&visit, &session, notice);
    }
    if outcome.is_none() && notice.is_none() && may_have_paid(&visit, &session).await? {
        return order::of_checkout(&visit, &session, SessionState::Paying, None);
    }
    let saved = memory::cookie(&visit.headers).and_then(|text| memory::decode(text, &session));
    let saved = saved.unwrap_or_else(|| SavedDraft::of(&session));
    let review = visit.services.shop.review(session, &saved, &saved).await?;
    render(&visit, &review, outcome.unwrap_or(Outcome::Saved), notice, Vec::new())
}

/// Whether a payment page is open for this checkout, and is not known to be unpaid.
async fn may_have_paid(visit: &Visit, session: &Session) -> Result<bool, Refusal> {
    let open = visit.services.shop.open_payment(session).await?;
    let Some(open) = open.filter(|open| open.state == HostedPaymentState::Waiting) else { return Ok(false) };
    let (id, unpaid) = (open.id.clone(), &visit.services.admission.unpaid_pages);
    if unpaid.contains_key(&id) {
        return Ok(false);
    }
    let progress = payment::progress(visit, open).await?;
    if progress == Progress::Unpaid {
        unpaid.insert(id, ());
    }
    Ok(matches!(progress, Progress::Confirming | Progress::Paid))
}

pub(super) async fn update(mut visit: Visit) -> Result<Response, Refusal> {
    let session = find(&mut visit).await?;
    if !is_open(&visit, &session) {
        return closed(&visit, &session, None);
    }
    let mut submission = read(&visit, session).await?;
    // A new country brings new inputs, which nobody has failed to fill in yet.
    let has_same_inputs = submission.shown.country() == submission.review.saved.country();
    let has_tried =
        visit.fields.contains_key("tried") || (visit.fields.contains_key("continue") && has_same_inputs);
    if submission.outcome == Outcome::Saved && has_tried {
        submission.outcome = Outcome::Tried;
    }
    answer(&visit, submission, StatusCode::OK)
}

pub(super) async fn pay(mut visit: Visit) -> Result<Response, Refusal> {
    let session = find(&mut visit).await?;
    if !is_open(&visit, &session) {
        return Ok((StatusCode::CONFLICT, closed(&visit, &session, None)?).into_response());
    }
    let submission = read(&visit, session).await?;
    let Submission { review, shown, problems, outcome } = &submission;
    let (status, outcome) = match outcome {
        Outcome::Unreadable | Outcome::WrongGuess => (StatusCode::CONFLICT, *outcome),
        _ if !problems.is_empty() || review.priced.first_error().is_some() => {
            (StatusCode::UNPROCESSABLE_ENTITY, Outcome::Tried)
        }
        _ if review.was_seen => return open_payment_page(&mut visit, submission).await,
        _ if shown.total() != review.saved.total() => (StatusCode::CONFLICT, Outcome::NewTotal),
        _ => (StatusCode::CONFLICT, Outcome::Saved),
    };
    answer(&visit, Submission { outcome, ..submission }, status)
}

async fn read(visit: &Visit, mut session: Session) -> Result<Submission, Refusal> {
    let shop = &visit.services.shop;
    let Some(shown) = visit.fields.get("version").and_then(|text| memory::decode(text, &session)) else {
        let shown = SavedDraft::of(&session);
        let review = shop.review(session, &shown, &shown).await?;
        return Ok(Submission { review, shown, problems: Vec::new(), outcome: Outcome::Unreadable });
    };
    let combines_codes = visit.services.site.form.load().combines_codes;
    let (mut edited, problems) = form::read(&visit.fields, &shown, combines_codes, &visit.words);
    let mut outcome = Outcome::Saved;
    let guess = visit
        .fields
        .get("guess")
        .filter(|typed| !typed.trim().is_empty() && !visit.fields.contains_key("replace"));
    match guess {
        Some(typed) if shop.guess(&mut session, typed).await? => edited.unmask(&session),
        Some(_) => outcome = Outcome::WrongGuess,
        None => {}
    }
    Ok(Submission { review: shop.review(session, &shown, &edited).await?, shown, problems, outcome })
}

async fn open_payment_page(visit: &mut Visit, submission: Submission) -> Result<Response, Refusal> {
    let services = visit.services.clone();
    let Submission { mut review, shown, .. } = submission;
    review.draft.language = Some(Text(visit.words.tag()));
    review.saved.changes.clear();
    let (session, saved) = (review.session.clone(), review.saved.clone());
    let mut call = visit.call();
    // A listed platform's checkout must stay payable even when anonymous callers have used up their allowance.
    let bytes = if session.owner.is_some() { 0 } else { stored_size(&(&review.draft, &review.priced)) };
    let title = visit.words.say("pay-at").with("shop", &services.site.seller.name).into();
    let opened = async {
        services.admission.admit_payment_page(visit.meta.client)?;
        services.admission.spend_anonymous_bytes(visit.meta.client, bytes)?;
        services.shop.start_hosted_payment(review, Some(title), &*services, &mut call).await
    };
    let refusal = match opened.await {
        Ok(hosted_payment) => {
            let next = go_on(visit, hosted_payment, &call).await?;
            return Ok(visit.remember(next, Some(&memory::encode(&saved)), &session));
        }
        Err(refusal) => refusal,
    };
    services.count_if_shed(refusal.code);
    let outcome = match refusal.code {
        Code::RateLimited => Outcome::TooManyTries,
        Code::CheckoutInProgress | Code::RailUnavailable => Outcome::StillPaying,
        Code::PriceChanged | Code::CheckoutClosed => Outcome::Saved,
        _ => return Err(refusal),
    };
    let session = find(visit).await?;
    if !is_open(visit, &session) {
        return Ok(reply::with_refusal_headers(refusal.code, closed(visit, &session, None)?));
    } else if refusal.code == Code::RailUnavailable && services.shop.open_payment(&session).await?.is_none() {
        let review = services.shop.review(session, &saved, &saved).await?;
        let notice = Notice::of(&visit.words, "pay-unavailable").and(visit.words.say("hold-none"));
        return Ok(reply::with_refusal_headers(
            refusal.code,
            render(visit, &review, Outcome::Saved, Some(notice), Vec::new())?,
        ));
    }
    let review = services.shop.review(session, &saved, &saved).await?;
    let response =
        answer(visit, Submission { review, shown, problems: Vec::new(), outcome }, StatusCode::OK)?;
    Ok(if response.status().is_redirection() {
        response
    } else {
        reply::with_refusal_headers(refusal.code, response)
    })
}

/// Redirects the buyer to the payment processor's hosted page if the payment is still waiting for them there. Otherwise
/// redirects to this shop's return page, which shows the payment's outcome.
async fn go_on(visit: &Visit, hosted_payment: HostedPayment, call: &Call) -> Result<Response, Refusal> {
    let services = &visit.services;
    let back = hosted_payment.return_url(&services.site.seller.public_url);
    match (&hosted_payment.state, &hosted_payment.page) {
        (HostedPaymentState::Waiting, Some(page)) => {
            return Ok(Redirect::to(page.url.as_str()).into_response());
        }
        (HostedPaymentState::Waiting, None) => {
            drop(services.shop.follow(hosted_payment, Priority::Visitor, &**services, call).await?)
        }
        _ => {}
    }
    Ok(Redirect::to(&back).into_response())
}

/// Answers a form with a redirect to the page if the browser will bring the draft there, and otherwise with the page.
fn answer(visit: &Visit, submission: Submission, status: StatusCode) -> Result<Response, Refusal> {
    let Submission { review, problems, outcome, .. } = submission;
    let encoded = memory::encode(&review.saved);
    let keeps_cookies = memory::cookie(&visit.headers).is_some() && memory::fits_a_cookie(&encoded);
    if !keeps_cookies || !problems.is_empty() || visit.parameter("live").is_some() {
        return Ok((status, render(visit, &review, outcome, None, problems)?).into_response());
    }
    let stays_at_the_top =
        ["guess", "replace"].iter().any(|name| visit.fields.get(*name).is_some_and(|text| !text.is_empty()))
            || !matches!(outcome, Outcome::Saved | Outcome::NewTotal | Outcome::Tried)
            || (outcome == Outcome::Tried && review.priced.first_error().is_some());
    let is_address_due =
        review.priced.messages.iter().any(|message| message.is_error && message.field.is_shipping());
    let anchor = match (stays_at_the_top, is_address_due) {
        (true, _) => "#top",
        (_, true) => "#address",
        _ => "#summary",
    };
    let page = format!(
        "{}?then={}{anchor}",
        memory::path_of(&visit.services.site, &review.session),
        <&str>::from(outcome)
    );
    Ok(visit.remember(Redirect::to(&page).into_response(), Some(&encoded), &review.session))
}

fn render(
    visit: &Visit,
    review: &Review,
    outcome: Outcome,
    notice: Option<Notice>,
    problems: Vec<Problem>,
) -> Result<Response, Refusal> {
    let id = match outcome {
        Outcome::WrongGuess if review.session.takes_guesses() => Some("masked-wrong"),
        Outcome::WrongGuess => Some("masked-no-tries"),
        Outcome::TooManyTries => Some("pay-too-many"),
        Outcome::StillPaying => Some("pay-earlier"),
        Outcome::Unreadable => Some("sorry-form"),
        Outcome::Saved | Outcome::Tried | Outcome::NewTotal => None,
    };
    let encoded = memory::encode(&review.saved);
    let mood = Mood {
        notice: notice.or(id.map(|id| Notice::of(&visit.words, id))),
        has_tried: outcome == Outcome::Tried || !problems.is_empty(),
        has_new_total: outcome == Outcome::NewTotal,
        problems,
    };
    Ok(visit.remember(checkout_view::render(visit, review, &encoded, mood)?, Some(&encoded), &review.session))
}

/// Shows a checkout that cannot be paid here now. Once it has ended, the browser forgets its draft.
fn closed(visit: &Visit, session: &Session, notice: Option<Notice>) -> Result<Response, Refusal> {
    let state = session.state_at(visit.services.clock.now());
    let page = order::of_checkout(visit, session, state, notice)?;
    Ok(if state == SessionState::Paying { page } else { visit.remember(page, None, session) })
}

fn is_open(visit: &Visit, session: &Session) -> bool {
    visit.services.site.pay_page && session.state_at(visit.services.clock.now()) == SessionState::Open
}

async fn find(visit: &mut Visit) -> Result<Session, Refusal> {
    let session =
        visit.services.shop.by_checkout_page(visit.token.clone()).await?.ok_or_else(no_such_page)?;
    visit.speak_to(&session.cart);
    visit.reserve_memory_for(&session).map(|()| session)
}
