//! Holding the rail's books against the ledger.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::reversal::record_news;
use super::unreported::TakeUnreported;
use super::{Payments, StuckPayment};
use crate::id::{AttemptId, PaymentId};
use crate::ledger::{Entry, EntryType};
use crate::model::{Call, Filter, RailMode, Reversal, Sale, Status};
use crate::money::Money;
use crate::rail::RailCharge;
use crate::store::{self, Db};

#[derive(Default, Serialize)]
pub(crate) struct Reconciliation {
    pub matched: u64,
    /// Charged, and on their way into the ledger.
    pub unsettled: Vec<PaymentId>,
    pub missing_from_ledger: Vec<Unmatched>,
    pub missing_from_rail: Vec<Unmatched>,
    /// Refunds and chargebacks that this run put in the ledger, or that the running seller has since the last run.
    pub recorded: Vec<Reversal>,
    /// Refunds that were asked for here and that the rail lacks, each with its `--id`.
    pub unfinished_refunds: Vec<(String, Reversal)>,
    pub stuck_payments: Vec<StuckPayment>,
}

#[derive(Serialize)]
pub(crate) struct Unmatched {
    pub payment_intent: PaymentId,
    pub amount: Option<Money>,
}

/// The facts of a `checkout.completed` entry.
#[derive(Deserialize)]
struct Completed {
    payment_intent: PaymentId,
    rail: RailMode,
    amount: u64,
}

/// The facts of a `handoff.opened` entry.
#[derive(Deserialize)]
struct Opened {
    attempt_id: AttemptId,
}

impl Payments {
    /// The account's charges that Counterfoil did not make are left out, unless `all` are wanted.
    pub async fn reconcile(&self, since: Timestamp, all: bool) -> anyhow::Result<Reconciliation> {
        // A sale that is made while the rail is being read belongs to the next run.
        let last_entry = self.store.read(|db| db.last_seq()).await?;
        let (mut charges, reversals) = self.rail.statement(since).await.map_err(anyhow::Error::msg)?;
        charges.retain(|charge| all || charge.attempt.as_ref().is_some_and(|id| !id.is_rehearsal()));
        let mut report = Reconciliation::default();
        let agreed = self.match_charges(charges, &reversals, &mut report).await?;
        report.matched = agreed.len() as u64;
        report.missing_from_rail = self.sales_without_charge(since, last_entry, &agreed).await?;
        report.recorded =
            record_news(&self.store, reversals, &Call::internal(&self.clock, "reconcile", "cli")).await?;
        let unanswered = self.store.read(|db| db.unanswered_refunds()).await?.into_iter();
        report.unfinished_refunds =
            unanswered.map(|(name, refund)| (name.asked_id().unwrap_or(&name.0).into(), refund)).collect();
        report.stuck_payments = self.stuck().await?;
        // Last, since each is given only once.
        let mut unreported = self.store.run(TakeUnreported).await?;
        unreported.retain(|earlier| report.recorded.iter().all(|now| now.id != earlier.id));
        report.recorded.extend(unreported);
        Ok(report)
    }

    /// Gives the payments on which both sides agree.
    async fn match_charges(
        &self,
        charges: Vec<RailCharge>,
        reversals: &[Reversal],
        report: &mut Reconciliation,
    ) -> anyhow::Result<HashSet<PaymentId>> {
        let mut agreed = HashSet::new();
        for RailCharge { id, amount, attempt } in charges {
            let known =
                self.store.read(move |db| attempt.map_or(Ok(None), |id| db.find_attempt(&id))).await?;
            let returned = || Reversal::returned(reversals.iter().filter(|reversal| reversal.payment == id));
            match known.map(|known| (known.status, Some(known.attempt.details.amount) == amount)) {
                // All that it took has gone back, so it is no sale on either side.
                Some((Status::Abandoned | Status::Declined(_), _))
                    if amount.map(Money::minor) == Some(returned()) => {}
                Some((Status::Paid(settlement), true)) if settlement.payment == id => drop(agreed.insert(id)),
                Some((Status::Reserved(_), true)) => report.unsettled.push(id),
                _ => report.missing_from_ledger.push(Unmatched { payment_intent: id, amount }),
            }
        }
        Ok(agreed)
    }

    async fn sales_without_charge(
        &self,
        since: Timestamp,
        last_entry: u64,
        agreed: &HashSet<PaymentId>,
    ) -> anyhow::Result<Vec<Unmatched>> {
        let (kind, limit) = (Some(EntryType::CheckoutCompleted.as_str().into()), Some(Filter::MAX_LIMIT));
        let mut filter =
            Filter { kind, limit, before: Some(last_entry + 1), from: Some(since), ..Filter::default() };
        let mut missing = Vec::new();
        loop {
            let page = filter.clone();
            let entries = self.store.read(move |db| db.entries(&page)).await?;
            let Some(last) = entries.last() else { return Ok(missing) };
            filter.after = last.seq;
            for entry in entries {
                let Completed { payment_intent, rail, amount } = Completed::deserialize(&entry.facts)?;
                if rail != self.rail.mode() || amount == 0 || agreed.contains(&payment_intent) {
                    continue;
                }
                let id = payment_intent.clone();
                if !self.store.read(move |db| may_predate(db, &id, since)).await? {
                    missing.push(Unmatched { payment_intent, amount: entry.amount() });
                }
            }
        }
    }
}

/// The rail lists a payment by when it was begun: at its reservation or, for a person's, once their page was opened.
fn may_predate(db: &mut Db, payment: &PaymentId, since: Timestamp) -> store::Result<bool> {
    let Some(Sale { attempt, .. }) = db.sale(payment.as_str())? else { return Ok(false) };
    let (kind, quote_id) =
        (Some(EntryType::HandoffOpened.as_str().into()), Some(attempt.quote_id.to_string()));
    let last_page =
        db.entries(&Filter { kind, quote_id, newest_first: true, limit: Some(1), ..Filter::default() })?;
    let is_this =
        |entry: &&Entry| Opened::deserialize(&entry.facts).is_ok_and(|page| page.attempt_id == attempt.id);
    let opened = last_page.iter().find(is_this);
    Ok(opened.map_or(Ok(attempt.at), |entry| entry.at.parse()).map_err(store::failed)? < since)
}
