//! Recording the refunds and chargebacks ("adjustments") that the payment processor reports.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::scan::{PAGES_A_TURN, Scan};
use super::{OrderKeeper, Payments};
use crate::model::id::PaymentId;
use crate::model::{
    Adjustment, AdjustmentId, AdjustmentKind, AdjustmentName, AdjustmentState, Alert, Call, Event, Sale,
};
use crate::rail::ADJUSTMENT_LOOK_BACK;
use crate::store::{self, Command, Db, Job, Store, Tx};
use crate::util::clock;

impl Payments {
    /// Fetches a payment's refunds and disputes from the payment processor, and records any changes. Payments made by
    /// other programs are ignored.
    pub async fn refresh_adjustments(&self, payment: PaymentId, call: &Call) -> anyhow::Result<()> {
        let name = payment.to_string();
        if self.store.read(move |db| db.sale(&name)).await?.is_none() {
            return self.follow_stray(payment).await;
        }
        let refunds = self.rail.refunds(&payment).await.map_err(anyhow::Error::msg)?;
        let disputes = self.rail.disputes(&payment).await.map_err(anyhow::Error::msg)?;
        Ok(record_news(&self.store, &self.orders, [refunds, disputes].concat(), call).await.map(drop)?)
    }

    pub async fn record_simulated_chargebacks(&self) -> store::Result<()> {
        let call = Call::internal(&self.clock, "poll", "upkeep");
        record_news(&self.store, &self.orders, self.rail.simulated_chargebacks(), &call).await.map(drop)
    }

    /// Polls the payment processor for refunds and disputes if a poll is due, so that a shop works without webhooks.
    ///
    /// Only one instance polls at a time. It reads everything new, and always the newest page, which shows how recent
    /// refunds and disputes have ended. The daily reconciliation reads further back.
    pub async fn poll_adjustments(&self, pause: SignedDuration, now: Timestamp) -> anyhow::Result<()> {
        let turn = |job: Job, sales: Option<(Timestamp, Timestamp)>| async move {
            let mut scans: [Scan; 2] = job.progress()?;
            // With no payment that can still be refunded or disputed, there is nothing to read.
            let Some((first_sale, _)) =
                sales.filter(|(_, newest)| *newest > clock::after(now, -2 * ADJUSTMENT_LOOK_BACK))
            else {
                return Ok((true, scans));
            };
            for scan in &mut scans {
                scan.through
                    .get_or_insert(first_sale.max(clock::after(now, -SignedDuration::from_hours(24))));
            }
            let call = Call::internal(&self.clock, "poll", "upkeep");
            self.read_adjustments(&mut scans, clock::after(now, -ADJUSTMENT_LOOK_BACK), PAGES_A_TURN, &call)
                .await?;
            Ok((scans.iter().all(Scan::is_finished), scans))
        };
        self.take_turn("poll", "read refunds and disputes from Stripe", pause, now, turn).await
    }

    /// Reads more pages of the payment processor's refunds and disputes, and records and returns those that are new or
    /// changed. `scans` holds the two cursors: refunds first, then disputes.
    pub(super) async fn read_adjustments(
        &self,
        scans: &mut [Scan; 2],
        since: Timestamp,
        pages: usize,
        call: &Call,
    ) -> anyhow::Result<Vec<Adjustment>> {
        let mut recorded = Vec::new();
        let mut failure = None;
        // A list that fails must not hide the other.
        for (kind, scan) in [AdjustmentKind::Refund, AdjustmentKind::Dispute].into_iter().zip(scans) {
            let list = |after: Option<String>| async move {
                self.rail.adjustments(kind, since, after.as_deref()).await
            };
            match scan.read(self.clock.now(), pages, list).await {
                Ok(found) => recorded.extend(record_news(&self.store, &self.orders, found, call).await?),
                Err(error) => failure = Some(error),
            }
        }
        failure.map_or(Ok(recorded), Err)
    }
}

/// Records the refunds and disputes in `found` that are new or changed, and returns them. The rest cause no write.
pub(super) async fn record_news(
    store: &Store,
    orders: &Arc<dyn OrderKeeper>,
    found: Vec<Adjustment>,
    call: &Call,
) -> store::Result<Vec<Adjustment>> {
    let mut recorded = Vec::new();
    for adjustment in found {
        let asked = adjustment.clone();
        let is_news = move |db: &mut Db| match db.sale(asked.payment.as_str())? {
            Some(sale) => Ok(known(db, &sale, &asked)?
                .is_none_or(|(_, known)| known.is_outdated_by(&asked) || known.has_moved_to(&asked))),
            None => Ok(false),
        };
        if store.read(is_news).await?
            && store.run(RecordAdjustment(orders.clone(), call.clone(), adjustment.clone())).await?
        {
            recorded.push(adjustment);
        }
    }
    Ok(recorded)
}

