//! Bringing the books in line with what the rail says of a refund or a chargeback.

use crate::model::{Call, Event, OrderEvent, Reversal, ReversalState, Sale};
use crate::store::{self, Command, Tx};

/// It says whether that was news.
pub(super) struct RecordReversal(pub Call, pub Reversal);

impl Command for RecordReversal {
    type Output = bool;

    fn run(&self, tx: &mut Tx) -> store::Result<bool> {
        let Self(call, found) = self;
        tx.sale(found.payment.as_str())?.map_or(Ok(false), |sale| record(tx, call, &sale, found))
    }
}

pub(super) fn record(tx: &mut Tx, call: &Call, sale: &Sale, found: &Reversal) -> store::Result<bool> {
    let attempt = &sale.attempt;
    let is_same =
        |known: &Reversal| if found.key.is_some() { known.key == found.key } else { known.id == found.id };
    let (name, was_done) = match tx.reversals(&attempt.id)?.into_iter().find(|(_, known)| is_same(known)) {
        Some((_, known)) if !known.is_outdated_by(found) => return Ok(false),
        Some((name, known)) => (name, known.state == ReversalState::Done),
        None => (format!("rail/{}", found.id), false),
    };
    tx.put_reversal(&attempt.id, &name, found)?;
    tx.append(
        &call.within(&attempt.details.call.correlation_id),
        &Event::Reversed { attempt, reversal: found, was_done },
    )?;
    let mut session = tx.session(&attempt.quote_id)?;
    session.iter_mut().for_each(|session| session.record_reversal(found, tx.now));
    tx.save_order(OrderEvent::Updated, sale, session).map(|()| true)
}
