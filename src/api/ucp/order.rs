//! Renders a completed checkout as a UCP order object.

use counterfoil_verify::money::Currency;
use jiff::Timestamp;
use serde::Serialize;
use url::Url;

use super::offering::{Agreement, Header};
use super::release::{Capability, Release};
use super::terms::{self, Line, Total};
use crate::model::id::{OrderId, SessionToken};
use crate::model::{
    self, Adjustment, AdjustmentKind, AdjustmentState, Delivery, Destination, LineProgress, LineUnits,
    PlacedOrder, Session, Shipment, Tracking,
};
use crate::util::base_url::BaseUrl;

#[derive(Serialize)]
pub(crate) struct OrderView<'a> {
    adjustments: Vec<AdjustmentView<'a>>,
    checkout_id: &'a SessionToken,
    currency: Currency,
    pub fulfillment: Progress<'a>,
    id: OrderId,
    pub line_items: Vec<Line<'a, Quantity>>,
    permalink_url: String,
    totals: Vec<Total>,
    ucp: Header<'a>,
}

#[derive(Serialize)]
pub(crate) struct Quantity {
    fulfilled: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    original: Option<u32>,
    total: u32,
}

#[derive(Serialize)]
struct AdjustmentView<'a> {
    id: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    line_items: Vec<Returned>,
    occurred_at: Timestamp,
    status: &'a str,
    /// The amount returned to the buyer, as a single negative total. `None` for a cancellation or a return of goods,
    /// because its refund is a separate entry in the order's `adjustments`.
    #[serde(skip_serializing_if = "Option::is_none")]
    totals: Option<[Total; 1]>,
    #[serde(rename = "type")]
    kind: &'a str,
}

/// The `fulfillment` object of a UCP order: the expected deliveries, and the shipping events so far.
#[derive(Serialize)]
pub(crate) struct Progress<'a> {
    pub events: Vec<FulfillmentEvent<'a>>,
    pub expectations: Vec<Expectation<'a>>,
}

#[derive(Serialize)]
pub(crate) struct FulfillmentEvent<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub carrier: Option<&'a String>,
    pub id: String,
    line_items: Vec<LineUnits>,
    pub occurred_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tracking_number: Option<&'a String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tracking_url: Option<&'a Url>,
    #[serde(rename = "type")]
    pub kind: &'a str,
}

#[derive(Serialize)]
pub(crate) struct Expectation<'a> {
    pub description: &'a str,
    pub destination: Destination,
    id: &'a str,
    line_items: Vec<LineUnits>,
    method_type: &'a str,
}

/// The units that a refund, return or cancellation removes from an order's line item, as a negative quantity.
#[derive(Serialize)]
struct Returned {
    id: String,
    quantity: i64,
}

impl Returned {
    fn of(units: &LineUnits) -> Self {
        Self { id: units.id.clone(), quantity: -i64::from(units.quantity) }
    }
}

impl<'a> OrderView<'a> {
    /// Builds the UCP order object for a checkout. Returns `None` if the checkout is not completed.
    pub fn of(session: &'a Session, release: Release, url: &BaseUrl) -> Option<Self> {
        let order = session.order.as_ref()?;
        let priced = &session.priced;
        let progress = session.progress(order.adjustments.iter().map(|(_, adjustment)| adjustment));
        Some(Self {
            adjustments: order
                .adjustments
                .iter()
                .filter_map(adjustment)
                .chain(goods_adjustments(session, order))
                .collect(),
            checkout_id: &session.id,
            currency: priced.currency,
            fulfillment: Progress { events: events(session), expectations: expectations(session, &progress) },
            id: session.quote_id.order(),
            line_items: terms::lines(priced, |index, ordered| standing(progress.get(index), ordered)),
            permalink_url: session.permalink(url),
            totals: terms::totals(priced, None),
            ucp: Agreement { release, active: vec![Capability::Order] }.header(Capability::Order),
        })
    }
}

