//! A completed session as UCP's order object.

use jiff::Timestamp;
use serde::Serialize;
use url::Url;

use super::offering::{Agreement, Header};
use super::release::{Capability, Release};
use super::terms::{self, Line, Total};
use crate::base_url::BaseUrl;
use crate::id::{OrderId, SessionToken};
use crate::model::{Delivery, Destination, Reversal, ReversalKind, ReversalState, Session, Shipment};
use crate::money::Currency;

#[derive(Serialize)]
pub(crate) struct OrderView<'a> {
    adjustments: Vec<Adjustment<'a>>,
    checkout_id: &'a SessionToken,
    currency: Currency,
    fulfillment: Progress<'a>,
    id: OrderId,
    line_items: Vec<Line<'a, Quantity>>,
    permalink_url: String,
    totals: Vec<Total>,
    ucp: Header<'a>,
}

#[derive(Serialize)]
struct Quantity {
    fulfilled: u32,
    total: u32,
}

#[derive(Serialize)]
struct Adjustment<'a> {
    id: &'a str,
    occurred_at: Timestamp,
    status: &'a str,
    totals: [Total; 1],
    #[serde(rename = "type")]
    kind: ReversalKind,
}

#[derive(Serialize)]
struct Progress<'a> {
    events: Vec<Shipped<'a>>,
    expectations: Vec<Expectation<'a>>,
}

#[derive(Serialize)]
struct Shipped<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    carrier: Option<&'a String>,
    id: &'a str,
    line_items: Vec<LineRef>,
    occurred_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    tracking_number: Option<&'a String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tracking_url: Option<&'a Url>,
    #[serde(rename = "type")]
    kind: &'a str,
}

#[derive(Serialize)]
struct Expectation<'a> {
    description: &'a str,
    destination: &'a Destination,
    id: &'a str,
    line_items: Vec<LineRef>,
    method_type: &'a str,
}

#[derive(Serialize)]
struct LineRef {
    id: String,
    quantity: u32,
}

impl<'a> OrderView<'a> {
    /// `None` until the session is completed.
    pub fn of(session: &'a Session, release: Release, url: &BaseUrl) -> Option<Self> {
        let (order, priced) = (session.order.as_ref()?, &session.priced);
        let everything = || {
            priced
                .lines
                .iter()
                .enumerate()
                .map(|(index, line)| LineRef { id: line.id_at(index), quantity: line.quantity })
                .collect()
        };
        let shipped = |shipment: &'a Shipment| Shipped {
            carrier: shipment.carrier.as_ref(),
            id: "shipment_1",
            line_items: everything(),
            occurred_at: shipment.occurred_at,
            tracking_number: shipment.tracking_number.as_ref(),
            tracking_url: shipment.tracking_url.as_ref(),
            kind: "shipped",
        };
        let expectation = |(Delivery { id, title, .. }, destination): (&'a Delivery, _)| Expectation {
            description: title,
            destination,
            id,
            line_items: everything(),
            method_type: "shipping",
        };
        let is_shipped = order.shipment.is_some();
        let status = Some(if is_shipped { "fulfilled" } else { "processing" });
        Some(Self {
            adjustments: order.reversals.iter().filter_map(adjustment).collect(),
            checkout_id: &session.id,
            currency: priced.currency,
            fulfillment: Progress {
                events: order.shipment.iter().map(shipped).collect(),
                expectations: priced
                    .delivery
                    .iter()
                    .zip(&session.cart.destination)
                    .map(expectation)
                    .collect(),
            },
            id: session.quote_id.order(),
            line_items: terms::lines(priced, status, |total| Quantity {
                fulfilled: if is_shipped { total } else { 0 },
                total,
            }),
            permalink_url: session.permalink(url),
            totals: terms::totals(priced),
            ucp: Agreement { release, active: vec![Capability::Order] }.header(Capability::Order),
        })
    }
}

/// An inquiry moves no money, so it is no adjustment.
fn adjustment((at, reversal): &(Timestamp, Reversal)) -> Option<Adjustment<'_>> {
    let status = match reversal.state {
        ReversalState::Pending => "pending",
        ReversalState::Done => "completed",
        ReversalState::Void => "failed",
    };
    let totals = [Total::of("total", -reversal.amount.minor().cast_signed())];
    (reversal.kind != ReversalKind::Inquiry).then_some(Adjustment {
        id: &reversal.id,
        occurred_at: *at,
        status,
        totals,
        kind: reversal.kind,
    })
}
