//! Bringing the books in line with what the rail says of a refund or a chargeback.

use super::Payments;
use crate::clock;
use crate::id::PaymentId;
use crate::model::{Call, Event, Reversal, ReversalKind, ReversalName, ReversalState, Sale};
use crate::rail::REVERSAL_LOOK_BACK;
use crate::store::{self, Command, Db, OrderChange, Store, Tx};
use jiff::{SignedDuration, Timestamp};
use std::sync::atomic::Ordering::Relaxed;

/// What each poll reads. Once an hour it reads all that can still change.
const RECENT: SignedDuration = SignedDuration::from_hours(24);

impl Payments {
    /// Reads one sale's refunds and disputes again. A payment that is no sale of ours is left alone.
    pub async fn refresh_reversals(&self, payment: PaymentId, call: &Call) -> anyhow::Result<()> {
        let name = payment.to_string();
        if self.store.read(move |db| db.sale(&name)).await?.is_none() {
            return Ok(());
        }
        let refunds = self.rail.refunds(&payment).await.map_err(anyhow::Error::msg)?;
        let disputes = self.rail.disputes(&payment).await.map_err(anyhow::Error::msg)?;
        Ok(record_news(&self.store, [refunds, disputes].concat(), call).await.map(drop)?)
    }

    /// So that a shop works without the rail's events.
    pub async fn poll_reversals(&self, now: Timestamp) -> anyhow::Result<()> {
        let hour = self.hour();
        let span = if self.looked_back_in.load(Relaxed) == hour { RECENT } else { REVERSAL_LOOK_BACK };
        let found = self.rail.reversals_since(clock::after(now, -span)).await.map_err(anyhow::Error::msg)?;
        record_news(&self.store, found, &Call::internal(&self.clock, "poll", "upkeep")).await?;
        self.looked_back_in.store(hour, Relaxed);
        Ok(())
    }
}

/// Gives those that were news. Most are not, and cost no write.
pub(super) async fn record_news(
    store: &Store,
    found: Vec<Reversal>,
    call: &Call,
) -> store::Result<Vec<Reversal>> {
    let mut recorded = Vec::new();
    for reversal in found {
        let asked = reversal.clone();
        let is_news = move |db: &mut Db| match db.sale(asked.payment.as_str())? {
            Some(sale) => Ok(known(db, &sale, &asked)?.is_none_or(|(_, known)| known.is_outdated_by(&asked))),
            None => Ok(false),
        };
        if store.read(is_news).await? && store.run(RecordReversal(call.clone(), reversal.clone())).await? {
            recorded.push(reversal);
        }
    }
    Ok(recorded)
}

/// What the books have of it, under its name there.
fn known(db: &mut Db, sale: &Sale, found: &Reversal) -> store::Result<Option<(ReversalName, Reversal)>> {
    let is_same =
        |known: &Reversal| if found.key.is_some() { known.key == found.key } else { known.id == found.id };
    Ok(db.reversals(&sale.attempt.id)?.into_iter().find(|(_, known)| is_same(known)))
}

/// It says whether that was news.
struct RecordReversal(Call, Reversal);

impl Command for RecordReversal {
    type Output = bool;

    fn run(&self, tx: &mut Tx) -> store::Result<bool> {
        let Self(call, found) = self;
        tx.sale(found.payment.as_str())?.map_or(Ok(false), |sale| record(tx, call, &sale, found))
    }
}

pub(super) fn record(tx: &mut Tx, call: &Call, sale: &Sale, found: &Reversal) -> store::Result<bool> {
    let attempt = &sale.attempt;
    let (name, was_done, known) = match known(tx, sale, found)? {
        Some((_, known)) if !known.is_outdated_by(found) => return Ok(false),
        Some((name, known)) => (name, known.state == ReversalState::Done, known),
        None => {
            let portions = tx.order(sale.clone())?.share_of(found.amount.minor());
            (
                ReversalName::at_the_rail(&found.id),
                false,
                Reversal { id: String::new(), portions, ..found.clone() },
            )
        }
    };
    let is_new_refund = found.kind == ReversalKind::Refund && known.id.is_empty();
    let found = &Reversal {
        purpose: known.purpose,
        // A dispute's amount can change before it is decided.
        portions: if known.amount == found.amount { known.portions } else { Vec::new() },
        seen_at: known.seen_at.or(is_new_refund.then_some(tx.now)),
        failed_at: found.is_failed_refund().then_some(tx.now),
        ..found.clone()
    };
    let call = &call.within(&attempt.details.call.correlation_id);
    tx.put_reversal(&attempt.id, &name, found)?;
    tx.append(call, &Event::Reversed { attempt, reversal: found, was_done })?;
    let mut session = tx.session(&attempt.quote_id)?;
    if let Some(session) = &mut session {
        session.record_reversal(found, tx.now);
        tx.restock(call, session)?;
    }
    tx.save_order(OrderChange::Reversed(found), sale, session).map(|()| true)
}