/// Returns how the buyer will get the goods: one entry for those that are shipped or collected, and one for the rest.
fn expectations<'a>(
    Session { priced, cart, .. }: &'a Session,
    progress: &[LineProgress],
) -> Vec<Expectation<'a>> {
    let units = |quantity: fn(&LineProgress) -> u32| {
        let each = progress.iter().map(|line| LineUnits { id: line.id.clone(), quantity: quantity(line) });
        each.filter(|units| units.quantity > 0).collect::<Vec<_>>()
    };
    let destination = priced.pickup_address().or(cart.destination.as_ref());
    let physical =
        priced.delivery.as_ref().zip(destination).map(|(Delivery { id, title, .. }, destination)| {
            Expectation {
                description: title,
                destination: destination.clone(),
                id,
                line_items: units(
                    |line| if line.line.is_virtual { 0 } else { line.shipped + line.to_ship() },
                ),
                method_type: if priced.is_collected() { "pickup" } else { "shipping" },
            }
        });
    let digital = Expectation {
        description: "Delivered by email, and on the order's page",
        destination: Destination::default(),
        id: "digital",
        line_items: units(|line| if line.line.is_virtual { fulfilled(line) + line.to_deliver() } else { 0 }),
        method_type: "digital",
    };
    physical.into_iter().chain([digital]).filter(|expected| !expected.line_items.is_empty()).collect()
}

fn fulfilled(line: &LineProgress) -> u32 {
    if line.line.is_download() { line.line.quantity } else { line.shipped }
}

fn standing(line: Option<&LineProgress>, ordered: u32) -> (Quantity, Option<&'static str>) {
    let (fulfilled, total) = line.map_or((0, ordered), |line| {
        (fulfilled(line), line.to_refund().max(fulfilled(line) + line.to_ship()))
    });
    let status = match (fulfilled, total) {
        (_, 0) => "removed",
        (0, _) => "processing",
        _ if fulfilled < total => "partial",
        _ => "fulfilled",
    };
    (Quantity { fulfilled, original: (total != ordered).then_some(ordered), total }, Some(status))
}

/// Returns the order's fulfillment events, oldest first. UCP events are immutable, so a tracking correction or an
/// undone parcel is an additional event.
fn events<'a>(session: &'a Session) -> Vec<FulfillmentEvent<'a>> {
    let mut events = Vec::new();
    let undone = session.order.iter().flat_map(|order| &order.undone);
    let undone = undone.map(|parcel| (parcel.number, &parcel.shipment, Some(parcel.undone_at)));
    for (parcel, shipment, undone_at) in
        session.parcels().map(|(number, parcel)| (number, parcel, None)).chain(undone)
    {
        let tracking_at = |at| {
            shipment
                .corrected
                .iter()
                .find(|(_, until)| at < *until)
                .map_or(&shipment.tracking, |(then, _)| then)
        };
        let event = |id, kind, occurred_at, tracking: &'a Tracking| FulfillmentEvent {
            carrier: tracking.carrier.as_ref(),
            id,
            line_items: session.lines_in(shipment),
            occurred_at,
            tracking_number: tracking.tracking_number.as_ref(),
            tracking_url: tracking.tracking_url.as_ref(),
            kind,
        };
        let is_collected = session.priced.is_collected() && !session.is_digital(&shipment.lines);
        let first_kind = if is_collected { "ready_for_pickup" } else { "shipped" };
        let versions = || shipment.corrected.iter().map(|(then, _)| then).chain([&shipment.tracking]);
        events.extend(
            versions()
                .take(1)
                .map(|first| event(Shipment::id(parcel), first_kind, shipment.occurred_at, first)),
        );
        for (number, ((_, at), since)) in (1..).zip(shipment.corrected.iter().zip(versions().skip(1))) {
            events.push(event(format!("tracking_{parcel}_{number}"), "tracking_updated", *at, since));
        }
        events.extend(
            shipment
                .delivered_at
                .map(|at| event(format!("delivery_{parcel}"), "delivered", at, tracking_at(at))),
        );
        events.extend(
            undone_at.map(|at| event(format!("undone_{parcel}"), "canceled", at, &shipment.tracking)),
        );
    }
    let untracked = |id: &str, kind, occurred_at, is_part: fn(&model::Line) -> bool| {
        let lines = session.priced.lines.iter().filter(|line| is_part(line));
        FulfillmentEvent {
            carrier: None,
            id: id.into(),
            line_items: lines
                .map(|line| LineUnits { id: line.id.clone(), quantity: line.quantity })
                .collect(),
            occurred_at,
            tracking_number: None,
            tracking_url: None,
            kind,
        }
    };
    if let Some(order) = &session.order {
        let downloads =
            order.downloadable_at.map(|at| untracked("downloads", "delivered", at, model::Line::is_download));
        events.extend(downloads.filter(|event| !event.line_items.is_empty()));
        events.extend(order.canceled_at.map(|at| untracked("cancellation", "canceled", at, |_| true)));
    }
    events.sort_by_key(|event| event.occurred_at);
    events
}

