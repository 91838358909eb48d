//! The page that a buyer returns to from the payment processor, and the test payment page of simulation mode.

use askama::Template;
use axum::Json;
use axum::response::{IntoResponse, Redirect, Response};
use serde_json::json;

use super::layout::{self, Notice};
use super::visit::{Visit, no_such_page};
use super::{memory, wording};
use crate::api::common::reply;
use crate::api::common::services::Site;
use crate::locale::Words;
use crate::model::id::AttemptId;
use crate::model::{Code, HostedPayment, HostedPaymentState, RailMode, Refusal, Session};
use crate::rail::Priority;
use crate::shop::{Progress, SavedDraft};

#[derive(Template)]
#[template(path = "checkout_page/test.html")]
struct TestPage<'a> {
    site: &'a Site,
    t: &'a Words,
    hosted_payment: &'a HostedPayment,
    is_waiting: bool,
}

/// Handles the buyer's return from the payment processor's page. The visit does not prove payment: like a webhook, it
/// only triggers a status check ahead of the next poll.
pub(super) async fn come_back(mut visit: Visit) -> Result<Response, Refusal> {
    let services = visit.services.clone();
    let site = &services.site;
    if site.rail == RailMode::StripeTest && AttemptId(visit.token.clone()).is_rehearsal() {
        return layout::alone(&visit, Notice::of(&visit.words, "pay-rehearsal"), false);
    }
    let hosted_payment = find(&mut visit).await?;
    services.admission.unpaid_pages.invalidate(&hosted_payment.id);
    let progress = progress(&visit, hosted_payment.clone()).await?;
    match (&progress, services.shop.session_of(&hosted_payment).await?) {
        (Progress::Paid, session) => {
            let session = session.ok_or_else(no_such_page)?;
            Ok(visit.remember(
                Redirect::to(&session.permalink(&site.seller.public_url)).into_response(),
                None,
                &session,
            ))
        }
        (Progress::Confirming, _) => layout::alone(&visit, Notice::of(&visit.words, "pay-confirming"), true),
        // The browser brings the person's edits only to the checkout's own URL.
        (_, Some(session)) => {
            Ok(Redirect::to(&format!("{}?payment={}", memory::path_of(site, &session), visit.token))
                .into_response())
        }
        (_, None) => layout::alone(
            &visit,
            notice(&visit.words, &hosted_payment.state).ok_or_else(no_such_page)?,
            false,
        ),
    }
}

/// Asks the payment processor how a payment stands. If it cannot be asked now, the payment may have been made.
pub(super) async fn progress(visit: &Visit, hosted_payment: HostedPayment) -> Result<Progress, Refusal> {
    let services = &visit.services;
    let is_live = !hosted_payment.is_over()
        && hosted_payment.page.is_some()
        && services.site.rail != RailMode::Simulation;
    if is_live && !services.admission.may_read_page(&hosted_payment.id) {
        // Skipping the check is safe: the page reloads itself, and background polling continues.
        return Ok(Progress::Confirming);
    }
    match services.shop.follow(hosted_payment, Priority::Visitor, &**services, &visit.call()).await {
        Err(refusal) if refusal.code == Code::RailUnavailable => Ok(Progress::Confirming),
        progress => progress,
    }
}

/// Returns what to tell a person whom `come_back` has sent on to the checkout's page.
pub(super) async fn notice_on_return(visit: &Visit, session: &Session) -> Result<Option<Notice>, Refusal> {
    let Some(token) = visit.parameter("payment") else { return Ok(None) };
    let found = visit.services.shop.by_payment_page(&token).await?;
    Ok(found
        .filter(|payment| payment.quote_id == session.quote_id)
        .and_then(|payment| notice(&visit.words, &payment.state)))
}

fn notice(t: &Words, state: &HostedPaymentState) -> Option<Notice> {
    match state {
        HostedPaymentState::Waiting => Some(Notice::of(t, "pay-unpaid")),
        HostedPaymentState::Canceling(why) => Some(wording::called_off(t, *why, None)),
        HostedPaymentState::Closed(why, released) => Some(wording::called_off(t, *why, Some(released))),
        HostedPaymentState::Paid => None,
    }
}

pub(super) async fn test_page(mut visit: Visit) -> Result<Response, Refusal> {
    let hosted_payment = find(&mut visit).await?;
    let site = &visit.services.site;
    if (hosted_payment.rail, site.rail) != (RailMode::Simulation, RailMode::Simulation) {
        return Err(no_such_page());
    }
    if hosted_payment.state != HostedPaymentState::Waiting {
        return Ok(Redirect::to(&hosted_payment.return_url(&site.seller.public_url)).into_response());
    }
    layout::render(
        site,
        &TestPage { site, t: &visit.words, hosted_payment: &hosted_payment, is_waiting: false },
    )
}

pub(super) async fn answer_test_page(mut visit: Visit) -> Result<Response, Refusal> {
    let hosted_payment = find(&mut visit).await?;
    let services = &visit.services;
    let pays = pays(&visit)?;
    let back = Redirect::to(&hosted_payment.return_url(&services.site.seller.public_url));
    services
        .shop
        .answer_test_page(hosted_payment, pays, &**services, &visit.call())
        .await
        .map(|_| back.into_response())
}

/// Pays or declines a checkout as its person would, in one call, for a test that has no browser.
pub(super) async fn answer_as_the_person(visit: Visit) -> Result<Response, Refusal> {
    let (services, shop) = (&visit.services, &visit.services.shop);
    let answer = async {
        let pays = pays(&visit)?;
        let session = shop.by_checkout_page(visit.token.clone()).await?.ok_or_else(no_such_page)?;
        visit.reserve_memory_for(&session)?;
        services.admission.admit_payment_page(visit.meta.client)?;
        let mut agreed = SavedDraft::of(&session);
        agreed.consents_to_download = true;
        let seen = shop.review(session.clone(), &agreed, &agreed).await?.saved;
        let mut call = visit.call();
        let review = shop.review(session, &seen, &seen).await?;
        let payment = shop.start_hosted_payment(review, None, &**services, &mut call).await?;
        let progress = shop.answer_test_page(payment, pays, &**services, &call).await?;
        Ok(Json(json!({"paid": matches!(progress, Progress::Paid)})))
    };
    Ok(reply::answer(&visit.meta, answer.await))
}

fn pays(visit: &Visit) -> Result<bool, Refusal> {
    match visit.fields.get("outcome").map(String::as_str) {
        Some("pay") => Ok(true),
        Some("decline") => Ok(false),
        _ => Err(Refusal::invalid("outcome must be pay or decline")),
    }
}

async fn find(visit: &mut Visit) -> Result<HostedPayment, Refusal> {
    let found = visit.services.shop.by_payment_page(&visit.token).await?.ok_or_else(no_such_page)?;
    visit.speak_to(&found.draft);
    Ok(found)
}
