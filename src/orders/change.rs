//! Changes to an order that move no money, such as shipping it, validated against the order inside the store transaction.

use counterfoil_verify::text::quoted;
use jiff::Timestamp;
use serde::Serialize;

use super::action_key::ActionKey;
use super::address::AddressCorrection;
use super::bookkeeper::{Bookkeeper, restock};
use super::emails::OrderChange;
use crate::model::{
    BackendParcel, Call, Code, Event, LineProgress, LineUnits, Note, Order, OrderState, PlacedOrder, Refusal,
    Sale, Session, Shipment, Text, Tracking, UndoneParcel, WantedUnits, Withdrawal,
};
use crate::store::{self, Command, Tx};

const MAX_WITHDRAWALS: usize = 20;

/// A change to an order's fulfillment.
#[derive(Clone, Serialize)]
pub(crate) enum Change {
    /// Ships these units in one parcel. An empty list ships all that is left to ship, or else delivers the digital goods.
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
    /// Takes back a parcel that was recorded by mistake. The id may be `None` if the order has only one parcel.
    Unship(Option<String>),
    Readdress(AddressCorrection),
    Note(String),
    /// The buyer, who gives this name, withdraws from these units. The caller checks the withdrawal period.
    Withdraw(Text, Vec<WantedUnits>),
    /// Takes the order's withdrawals out of the queue without refunding their goods.
    CloseWithdrawals,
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
        let order = tx.order(sale.clone())?;
        let quote = &sale.attempt.quote_id;
        let (Some(mut session), Some(mut placed)) = (order.session.clone(), order.placed().cloned()) else {
            return Ok(Err(Code::RequestInvalid
                .because("That purchase is a flight, and has nothing to ship or restock.")));
        };
        if let not_new @ (Ok(false) | Err(_)) = key.add_to(&mut placed) {
            return Ok(not_new);
        }
        // Erasing a customer finds orders by email address, so it could never reach such a note.
        if matches!(change, Change::Note(_)) && tx.evidence(&sale.attempt)?.is_none() {
            return Ok(Err(
                Code::ActionRefused.because("Nothing was changed: an erased order takes no notes.")
            ));
        }
        let told = match apply(change, &order, (&mut session, &mut placed), call, tx.now) {
            Ok(told) => told,
            Err(why) => return Ok(Err(Code::ActionRefused.because(format!("Nothing was changed: {why}.")))),
        };
        let units = |shipment: Option<&Shipment>| {
            shipment
                .iter()
                .flat_map(|shipment| session.lines_in(shipment))
                .map(|units| u64::from(units.quantity))
                .sum()
        };
        let event = told.map(|told| match told {
            OrderChange::Shipped(index) => Event::Shipped {
                quote,
                parcel: placed.parcel_number(index),
                units: units(placed.shipments.get(index)),
            },
            OrderChange::ShipmentUndone => {
                let undone = placed.undone.last();
                let parcel = undone.map_or(0, |undone| undone.number);
                Event::ShipmentUndone { quote, parcel, units: units(undone.map(|undone| &undone.shipment)) }
            }
            OrderChange::Tracked(index) => Event::TrackingCorrected(quote, placed.parcel_number(index)),
            OrderChange::Readdressed => Event::AddressCorrected(quote),
            OrderChange::Noted => Event::Noted(quote),
            OrderChange::Withdrawn => {
                let lines = placed.withdrawals.last().into_iter().flat_map(|withdrawal| &withdrawal.lines);
                Event::Withdrawn { quote, units: lines.map(|units| u64::from(units.quantity)).sum() }
            }
            OrderChange::WithdrawalClosed => Event::WithdrawalClosed(quote),
            OrderChange::Delivered => Event::Delivered(quote),
            _ => Event::Canceled(quote),
        });
        session.order = Some(placed);
        // Nothing to record or announce, for example when the order was already canceled and only its refund is due.
        let Some((told, event)) = told.zip(event) else {
            return tx.save_session(&session).map(|()| Ok(true));
        };
        tx.append(call, &event)?;
        restock(tx, call, &mut session)?;
        bookkeeper.save_order(tx, told, sale, Some(session)).map(|()| Ok(true))
    }
}

