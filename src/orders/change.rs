//! One change to an order's goods, checked against the order as the transaction finds it.

use jiff::Timestamp;

use crate::jose::Digest;
use crate::model::{
    BookedParcel, Call, Code, Event, LineProgress, LineUnits, Order, PlacedOrder, Refusal, Sale, Shipment,
    Tracking, WantedUnits,
};
use crate::store::{self, Command, OrderChange, Tx};
use crate::text::quoted;

const MAX_ACTIONS: usize = 500;

pub(super) enum Change {
    Ship(Vec<WantedUnits>, Tracking),
    Report(BookedParcel),
    Track(Option<String>, Tracking),
    Deliver(Option<String>),
    Cancel,
    /// With the dispute's id.
    EvidenceStaged(String),
}

/// It says whether that was new.
pub(super) struct ChangeOrder {
    pub sale: Sale,
    pub change: Change,
    /// The hashes of the action's id, and of what it asks for.
    pub key: (Digest, Digest),
    pub call: Call,
}

/// A flight has no placed order to keep its actions in, so each has a counter.
fn flight_action(order: &Order, id: Digest) -> String {
    format!("action {id} on {}", order.sale.attempt.quote_id)
}

pub(super) fn has_acted(db: &mut store::Db, order: &Order, id: Digest) -> store::Result<bool> {
    match order.placed() {
        Some(placed) => Ok(placed.actions.iter().any(|(known, _)| *known == id)),
        None => Ok(db.counter(&flight_action(order, id))? > 0),
    }
}

impl Command for ChangeOrder {
    type Output = Result<bool, Refusal>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let Self { sale, change, key, call } = self;
        let (mut order, quote) = (tx.order(sale.clone())?, &sale.attempt.quote_id);
        let Some(mut placed) = order.placed().cloned() else {
            return match change {
                Change::EvidenceStaged(_) if has_acted(tx, &order, key.0)? => Ok(Ok(false)),
                Change::EvidenceStaged(dispute) => {
                    tx.count(&flight_action(&order, key.0), 1)?;
                    tx.append(call, &Event::EvidenceStaged(quote, dispute)).map(|_| Ok(true))
                }
                _ => Ok(Err(Code::RequestInvalid
                    .because("that purchase is a flight, and has nothing to ship or restock"))),
            };
        };
        match placed.actions.iter().find(|(id, _)| *id == key.0) {
            Some(earlier) if earlier == key => return Ok(Ok(false)),
            Some(_) => return Ok(Err(Refusal::key_conflict())),
            None => placed.actions.push(*key),
        }
        let told = match apply(change, &order, &mut placed, tx.now) {
            Ok(told) => told,
            Err(why) => return Ok(Err(Code::ActionRefused.because(format!("Nothing was changed: {why}.")))),
        };
        let Some(session) = &mut order.session else { return Ok(Ok(false)) };
        session.order = Some(placed);
        let event = match (change, told) {
            (Change::EvidenceStaged(dispute), _) => Event::EvidenceStaged(quote, dispute),
            (_, Some(OrderChange::Shipped(parcel))) => {
                let units = session
                    .shipments()
                    .get(parcel)
                    .into_iter()
                    .flat_map(|shipment| session.lines_in(shipment));
                Event::Shipped { quote, parcel, units: units.map(|units| u64::from(units.quantity)).sum() }
            }
            (_, Some(OrderChange::Tracked(parcel))) => Event::TrackingCorrected(quote, parcel),
            (_, Some(OrderChange::Delivered)) => Event::Delivered(quote),
            (_, Some(_)) => Event::Canceled(quote),
            // There is nothing to tell, as when it was canceled before and only its refund is due.
            (_, None) => return tx.save_session(session).map(|()| Ok(true)),
        };
        tx.append(call, &event)?;

        tx.restock(call, session)?;
        match told {
            Some(told) => tx.save_order(told, sale, order.session),
            None => tx.save_session(session),
        }
        .map(|()| Ok(true))
    }
}

/// Gives what others are to be told, or why it cannot be done.
fn apply(
    change: &Change,
    order: &Order,
    placed: &mut PlacedOrder,
    now: Timestamp,
) -> Result<Option<OrderChange<'static>>, String> {
    if placed.actions.len() > MAX_ACTIONS {
        return Err(format!("an order may have {MAX_ACTIONS} actions"));
    }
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
        let (tracking, corrected) = (tracking.clone(), Vec::new());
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
        Change::Report(BookedParcel { reference, units, tracking, .. }) => {
            // Staff may have added to the order there. Only what was bought here is told of.
            let (progress, room) =
                (order.progress(), |line: &LineProgress| line.line.quantity.saturating_sub(line.shipped));
            let within = |(id, units): &(String, u32)| {
                let left =
                    progress.iter().filter(|line| line.line.item == *id).map(room).sum::<u32>().min(*units);
                (left > 0).then(|| WantedUnits { id: id.clone(), quantity: Some(left) })
            };
            let wanted: Vec<_> = units.iter().filter_map(within).collect();
            if wanted.is_empty() {
                return Ok(None);
            }
            add_parcel(order.choose(&wanted, room, "ship")?, tracking, Some(reference.clone()))
        }
        Change::Track(name, tracking) => {
            let index = parcel(name)?;
            placed.shipments.get_mut(index).into_iter().for_each(|shipment| {
                shipment.corrected.push((shipment.tracking.clone(), now));
                shipment.tracking.correct(tracking);
            });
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
        Change::EvidenceStaged(_) => return Ok(None),
    }))
}
