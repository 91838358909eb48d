//! The read-only status page of an order, or of a checkout that cannot be paid in the browser. It shows no personal
//! details of the buyer.

use askama::Template;
use axum::response::Response;

use super::bill::{self, Row};
use super::layout::{self, Notice};
use super::visit::{Visit, no_such_page};
use crate::api::common::services::Site;
use crate::model::{Adjustment, AdjustmentKind, AdjustmentState, Refusal, Session, SessionState};

#[derive(Template)]
#[template(path = "checkout_page/order.html")]
struct Summary<'a> {
    site: &'a Site,
    session: &'a Session,
    notice: Option<Notice>,
    status: Notice,
    is_waiting: bool,
    is_order: bool,
    number: String,
    rows: Vec<Row>,
    totals: Vec<(String, String)>,
    /// The order's refunds and disputes, as (date, status text, formatted amount).
    refunds: Vec<(String, &'static str, String)>,
}

pub(super) async fn show(Visit { services, token, .. }: Visit) -> Result<Response, Refusal> {
    let order = services.shop.by_order_page(token).await?.ok_or_else(no_such_page)?;
    let session = order.session.as_ref().ok_or_else(no_such_page)?;
    layout::render(
        &services.site,
        &Summary {
            is_order: true,
            number: order.label(),
            ..Summary::of(&services.site, session, SessionState::Completed)
        },
    )
}

pub(super) fn of_checkout(
    site: &Site,
    session: &Session,
    state: SessionState,
    notice: Option<Notice>,
) -> Result<Response, Refusal> {
    layout::render(site, &Summary { notice, ..Summary::of(site, session, state) })
}

impl<'a> Summary<'a> {
    fn of(site: &'a Site, session: &'a Session, state: SessionState) -> Self {
        let priced = &session.priced;
        let adjustments = || session.order.iter().flat_map(|order| &order.adjustments);
        let returned = Adjustment::returned(adjustments().map(|(_, adjustment)| adjustment));
        let parcels = session.shipments();
        let has_more = session
            .progress(adjustments().map(|(_, adjustment)| adjustment))
            .iter()
            .any(|line| line.to_ship() > 0);
        let (heading, text) = match state {
            SessionState::Open => (
                "Not bought yet",
                "This page only shows the checkout. To approve or change it, go back to your agent or your wallet.",
            ),
            SessionState::Paying => {
                ("Being paid", "A payment for this checkout is under way. Do not pay again.")
            }
            SessionState::Canceled => (
                "Canceled or expired",
                "This checkout can no longer be paid. Ask your agent to start a new one.",
            ),
            SessionState::Completed
                if session.order.as_ref().is_some_and(|order| order.canceled_at.is_some()) =>
            {
                ("Canceled", "The shop has canceled this order.")
            }
            SessionState::Completed if returned > 0 && returned >= priced.total() => {
                ("Paid back", "All of this order's payment has gone back.")
            }
            SessionState::Completed if !parcels.is_empty() && has_more => {
                ("Partly shipped", "Some of your order is on its way, and the rest will follow.")
            }
            SessionState::Completed
                if !parcels.is_empty() && parcels.iter().all(|parcel| parcel.delivered_at.is_some()) =>
            {
                ("Delivered", "Your order has been delivered.")
            }
            SessionState::Completed if !parcels.is_empty() => ("Shipped", "Your order is on its way."),
            SessionState::Completed => ("Paid", "Thank you. Your order is confirmed."),
        };
        let refunds = adjustments().filter_map(|(at, adjustment)| {
            let outcome = match (adjustment.kind, adjustment.state) {
                (_, AdjustmentState::Done) => "Paid back",
                (AdjustmentKind::Refund, AdjustmentState::Pending) => "Refund on its way",
                (AdjustmentKind::Refund, AdjustmentState::FailedOrWon) => "Refund failed; please contact us",
                (AdjustmentKind::Dispute, AdjustmentState::Pending) => "Disputed with the bank",
                _ => return None,
            };
            Some((site.day(at), outcome, adjustment.amount.to_string()))
        });
        Self {
            notice: None,
            status: Notice::new(heading, text),
            is_waiting: state == SessionState::Paying,
            is_order: false,
            number: String::new(),
            rows: priced.lines.iter().map(|line| Row::of(line, priced)).collect(),
            totals: bill::totals(priced),
            refunds: refunds.collect(),
            site,
            session,
        }
    }
}
