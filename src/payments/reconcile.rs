//! Holding the rail's books against the ledger.

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Payments, StuckPayment};
use crate::id::PaymentId;
use crate::jose::json;
use crate::ledger::EntryType;
use crate::model::{Call, Filter, RailMode, Reversal, Status};
use crate::money::Money;
use crate::rail::RailCharge;
use crate::store::{self, Command, Tx};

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
            self.record_reversals(reversals, &Call::internal(&self.clock, "reconcile", "cli")).await?;
        let mut unreported = self.store.run(TakeUnreported).await?;
        unreported.retain(|earlier| report.recorded.iter().all(|now| now.id != earlier.id));
        report.recorded.extend(unreported);
        let unanswered = self.store.read(|db| db.unanswered_refunds()).await?.into_iter();
        report.unfinished_refunds =
            unanswered.map(|(name, refund)| (name.replacen("operator/", "", 1), refund)).collect();
        report.stuck_payments = self.stuck().await?;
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
                // One that was reserved before `since` may have been charged before it, too.
                let id = payment_intent.clone();
                if self
                    .store
                    .read(move |db| db.sale(id.as_str()))
                    .await?
                    .is_none_or(|sale| sale.attempt.at >= since)
                {
                    missing.push(Unmatched { payment_intent, amount: entry.amount() });
                }
            }
        }
    }
}

/// What an event or a poll brought is no news to the books, and must still reach whoever runs this.
struct TakeUnreported;

#[derive(Deserialize)]
struct Reversed {
    door: String,
    payment_intent: PaymentId,
    reversal_id: Option<String>,
}

impl Command for TakeUnreported {
    type Output = Vec<Reversal>;

    fn run(&self, tx: &mut Tx) -> store::Result<Vec<Reversal>> {
        use EntryType::{PaymentDisputed, PaymentRefunded, RefundFailed, RefundReversed};
        let mut named = BTreeSet::new();
        for kind in [PaymentDisputed, PaymentRefunded, RefundFailed, RefundReversed] {
            let cursor = format!("{} reported through", kind.as_str());
            let (after, limit) = (tx.counter(&cursor)?, Some(Filter::MAX_LIMIT));
            let entries =
                tx.entries(&Filter { kind: Some(kind.as_str().into()), after, limit, ..Filter::default() })?;
            tx.count(&cursor, entries.last().map_or(0, |entry| entry.seq - after))?;
            for entry in &entries {
                let Reversed { door, payment_intent, reversal_id } = json::typed(&entry.facts)?;
                // A command has said so already.
                named.extend(reversal_id.filter(|_| door != "cli").map(|id| (payment_intent, id)));
            }
        }
        let mut found = Vec::new();
        for (payment, id) in named {
            let Some(sale) = tx.sale(payment.as_str())? else { continue };
            found.extend(
                tx.reversals(&sale.attempt.id)?
                    .into_iter()
                    .map(|(_, known)| known)
                    .find(|known| known.id == id),
            );
        }
        Ok(found)
    }
}
