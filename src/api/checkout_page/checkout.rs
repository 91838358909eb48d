//! Handlers for the checkout page at `continue_url`. The agent knows this URL too, so a request here does not prove a
//! person's consent. Only paying on the payment processor's page does.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};

use super::form::Submission;
use super::layout::Notice;
use super::visit::{Visit, no_such_page};
use super::{checkout_view, order, wording};
use crate::api::common::reply;
use crate::api::common::services::Services;
use crate::model::{
    Call, Cart, Disclosure, HostedPayment, HostedPaymentState, Refusal, Session, SessionState, stored_size,
};
use crate::rail::Priority;

pub(super) async fn show(visit: Visit) -> Result<Response, Refusal> {
    present(&visit.services, find(&visit).await?, None, None).await
}

/// Handles an update of the checkout form: reprices the buyer's edits and shows the form again without saving them.
/// Only a wrong answer to the question that unmasks the buyer's details (postal code or email) is stored.
pub(super) async fn update(visit: Visit) -> Result<Response, Refusal> {
    let services = &visit.services;
    let mut session = find(&visit).await?;
    if !is_open(services, &session) {
        return present(services, session, None, None).await;
    }
    let Submission { mut draft, seen, faults } = Submission::read(&visit.fields, &session);
    let mut notice = seen.is_none().then(wording::changed_by_agent);
    let faults = Some(faults).filter(|faults| !faults.is_empty());
    let guess = visit.fields.get("guess").filter(|typed| !typed.trim().is_empty());
    if let Some(typed) = guess.filter(|_| draft.disclosure.is_masked()) {
        match services.shop.guess(&mut session, typed).await? {
            true => draft.disclosure = Disclosure::Shown,
            false => notice = Some(wording::wrong_guess(session.takes_guesses())),
        }
    }
    checkout_view::render(&services.site, &services.shop.review(session, draft).await?, notice, faults)
}

pub(super) async fn pay(visit: Visit) -> Result<Response, Refusal> {
    let services = &visit.services;
    let session = find(&visit).await?;
    if !is_open(services, &session) {
        return Ok((StatusCode::CONFLICT, present(services, session, None, None).await?).into_response());
    }
    let Submission { draft, seen, faults } = Submission::read(&visit.fields, &session);
    let review = services.shop.review(session, draft.clone()).await?;
    let (status, notice) = match seen {
        None => (StatusCode::CONFLICT, Some(wording::changed_by_agent())),
        Some(_) if !faults.is_empty() || review.priced.first_error().is_some() => {
            (StatusCode::UNPROCESSABLE_ENTITY, None)
        }
        Some(seen) if seen != review.seen() => {
            let total = review.priced.amount_text(review.priced.total().cast_signed());
            let text =
                format!("It now comes to {total}. Nothing has been charged. Look it over, and then pay.");
            (StatusCode::CONFLICT, Some(Notice::new("Your order has been updated", text)))
        }
        Some(seen) => {
            let version = review.session.version;
            let mut call = visit.call();
            // A listed platform's checkout must stay payable even when anonymous callers have used up their allowance.
            let bytes = if review.session.owner.is_some() {
                0
            } else {
                stored_size(&(&review.draft, &review.priced))
            };
            let admission = &services.admission;
            let opened = match admission
                .admit_payment_page(visit.meta.client)
                .and_then(|()| admission.spend_anonymous_bytes(visit.meta.client, bytes))
            {
                Ok(()) => services.shop.start_hosted_payment(review, seen, &**services, &mut call).await,
                Err(limited) => Err(limited),
            };
            let refusal = match opened {
                Ok(hosted_payment) => return go_on(services, hosted_payment, &call).await,
                Err(refusal) => refusal,
            };
            services.count_if_shed(refusal.code);
            let notice = wording::not_opened(&refusal).ok_or_else(|| refusal.clone())?;
            let latest = find(&visit).await?;
            let draft = Some(draft).filter(|_| latest.version == version);
            let notice = Some(notice).filter(|_| is_open(services, &latest));
            return Ok(reply::with_refusal_headers(
                refusal.code,
                present(services, latest, draft, notice).await?,
            ));
        }
    };
    let faults = seen.map(|_| faults);
    Ok((status, checkout_view::render(&services.site, &review, notice, faults)?).into_response())
}

/// Redirects the buyer to the payment processor's hosted page if the payment is still waiting for them there. Otherwise
/// redirects to this shop's return page, which shows the payment's outcome.
async fn go_on(services: &Services, hosted_payment: HostedPayment, call: &Call) -> Result<Response, Refusal> {
    let back = hosted_payment.return_url(&services.site.seller.public_url);
    match (&hosted_payment.state, &hosted_payment.page) {
        (HostedPaymentState::Waiting, Some(page)) => {
            return Ok(Redirect::to(page.url.as_str()).into_response());
        }
        (HostedPaymentState::Waiting, None) => {
            drop(services.shop.follow(hosted_payment, Priority::Visitor, services, call).await?)
        }
        _ => {}
    }
    Ok(Redirect::to(&back).into_response())
}

/// Renders the checkout form if the checkout can be paid on this page, and a read-only status page otherwise.
pub(super) async fn present(
    services: &Services,
    session: Session,
    draft: Option<Cart>,
    notice: Option<Notice>,
) -> Result<Response, Refusal> {
    if !is_open(services, &session) {
        return order::of_checkout(&services.site, &session, session.state_at(services.clock.now()), notice);
    }
    let draft = draft.unwrap_or_else(|| session.cart.clone());
    checkout_view::render(&services.site, &services.shop.review(session, draft).await?, notice, None)
}

fn is_open(services: &Services, session: &Session) -> bool {
    services.site.pay_page && session.state_at(services.clock.now()) == SessionState::Open
}

async fn find(visit: &Visit) -> Result<Session, Refusal> {
    let session =
        visit.services.shop.by_checkout_page(visit.token.clone()).await?.ok_or_else(no_such_page)?;
    visit.reserve_memory_for(&session).map(|()| session)
}