/// Applies a change to copies of the order's checkout and of its record `placed`. Returns the change to announce by
/// webhook and email (`None` if nothing changed), or the reason why it is not allowed.
fn apply(
    change: &Change,
    order: &Order,
    (session, placed): (&mut Session, &mut PlacedOrder),
    call: &Call,
    now: Timestamp,
) -> Result<Option<OrderChange<'static>>, String> {
    let ids: Vec<_> = session.parcels().map(|(number, _)| Shipment::id(number)).collect();
    let parcel = |name: &Option<String>| match (name, order.shipments().len()) {
        (_, 0) => Err("nothing has been shipped".to_owned()),
        (None, 1) => Ok(0),
        (None, _) => Err(format!("it has several parcels, so name one of {}", ids.join(", "))),
        (Some(name), _) => {
            ids.iter().position(|id| id == name).ok_or(format!("it has no parcel {}", quoted(name)))
        }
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
            delivered_at: order.session.iter().any(|session| session.is_digital(&lines)).then_some(now),
            lines,
            corrected,
            reference,
        });
        OrderChange::Shipped(placed.shipments.len() - 1)
    };
    Ok(Some(match change {
        Change::Ship(wanted, tracking) => {
            order.why_not_ship().map_or(Ok(()), Err)?;
            // Digital goods are never marked as delivered along with a parcel, unless they are named.
            let only_parcels = wanted.is_empty() && order.progress().iter().any(|line| line.to_ship() > 0);
            let left =
                |line: &LineProgress| line.to_ship() + if only_parcels { 0 } else { line.to_deliver() };
            let lines = order.choose(wanted, left, "ship")?;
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
        Change::Deliver(None) if order.state() == OrderState::ToDeliver && order.shipments().is_empty() => {
            return apply(
                &Change::Ship(Vec::new(), Tracking::default()),
                order,
                (session, placed),
                call,
                now,
            );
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
        Change::Unship(name) => {
            let index = parcel(name)?;
            let number = placed.parcel_number(index);
            let shipment = placed.shipments.remove(index);
            let is_refunded = |units: LineUnits| {
                order
                    .progress()
                    .iter()
                    .any(|line| line.id == units.id && line.has_refunded_any_of(units.quantity))
            };
            if shipment.delivered_at.is_some() {
                return Err("that parcel is marked as delivered".into());
            } else if order.has_lost_its_address() {
                return Err("its address has been erased, so it could not be shipped again".into());
            } else if order.state() == OrderState::Refunded
                || session.lines_in(&shipment).into_iter().any(is_refunded)
            {
                return Err("goods in that parcel have been refunded".into());
            }
            placed.undone.push(UndoneParcel { number, undone_at: now, shipment });
            OrderChange::ShipmentUndone
        }
        Change::Readdress(correction) => {
            if !correction.apply(order, session)? {
                return Ok(None);
            }
            placed.is_readdressed = true;
            OrderChange::Readdressed
        }
        Change::Note(text) => {
            let by = call.facts.operator.clone().unwrap_or_default();
            placed.notes.push(Note { at: now, by, text: text.trim().into() });
            OrderChange::Noted
        }
        Change::Withdraw(..) if placed.withdrawals.len() >= MAX_WITHDRAWALS => {
            return Err(format!("an order takes at most {MAX_WITHDRAWALS} withdrawals"));
        }
        Change::Withdraw(Text(name), wanted) => {
            let lines = order.choose(wanted, |line| line.to_withdraw(), "withdraw from")?;
            if lines.is_empty() {
                return Err("nothing is left to withdraw from".into());
            }
            let progress = order.progress();
            let settled_by = lines.iter().map(|units| {
                let line = progress.iter().find(|line| line.id == units.id);
                units.quantity + line.map_or(0, |line| line.line.quantity - line.to_withdraw())
            });
            let name = if session.is_forgotten() { String::new() } else { name.clone() };
            let settled_by = settled_by.collect();
            placed.withdrawals.push(Withdrawal { at: now, name, lines, settled_by, is_closed: false });
            OrderChange::Withdrawn
        }
        Change::CloseWithdrawals if order.progress().iter().all(|line| line.withdrawn == 0) => {
            return Err("it has no open withdrawal".into());
        }
        Change::CloseWithdrawals => {
            placed
                .withdrawals
                .iter_mut()
                .filter(|each| order.is_open(each))
                .for_each(|open| open.is_closed = true);
            OrderChange::WithdrawalClosed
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
