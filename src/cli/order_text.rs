//! Formats orders as text for `orders list` and `orders show`.

use counterfoil_verify::money::Money;
use jiff::Timestamp;
use serde::Deserialize;

use super::plain;
use crate::api::MerchantOrder;
use crate::api::ucp::OrderView;
use crate::model::{Adjustment, Fulfillment, Order, OrderState, Seller, Session, Text};
use crate::orders::KeptIn;

/// One row of an order's details: a label and its value.
type Row = (String, String);

fn local(at: Timestamp, seller: &Seller) -> String {
    seller.local(&at, "%F %R %Z")
}

/// Formats an order as one line, with its id, number, time, amount and state.
pub(super) fn summary(order: &Order, seller: &Seller) -> String {
    let state = match order.state() {
        OrderState::Paid if order.session.is_none() => "flight",
        OrderState::ToShip if !order.shipments().is_empty() => "to_ship, partly shipped",
        state => state.into(),
    };
    let amount = order.sale.amount();
    let returned = Money::new(Adjustment::returned(&order.adjustments), amount.currency()).ok();
    let returned = returned.filter(|sum| sum.minor() > 0).map(|sum| format!(", {sum} paid back"));
    let at = local(order.sale.attempt.at, seller);
    format!(
        "{}  {}  {at}  {:>12}  {state}{}",
        order.sale.order_id(),
        order.label(),
        amount.to_string(),
        returned.unwrap_or_default()
    )
}

/// Formats an order in full: its summary line, then its items, totals, buyer, parcels and refunds.
pub(super) fn details(
    order: &Order,
    view: &MerchantOrder,
    seller: &Seller,
    kept_in: Option<KeptIn>,
) -> String {
    let checkout = order.session.as_ref().zip(view.order.as_ref());
    let mut rows = checkout.map_or_else(|| flights(order), |(session, view)| goods(session, view));
    rows.push((
        "Payment".into(),
        format!("{}, {}", order.sale.proof.payment, order.sale.attempt.details.rail),
    ));
    rows.extend(kept_in.map(|KeptIn { system, id }| ("Kept in".into(), format!("{system}, as order {id}"))));
    rows.extend(checkout.into_iter().flat_map(|(session, view)| delivery(session, view, seller)));
    rows.extend(order.adjustments.iter().map(|Adjustment { amount, kind, state, id, due_by, .. }| {
        let due_by = due_by.map(|at| format!(", due by {}", local(at, seller))).unwrap_or_default();
        ("Reversal".into(), format!("{amount}, {kind}, {state}, {id}{due_by}"))
    }));
    rows.extend(order.withdrawals().iter().map(|each| {
        let goods: Vec<_> =
            each.lines.iter().map(|units| format!("{} × {}", units.quantity, units.id)).collect();
        let closed = each.is_closed.then_some("closed");
        (
            "Withdrawn".into(),
            joined([Some(&*local(each.at, seller)), Some(&each.name), Some(&goods.join(", ")), closed]),
        )
    }));
    let notes = order.placed().into_iter().flat_map(|placed| &placed.notes);
    rows.extend(notes.map(|note| {
        ("Note".into(), joined([Some(&*local(note.at, seller)), Some(&note.by), Some(&note.text)]))
    }));
    let lines = rows.into_iter().filter(|(_, text)| !text.is_empty());
    plain(
        &lines.fold(summary(order, seller), |all, (label, text)| {
            format!("{all}\n  {:<10} {text}", label + ":")
        }),
    )
}

fn joined<'a>(parts: impl IntoIterator<Item = Option<&'a str>>) -> String {
    parts.into_iter().flatten().map(|part| part.replace('\n', " ")).collect::<Vec<_>>().join(", ")
}

fn texts<'a>(parts: impl IntoIterator<Item = &'a Option<Text>>) -> String {
    joined(parts.into_iter().map(|part| part.as_ref().map(|text| text.0.as_str())))
}

fn goods(session: &Session, view: &OrderView) -> Vec<Row> {
    let priced = &session.priced;
    let items = priced.lines.iter().zip(&view.line_items).map(|(line, shown)| {
        let item = joined([Some(line.title.as_str()), Some(&line.item)]);
        (
            "Item".into(),
            format!("{} × {item} ({})", line.quantity, joined([Some(line.id.as_str()), shown.status])),
        )
    });
    let totals = priced
        .totals()
        .into_iter()
        .map(|total| (total.label.into(), priced.amount_text(total.amount).replace('−', "-")));
    items.chain(totals).collect()
}

fn flights(order: &Order) -> Vec<Row> {
    #[derive(Deserialize)]
    struct Itinerary {
        segments: Vec<Segment>,
    }
    #[derive(Deserialize)]
    struct Segment {
        flight_number: String,
        departure: Departure,
    }
    #[derive(Deserialize)]
    struct Departure {
        local_time: String,
    }
    let Fulfillment::Flight(flight) = &order.sale.attempt.details.fulfillment else { return Vec::new() };
    let segments =
        serde_json::from_str(flight.itinerary.get()).into_iter().flat_map(|Itinerary { segments }| segments);
    segments
        .map(|each| ("Flight".into(), format!("{}, {}", each.flight_number, each.departure.local_time)))
        .collect()
}

fn delivery(session: &Session, view: &OrderView, seller: &Seller) -> Vec<Row> {
    let mut rows = Vec::new();
    if let Some(buyer) = &session.cart.buyer {
        rows.push((
            "Buyer".into(),
            texts([&buyer.first_name, &buyer.last_name, &buyer.email, &buyer.phone_number]),
        ));
    }
    if let Some(expected) =
        view.fulfillment.expectations.first().filter(|_| session.priced.delivery.is_some())
    {
        let to = &expected.destination;
        let address = [
            &to.first_name,
            &to.last_name,
            &to.street_address,
            &to.extended_address,
            &to.postal_code,
            &to.address_locality,
            &to.address_region,
            &to.address_country,
            &to.phone_number,
        ];
        let [place, way] =
            if session.priced.is_collected() { ["Pick up at", "Pickup"] } else { ["Ship to", "Ship by"] };
        rows.push((place.into(), texts(address)));
        rows.push((way.into(), joined([Some(expected.description)])));
    }
    for event in &view.fulfillment.events {
        let label = match event.kind {
            "shipped" => "Shipped",
            "ready_for_pickup" => "Ready",
            "delivered" => "Delivered",
            "tracking_updated" => "Tracking",
            _ if event.id.starts_with("undone") => "Undone",
            _ => "Canceled",
        };
        let at = local(event.occurred_at, seller);
        let [carrier, number] = [event.carrier, event.tracking_number].map(|text| text.map(String::as_str));
        let link = event.tracking_url.map(url::Url::as_str);
        rows.push((label.into(), joined([Some(at.as_str()), carrier, number, link, Some(&event.id)])));
    }
    rows
}