/// Returns the stored copy of the refund or dispute `found`, with the name that it is stored under.
fn known(
    db: &mut Db,
    sale: &Sale,
    found: &Adjustment,
) -> store::Result<Option<(AdjustmentName, Adjustment)>> {
    let is_same =
        |known: &Adjustment| if found.key.is_some() { known.key == found.key } else { known.id == found.id };
    Ok(db.adjustments(&sale.attempt.id)?.into_iter().find(|(_, known)| is_same(known)))
}

/// A store command that records a refund or dispute, and returns whether it was new or changed.
struct RecordAdjustment(Arc<dyn OrderKeeper>, Call, Adjustment);

impl Command for RecordAdjustment {
    type Output = bool;

    fn run(&self, tx: &mut Tx) -> store::Result<bool> {
        let Self(orders, call, found) = self;
        tx.sale(found.payment.as_str())?.map_or(Ok(false), |sale| record(tx, &**orders, call, &sale, found))
    }
}

pub(super) fn record(
    tx: &mut Tx,
    orders: &dyn OrderKeeper,
    call: &Call,
    sale: &Sale,
    found: &Adjustment,
) -> store::Result<bool> {
    let attempt = &sale.attempt;
    let (name, was_done, known) = match known(tx, sale, found)? {
        Some((name, known)) if !known.is_outdated_by(found) => {
            return if known.has_moved_to(found) {
                record_stage(tx, orders, sale, &name, known, found)
            } else {
                Ok(false)
            };
        }
        Some((name, known)) => (name, known.state == AdjustmentState::Done, known),
        None => {
            let portions = tx.order(sale.clone())?.share_of(found.amount.minor());
            (
                AdjustmentName::at_the_rail(found.id.as_str()),
                false,
                Adjustment { id: AdjustmentId::Unacknowledged, portions, ..found.clone() },
            )
        }
    };
    let is_new_refund = found.kind == AdjustmentKind::Refund && !known.id.is_acknowledged();
    let found = &Adjustment {
        purpose: known.purpose,
        // A dispute's amount can change before it is decided.
        portions: if known.amount == found.amount { known.portions } else { Vec::new() },
        seen_at: known.seen_at.or(is_new_refund.then_some(tx.now)),
        failed_at: found.is_failed_refund().then_some(tx.now),
        ..found.clone()
    };
    let call = &call.within(&attempt.details.call.correlation_id);
    tx.put_adjustment(&attempt.id, &name, found)?;
    if is_new_refund {
        make_up_for_refused(tx, sale, found)?;
    }
    tx.append(call, &Event::Adjusted { attempt, adjustment: found, was_done })?;
    orders.order_adjusted(tx, call, sale, found).map(|()| true)
}

/// Saves a dispute's new stage, and returns whether an appeal has opened. No money moves, so no ledger entry is
/// written.
fn record_stage(
    tx: &mut Tx,
    orders: &dyn OrderKeeper,
    sale: &Sale,
    name: &AdjustmentName,
    known: Adjustment,
    found: &Adjustment,
) -> store::Result<bool> {
    let is_new_appeal = found.is_appeal() && !known.is_appeal();
    let moved = Adjustment { stage: found.stage.clone(), due_by: found.due_by, ..known };
    tx.put_adjustment(&sale.attempt.id, name, &moved)?;
    let order = tx.order(sale.clone())?;
    tx.index_order(&order)?;
    if is_new_appeal {
        orders.appeal_opened(tx, sale, moved)?;
    }
    Ok(is_new_appeal)
}

/// Clears a sale's alerts about earlier refunds that the payment processor refused, as far as the new `refund` pays the
/// buyer what they were owed.
fn make_up_for_refused(tx: &mut Tx, sale: &Sale, refund: &Adjustment) -> store::Result<()> {
    let refused = tx.faults_starting(&Alert::unsent_refund_prefix(&sale.attempt.id))?;
    if refused.is_empty() {
        return Ok(());
    }
    let is_all_refunded = tx.order(sale.clone())?.refundable() == 0;
    let mut left = refund.amount.minor();
    for alert in refused {
        let owed = alert.amount.map_or(0, |amount| amount.minor());
        if is_all_refunded || owed <= left {
            left = left.saturating_sub(owed);
            tx.clear_fault(&alert.id)?;
        }
    }
    Ok(())
}
