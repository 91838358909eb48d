//! The page that a buyer returns to from the payment processor, and the test payment page of simulation mode.

use askama::Template;
use axum::Json;
use axum::response::{IntoResponse, Redirect, Response};
use serde_json::json;

use super::layout::{self, Notice, NoticePage};
use super::visit::{Visit, no_such_page};
use super::{checkout, wording};
use crate::api::common::reply;
use crate::api::common::services::Site;
use crate::model::id::AttemptId;
use crate::model::{Code, HostedPayment, HostedPaymentState, RailMode, Refusal};
use crate::rail::Priority;
use crate::shop::Progress;

#[derive(Template)]
#[template(path = "checkout_page/test.html")]
struct TestPage<'a> {
    site: &'a Site,
    hosted_payment: &'a HostedPayment,
    is_waiting: bool,
}

/// Handles the buyer's return from the payment processor's page. The visit does not prove payment: like a webhook, it
/// only triggers a status check ahead of the next poll.
pub(super) async fn come_back(visit: Visit) -> Result<Response, Refusal> {
    let services = &visit.services;
    let site = &services.site;
    let shop = &services.shop;
    let alone = |notice, is_waiting| layout::render(site, &NoticePage { site, notice, is_waiting });
    if site.rail == RailMode::StripeTest && AttemptId(visit.token.clone()).is_rehearsal() {
        let text = "It is no order. Go back to the terminal, where counterfoil doctor says how it went.";
        return alone(Notice::new("That was a rehearsal", text), false);
    }
    let hosted_payment = find(&visit).await?;
    let is_live =
        !hosted_payment.is_over() && hosted_payment.page.is_some() && site.rail != RailMode::Simulation;
    let progress = match !is_live || services.admission.may_read_page(&hosted_payment.id) {
        // Skipping the check is safe: this page reloads itself, and background polling continues.
        false => Progress::Confirming,
        true => {
            match shop.follow(hosted_payment.clone(), Priority::Visitor, &**services, &visit.call()).await {
                Err(refusal) if refusal.code == Code::RailUnavailable => Progress::Confirming,
                progress => progress?,
            }
        }
    };
    let session = shop.session_of(&hosted_payment).await?;
    let notice = match progress {
        Progress::Paid => {
            return Ok(Redirect::to(&session.ok_or_else(no_such_page)?.permalink(&site.seller.public_url))
                .into_response());
        }
        Progress::Confirming => {
            let text = "This usually takes a few seconds. Do not pay again: if your payment went through, your order will follow.";
            return alone(Notice::new("Confirming your payment", text), true);
        }
        Progress::Unpaid => {
            Notice::new("You have not paid yet", "Nothing has been charged. Your order is as you left it.")
        }
        Progress::CalledOff(why, released) => wording::called_off(why, released.as_ref()),
    };
    let Some(session) = session else { return alone(notice, false) };
    let draft = Some(hosted_payment.draft)
        .filter(|draft| hosted_payment.version == session.version && !draft.lines.is_empty());
    visit.reserve_memory_for(&session)?;
    checkout::present(services, session, draft, Some(notice)).await
}

pub(super) async fn test_page(visit: Visit) -> Result<Response, Refusal> {
    let site = &visit.services.site;
    let hosted_payment = find(&visit).await?;
    if (hosted_payment.rail, site.rail) != (RailMode::Simulation, RailMode::Simulation) {
        return Err(no_such_page());
    }
    if hosted_payment.state != HostedPaymentState::Waiting {
        return Ok(Redirect::to(&hosted_payment.return_url(&site.seller.public_url)).into_response());
    }
    layout::render(site, &TestPage { site, hosted_payment: &hosted_payment, is_waiting: false })
}

pub(super) async fn answer_test_page(visit: Visit) -> Result<Response, Refusal> {
    let services = &visit.services;
    let hosted_payment = find(&visit).await?;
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
        let draft = session.cart.clone();
        let review = shop.review(session, draft).await?;
        let (seen, mut call) = (review.seen(), visit.call());
        let payment = shop.start_hosted_payment(review, seen, &**services, &mut call).await?;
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

async fn find(visit: &Visit) -> Result<HostedPayment, Refusal> {
    visit.services.shop.by_payment_page(&visit.token).await?.ok_or_else(no_such_page)
}
