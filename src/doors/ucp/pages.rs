//! `continue_url` and an order's permalink. The agent knows both, so neither can take a person's consent.

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::http::Uri;
use axum::response::Response;
use axum::routing::get;

use crate::doors::{RequestMeta, Routes, Services, Site, page, reply};
use crate::id::OrderId;
use crate::model::{Code, Refusal, ReversalState, Session, SessionState};
use crate::money::Money;

pub(super) fn routes() -> Routes {
    let handler = |is_order| {
        get(
            async move |State(services): State<Arc<Services>>,
                        Extension(meta): Extension<RequestMeta>,
                        uri: Uri| { reply::answer(&meta, show(&services, &uri, is_order).await) },
        )
    };
    Routes::new().route("/shop/checkout/{token}", handler(false)).route("/shop/order/{token}", handler(true))
}

#[derive(Template)]
#[template(path = "shop.html")]
struct Shop<'a> {
    site: &'a Site,
    page: Page,
}

/// What a page may show: no secret id, and nothing about the buyer.
struct Page {
    order_id: Option<OrderId>,
    status: &'static str,
    rows: Vec<(String, String)>,
}

async fn show(services: &Services, uri: &Uri, is_order: bool) -> Result<Response, Refusal> {
    let (shop, token) = (&services.shop, uri.path().rsplit('/').next().unwrap_or_default().into());
    let found = if is_order { shop.by_order_page(token).await } else { shop.by_checkout_page(token).await };
    let session = found?.ok_or_else(|| {
        Code::NotFound.because("There is no such page.").remedied("Ask your agent for a new link.")
    })?;
    let status = match session.state_at(services.clock.now()) {
        SessionState::Open => "Not bought yet",
        SessionState::Paying => "Being paid",
        SessionState::Canceled => "Canceled or expired",
        SessionState::Completed if session.order.as_ref().is_some_and(|order| order.shipment.is_some()) => {
            "Shipped"
        }
        SessionState::Completed => "Paid",
    };
    let page = Page { order_id: is_order.then(|| session.quote_id.order()), status, rows: rows(&session) };
    page::render(&Shop { site: &services.site, page })
}

fn rows(Session { priced, order, .. }: &Session) -> Vec<(String, String)> {
    let lines = priced
        .lines
        .iter()
        .map(|line| (format!("{} × {}", line.quantity, line.title), line.amount().cast_signed()));
    let totals = priced.totals().into_iter().map(|total| (total.label.into(), total.amount));
    let returned = order
        .iter()
        .flat_map(|order| &order.reversals)
        .filter(|(_, reversal)| reversal.state == ReversalState::Done);
    let returned = returned.map(|(_, reversal)| ("Paid back".into(), -reversal.amount.minor().cast_signed()));
    let money = |minor: i64| {
        let sign = if minor < 0 { "−" } else { "" };
        Money::new(minor.unsigned_abs(), priced.currency)
            .map(|money| format!("{sign}{money}"))
            .unwrap_or_default()
    };
    lines.chain(totals).chain(returned).map(|(label, minor)| (label, money(minor))).collect()
}