/// Converts a refund or chargeback, given with its time, to an entry for a UCP order's `adjustments` list. Returns
/// `None` for a bank's inquiry, which moves no money.
fn adjustment((at, adjustment): &(Timestamp, Adjustment)) -> Option<AdjustmentView<'_>> {
    let status = match adjustment.state {
        AdjustmentState::Pending => "pending",
        AdjustmentState::Done => "completed",
        AdjustmentState::FailedOrWon => "failed",
    };
    let totals = [Total::of("total", -adjustment.amount.minor().cast_signed())];
    (adjustment.kind != AdjustmentKind::Inquiry).then_some(AdjustmentView {
        id: adjustment.id.to_string(),
        line_items: adjustment.purpose.lines.iter().map(Returned::of).collect(),
        occurred_at: *at,
        status,
        totals: Some(totals),
        kind: if adjustment.kind == AdjustmentKind::Refund { "refund" } else { "dispute" },
    })
}

/// Returns the entries of a UCP order's `adjustments` list that report returned goods or a cancellation. Agent
/// platforms derive the order's status from them.
fn goods_adjustments(session: &Session, order: &PlacedOrder) -> Vec<AdjustmentView<'static>> {
    let completed = |id, kind, occurred_at, lines: &[LineUnits]| AdjustmentView {
        id,
        line_items: lines.iter().map(Returned::of).collect(),
        occurred_at,
        status: "completed",
        totals: None,
        kind,
    };
    let mut adjustments = Vec::new();
    for (at, Adjustment { id, purpose, .. }) in &order.adjustments {
        let sent = order.shipments.iter().filter(|parcel| parcel.occurred_at <= *at);
        let sent: Vec<_> = sent.flat_map(|parcel| session.lines_in(parcel)).collect();
        let is_all_sent = |units: &LineUnits| {
            let ordered = session.priced.lines.iter().find(|line| line.id == units.id);
            let sent = sent.iter().filter(|each| each.id == units.id).map(|each| each.quantity).sum::<u32>();
            ordered.is_some_and(|line| sent >= line.quantity)
        };
        // Goods count as returned only if shipped units are restocked. A refund alone may be for a damaged parcel.
        let back =
            purpose.lines.iter().filter(|units| purpose.restock && (purpose.shipped || is_all_sent(units)));
        let back: Vec<_> = back.cloned().collect();
        adjustments
            .extend((!back.is_empty()).then(|| completed(format!("return_{id}"), "return", *at, &back)));
    }
    if let Some(at) = order.canceled_at {
        let lines = session.priced.lines.iter();
        let lines: Vec<_> =
            lines.map(|line| LineUnits { id: line.id.clone(), quantity: line.quantity }).collect();
        adjustments.push(completed(
            format!("cancellation_{}", session.quote_id.order()),
            "cancellation",
            at,
            &lines,
        ));
    }
    adjustments
}
