//! The pages on which a buyer reads about their right of withdrawal, and uses it. The order's link is all they need.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use counterfoil_verify::jose::Digest;

use super::layout::{self, Notice};
use super::order::{find, withdrawal_period};
use super::visit::{Visit, no_such_page};
use crate::api::common::services::Site;
use crate::locale::Words;
use crate::model::{
    Call, Code, Detail, LineProgress, Order, Refusal, Session, Text, WantedUnits, WithdrawalPeriod,
};
use crate::orders::{Action, Change};

#[derive(Template)]
#[template(path = "checkout_page/withdrawal.html")]
struct Form<'a> {
    site: &'a Site,
    t: &'a Words,
    is_waiting: bool,
    order: &'a Order,
    back: String,
    lines: Vec<LineProgress<'a>>,
    name: &'a str,
    /// The masked address that the acknowledgement goes to.
    email: Option<String>,
    is_incomplete: bool,
}

pub(super) async fn explain(visit: Visit) -> Result<Response, Refusal> {
    let days = visit.services.site.legal.withdrawal_days().ok_or_else(no_such_page)?;
    let t = &visit.words;
    let text = t.say("withdrawal-right").counting(days.get()).into();
    layout::alone(&visit, Notice { heading: t.say("link-withdrawal").into(), text }, false)
}

pub(super) async fn show(mut visit: Visit) -> Result<Response, Refusal> {
    let (order, session) = find(&mut visit).await?;
    if withdrawal_period(&visit, &order) == WithdrawalPeriod::Over && !order.withdrawals().is_empty() {
        return Ok(Redirect::to(&session.permalink(&visit.services.site.seller.public_url)).into_response());
    }
    form(&visit, &order, &session, false)
}

fn form(visit: &Visit, order: &Order, session: &Session, is_incomplete: bool) -> Result<Response, Refusal> {
    if withdrawal_period(visit, order) == WithdrawalPeriod::Over {
        return refused(visit);
    }
    let site = &visit.services.site;
    let page = Form {
        site,
        t: &visit.words,
        is_waiting: false,
        order,
        back: session.permalink(&site.seller.public_url),
        lines: order.progress(),
        name: visit.fields.get("name").map_or("", String::as_str),
        email: session.cart.email().filter(|_| site.sends_mail).map(|email| Detail::Email.mask(email)),
        is_incomplete,
    };
    layout::render(site, &page)
}

fn refused(visit: &Visit) -> Result<Response, Refusal> {
    Ok((StatusCode::CONFLICT, layout::alone(visit, Notice::of(&visit.words, "withdrawal-refused"), false)?)
        .into_response())
}

pub(super) async fn confirm(mut visit: Visit) -> Result<Response, Refusal> {
    let (order, session) = find(&mut visit).await?;
    let services = &visit.services;
    let field = |name: &str| visit.fields.get(name).map_or("", |text| text.trim());
    let wanted = session.priced.lines.iter().enumerate().filter_map(|(index, line)| {
        let quantity = field(&format!("quantity_{index}")).parse().ok().filter(|units| *units > 0)?;
        Some(WantedUnits { id: line.id.clone(), quantity: Some(quantity) })
    });
    let wanted: Vec<_> = wanted.collect();
    let name = Text::try_from(field("name").to_owned()).ok().filter(|name| !name.0.is_empty());
    let Some(name) = name.filter(|_| !wanted.is_empty()) else {
        return Ok((StatusCode::UNPROCESSABLE_ENTITY, form(&visit, &order, &session, true)?).into_response());
    };
    // The form says how many withdrawals came before it, so that sending it twice records one.
    let earlier: usize = field("earlier").parse().unwrap_or(0);
    let back = Redirect::to(&session.permalink(&services.site.seller.public_url)).into_response();
    if withdrawal_period(&visit, &order) == WithdrawalPeriod::Over {
        return if earlier < order.withdrawals().len() { Ok(back) } else { refused(&visit) };
    }
    let action = Action::Change(Change::Withdraw(name, wanted));
    let call = Call::new(&services.clock, visit.meta.request_id.clone(), action.operation(), "page");
    let id = format!("withdrawal {}", Digest::of_json(&(earlier, &action)));
    match services.orders.act(order.sale.order_id().as_str(), &action, &id, &call).await {
        Ok(_) => Ok(back),
        Err(refusal) if refusal.code == Code::ActionRefused => refused(&visit),
        Err(refusal) => Err(refusal),
    }
}
