//! The status page of an order, or of a checkout that cannot be paid in the browser. It shows no personal details of
//! the buyer.

use askama::Template;
use axum::response::Response;
use counterfoil_verify::jose;

use super::layout::{self, Notice};
use super::visit::{Visit, no_such_page};
use crate::api::common::services::Site;
use crate::locale::{Row, Sum, Words};
use crate::model::{
    Adjustment, AdjustmentKind, AdjustmentState, Download, LineUnits, Order, Refusal, Session, SessionState,
    WithdrawalPeriod,
};

#[derive(Template)]
#[template(path = "checkout_page/order.html")]
struct Summary<'a> {
    site: &'a Site,
    t: &'a Words,
    session: &'a Session,
    /// `None` on a checkout's page, which leaves out the parcels.
    order: Option<&'a Order>,
    notice: Option<Notice>,
    status: Notice,
    is_waiting: bool,
    rows: Vec<Row>,
    sums: Vec<Sum>,
    period: WithdrawalPeriod,
    downloads: Vec<Download<'a>>,
    /// The sentence that says until when the downloads work, or that they have ended.
    download_note: Option<String>,
    /// A link that makes a new checkout of the same goods, if this one has ended unpaid.
    restart: Option<String>,
}

pub(super) async fn find(visit: &mut Visit) -> Result<(Order, Session), Refusal> {
    let order = visit.services.shop.by_order_page(visit.token.clone()).await?.ok_or_else(no_such_page)?;
    let session = order.session.clone().ok_or_else(no_such_page)?;
    visit.speak_to(&session.cart);
    Ok((order, session))
}

pub(super) fn withdrawal_period(visit: &Visit, order: &Order) -> WithdrawalPeriod {
    let site = &visit.services.site;
    order.withdrawal_period(site.legal.withdrawal_days(), &site.seller.timezone, visit.services.clock.now())
}

pub(super) async fn show(mut visit: Visit) -> Result<Response, Refusal> {
    let (order, session) = find(&mut visit).await?;
    let period = withdrawal_period(&visit, &order);
    let (seller, t) = (&visit.services.site.seller, &visit.words);
    let mut downloads = order.downloads(seller);
    let download_note = order.downloads_end(seller).filter(|_| !downloads.is_empty()).map(|end| {
        if visit.services.clock.now() < end {
            return t.say("download-until").with("moment", t.moment(&end)).into();
        }
        downloads.clear();
        t.text_of("sorry-download-ended").into()
    });
    let plain = Summary::of(&visit, &session, SessionState::Completed);
    let page = Summary { order: Some(&order), period, downloads, download_note, ..plain };
    layout::render(page.site, &page)
}

pub(super) fn of_checkout(
    visit: &Visit,
    session: &Session,
    state: SessionState,
    notice: Option<Notice>,
) -> Result<Response, Refusal> {
    layout::render(&visit.services.site, &Summary { notice, ..Summary::of(visit, session, state) })
}

fn adjustments(session: &Session) -> impl Iterator<Item = &Adjustment> {
    session.order.iter().flat_map(|order| &order.adjustments).map(|(_, adjustment)| adjustment)
}

/// Returns the id of the message that sums up a paid order.
fn standing(session: &Session) -> &'static str {
    let returned = Adjustment::returned(adjustments(session));
    let progress = session.progress(adjustments(session));
    let parcels = session.shipments();
    let is_delivered = parcels.iter().all(|parcel| parcel.delivered_at.is_some());
    let has_more = progress.iter().any(|line| line.to_ship() + line.to_deliver() > 0);
    let is_ready =
        session.priced.is_collected() && parcels.iter().any(|parcel| !session.is_digital(&parcel.lines));
    match (parcels.is_empty(), has_more, is_delivered) {
        _ if session.order.as_ref().is_some_and(|order| order.canceled_at.is_some()) => "order-canceled",
        _ if returned > 0 && returned >= session.priced.total() => "order-paid-back",
        _ if progress.iter().all(|line| line.to_refund() == 0) => "order-goods-refunded",
        _ if progress.iter().any(|line| line.withdrawn > 0) => "order-withdrawn",
        (true, ..) => "order-paid",
        (.., false) if is_ready => "order-ready",
        (_, false, true) if is_ready => "order-collected",
        (_, true, true) => "order-partly-delivered",
        (_, true, false) => "order-partly-shipped",
        (_, false, true) => "order-delivered",
        (_, false, false) => "order-shipped",
    }
}

impl<'a> Summary<'a> {
    fn of(visit: &'a Visit, session: &'a Session, state: SessionState) -> Self {
        let (site, t) = (&visit.services.site, &visit.words);
        let status = match state {
            _ if session.shop_order.is_some() => "order-at-shop",
            SessionState::Open => "order-open",
            SessionState::Paying => "order-paying",
            SessionState::Canceled => "order-expired",
            SessionState::Completed => standing(session),
        };
        let restart = (state == SessionState::Canceled && site.pay_page).then(|| {
            let lines = session.cart.lines.iter();
            let items: Vec<_> = lines
                .map(|line| format!("~{}:{}", jose::encode(line.item.id.0.as_bytes()), line.quantity))
                .collect();
            format!("{}/shop/buy/{}", site.seller.public_url, items.join(","))
        });
        Self {
            order: None,
            notice: None,
            status: Notice::of(t, status),
            is_waiting: state == SessionState::Paying,
            rows: t.rows(&session.priced),
            sums: t.sums(&session.priced),
            period: WithdrawalPeriod::Over,
            downloads: Vec::new(),
            download_note: None,
            restart,
            site,
            t,
            session,
        }
    }

    fn goods(&self, units: &[LineUnits]) -> Vec<String> {
        self.session.priced.named(units)
    }

    fn awaits_staff(&self) -> bool {
        self.order.iter().flat_map(|order| order.progress()).any(|line| line.to_deliver() > 0)
    }

    /// Returns the refunds and disputes, as (status, date and goods, amount).
    fn refunds(&self) -> Vec<(String, String, String)> {
        let refund = |(at, adjustment): &(_, Adjustment)| {
            let outcome = match (adjustment.kind, adjustment.state) {
                (_, AdjustmentState::Done) => "refund-done",
                (AdjustmentKind::Refund, AdjustmentState::Pending) => "refund-pending",
                (AdjustmentKind::Refund, AdjustmentState::FailedOrWon) => "refund-failed",
                (AdjustmentKind::Dispute, AdjustmentState::Pending) => "refund-disputed",
                _ => return None,
            };
            let shipping =
                adjustment.purpose.shipping.then(|| self.t.label_of("fulfillment", &self.session.priced));
            let about: Vec<_> = [self.t.day(at)]
                .into_iter()
                .chain(self.goods(&adjustment.purpose.lines))
                .chain(shipping)
                .collect();
            Some((self.t.say(outcome).into(), about.join(" · "), self.t.money(&adjustment.amount)))
        };
        self.session.order.iter().flat_map(|order| &order.adjustments).filter_map(refund).collect()
    }
}
