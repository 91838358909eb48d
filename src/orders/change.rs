//! Shipping, tracking, delivering or canceling an order, validated against the order inside the store transaction.

use counterfoil_verify::text::quoted;
use jiff::Timestamp;
use serde::Serialize;

use super::action_key::ActionKey;
use super::bookkeeper::{Bookkeeper, restock};
use super::emails::OrderChange;
use crate::model::{
    BackendParcel, Call, Code, Event, LineUnits, Order, PlacedOrder, Refusal, Sale, Shipment, Tracking,
    WantedUnits,
};
use crate::store::{self, Command, Tx};

/// A change to an order's fulfillment.
#[derive(Clone, Serialize)]
pub(crate) enum Change {
    /// Ships these units in one parcel. An empty list ships everything that is left.
    Ship(Vec<WantedUnits>, Tracking),
    /// Records a parcel that staff have already shipped from the merchant's own system, whatever the order's state in
    /// Counterfoil.
    Report(BackendParcel),
    /// Corrects a parcel's tracking details. The first field is the parcel's id, such as `shipment_1`, which may be
    /// `None` if the order has only one parcel.
    Track(Option<String>, Tracking),
    /// Removes a parcel's tracking link, and then corrects its other tracking details. The first field is the parcel's
    /// id, which may be `None` if the order has only one parcel.
    TrackWithoutLink(Option<String>, Tracking),
    /// Marks the named parcel as delivered, or every undelivered parcel if none is named.
    Deliver(Option<String>),
    Cancel,
}

/// Store command that ships, cancels or otherwise changes the fulfillment of an order. Returns `false` if a change with
/// the same idempotency key was already applied.
pub(super) struct ChangeOrder {
    pub sale: Sale,
    pub change: Change,
    pub key: ActionKey,
    pub call: Call,
    pub bookkeeper: Bookkeeper,
}

impl Command for ChangeOrder {
    type Output = Result<bool, Refusal>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let Self { sale, change, key, call, bookkeeper } = self;
        let mut order = tx.order(sale.clone())?;
        let quote = &sale.attempt.quote_id;
        let Some(mut placed) = order.placed().cloned() else {
            return Ok(Err(
                Code::RequestInvalid.because("that purchase is a flight, and has nothing to ship or restock")
            ));
        };
        if let not_new @ (Ok(false) | Err(_)) = key.add_to(&mut placed) {
            return Ok(not_new);
        }
        let told = match apply(change, &order, &mut placed, tx.now) {
            Ok(told) => told,
            Err(why) => return Ok(Err(Code::ActionRefused.because(format!("Nothing was changed: {why}.")))),
        };
        let Some(session) = &mut order.session else { return Ok(Ok(false)) };
        session.order = Some(placed);
        // Nothing to record or announce, for example when the order was already canceled and only its refund is due.
        let Some(told) = told else { return tx.save_session(session).map(|()| Ok(true)) };
        let event = match told {
            OrderChange::Shipped(parcel) => {
                let units = session
                    .shipments()
                    .get(parcel)
                    .into_iter()
                    .flat_map(|shipment| session.lines_in(shipment));
                Event::Shipped { quote, parcel, units: units.map(|units| u64::from(units.quantity)).sum() }
            }
            OrderChange::Tracked(parcel) => Event::TrackingCorrected(quote, parcel),
            OrderChange::Delivered => Event::Delivered(quote),
            _ => Event::Canceled(quote),
        };
        tx.append(call, &event)?;
        restock(tx, call, session)?;
        bookkeeper.save_order(tx, told, sale, order.session).map(|()| Ok(true))
    }
}

/// Applies a fulfillment change, such as a shipment or cancellation, to the order's record `placed`. Returns the change
/// to announce by webhook and email (`None` if nothing changed), or the reason why it is not allowed.
fn apply(
    change: &Change,
    order: &Order,
    placed: &mut PlacedOrder,
    now: Timestamp,
) -> Result<Option<OrderChange<'static>>, String> {
    let parcel = |name: &Option<String>| match (name, order.shipments().len()) {
        (_, 0) => Err("nothing has been shipped".to_owned()),
        (None, 1) => Ok(0),
        (None, _) => Err("it has several parcels, so name one, such as shipment_1".into()),
        (Some(name), count) => (0..count)
            .find(|index| Shipment::id_at(*index) == *name)
            .ok_or(format!("it has no parcel {}", quoted(name))),
    };
    let mut add_parcel = |mut lines: Vec<LineUnits>, tracking: &Tracking, reference| {
        if lines.iter().map(|units| units.quantity).eq(order.progress().iter().map(|line| line.line.quantity))
        {
            lines.clear();
        }
        let tracking = tracking.clone();
        let corrected = Vec::new();
        placed.shipments.push(Shipment {
            occurred_at: now,
            tracking,
            lines,
            delivered_at: None,
            corrected,
            reference,
        });
        OrderChange::Shipped(placed.shipments.len() - 1)
    };
    Ok(Some(match change {
        Change::Ship(wanted, tracking) => {
            order.why_not_ship().map_or(Ok(()), Err)?;
            let lines = order.choose(wanted, |line| line.to_ship(), "ship")?;
            if lines.is_empty() {
                return Err(
                    "it has nothing left to ship. To change a parcel's tracking, correct that parcel".into(),
                );
            }
            add_parcel(lines, tracking, None)
        }
        Change::Report(parcel) => {
            let wanted = order.unreported_units(parcel);
            if wanted.is_empty() {
                return Ok(None);
            }
            let lines = order.choose(&wanted, |line| line.unshipped(), "ship")?;
            add_parcel(lines, &parcel.tracking, Some(parcel.reference.clone()))
        }
        Change::Track(name, tracking) | Change::TrackWithoutLink(name, tracking) => {
            let index = parcel(name)?;
            let Some(shipment) = placed.shipments.get_mut(index) else { return Ok(None) };
            let before = shipment.tracking.clone();
            shipment.tracking.tracking_url.take_if(|_| matches!(change, Change::TrackWithoutLink(..)));
            shipment.tracking.correct(tracking);
            if shipment.tracking == before {
                return Ok(None);
            }
            shipment.corrected.push((before, now));
            OrderChange::Tracked(index)
        }
        Change::Deliver(name) => {
            let only =
                if name.is_some() || order.shipments().is_empty() { Some(parcel(name)?) } else { None };
            let named = placed
                .shipments
                .iter_mut()
                .enumerate()
                .filter(|(index, _)| only.is_none_or(|only| only == *index));
            let due: Vec<_> =
                named.map(|(_, shipment)| &mut shipment.delivered_at).filter(|at| at.is_none()).collect();
            if due.is_empty() {
                return Err("that is marked as delivered already".into());
            }
            due.into_iter().for_each(|at| *at = Some(now));
            OrderChange::Delivered
        }
        Change::Cancel if order.is_canceled() && (order.refundable() > 0 || !order.unanswered.is_empty()) => {
            return Ok(None);
        }
        Change::Cancel if order.is_canceled() => return Err("it is canceled already".into()),
        Change::Cancel if !order.shipments().is_empty() => {
            return Err(
                "some of it has been shipped. Refund its lines instead, and restock those that you have"
                    .into(),
            );
        }
        Change::Cancel if order.has_open_chargeback() => {
            return Err("its payment is disputed, and cannot be refunded until that ends".into());
        }
        Change::Cancel => {
            placed.canceled_at = Some(now);
            OrderChange::Canceled
        }
    }))
}
