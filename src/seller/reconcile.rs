//! Holding the rail's books against the ledger.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::Seller;
use super::purchase::Purchase;
use crate::id::PaymentId;
use crate::money::Money;
use crate::rail::{RailCharge, Reversal, ReversalState};
use crate::store::{Filter, State};

#[derive(Default, Serialize)]
pub(crate) struct Reconciliation {
    pub matched: u64,
    /// Charged, and on their way into the ledger.
    pub unsettled: Vec<PaymentId>,
    pub missing_from_ledger: Vec<Unmatched>,
    pub missing_from_rail: Vec<Unmatched>,
    /// Refunds and chargebacks that this run put in the ledger.
    pub recorded: Vec<Reversal>,
    /// Refunds that were asked for here and that the rail lacks, each with its `--id`.
    pub unfinished_refunds: Vec<(String, Reversal)>,
    pub stuck_payments: Vec<super::StuckPayment>,
}

#[derive(Serialize)]
pub(crate) struct Unmatched {
    pub payment_intent: PaymentId,
    pub amount: Option<Money>,
}

impl Seller {
    pub async fn reconcile(self: &Arc<Self>, since: Timestamp) -> anyhow::Result<Reconciliation> {
        // A sale that is made while the rail is being read belongs to the next run.
        let before = Some(self.store.read(|db| db.last_seq()).await? + 1);
        let (charges, reversals) = self.rail.statement(since).await.map_err(anyhow::Error::msg)?;
        let (mut report, mut agreed) = (Reconciliation::default(), HashSet::new());
        for RailCharge { id, amount, attempt } in charges {
            let known: Option<Purchase> =
                self.store.read(move |db| attempt.map_or(Ok(None), |id| db.find_attempt(&id))).await?;
            let done = reversals
                .iter()
                .filter(|reversal| reversal.payment == id && reversal.state == ReversalState::Done);
            // `payments resolve` has refunded it, so it is no sale on either side.
            if known.as_ref().is_some_and(|known| known.state == State::Abandoned)
                && amount.map(Money::minor) == Some(done.map(|reversal| reversal.amount.minor()).sum())
            {
                continue;
            }
            match known.filter(|known| Some(known.terms.amount) == amount) {
                Some(known) if known.state == State::Paid && known.payment_id.as_ref() == Some(&id) => {
                    agreed.insert(id);
                }
                Some(known) if known.state == State::Reserved => report.unsettled.push(id),
                _ => report.missing_from_ledger.push(Unmatched { payment_intent: id, amount }),
            }
        }
        report.matched = agreed.len() as u64;

        let kind = Some("checkout.completed".into());
        let mut filter =
            Filter { kind, before, from: Some(since), limit: Some(Filter::MAX_LIMIT), ..Filter::default() };
        loop {
            let page = filter.clone();
            let sales = self.store.read(move |db| db.entries(&page)).await?;
            let Some(last) = sales.last() else { break };
            filter.after = last.seq;
            for sale in sales
                .iter()
                .filter(|sale| sale.facts.get("rail") == Some(&serde_json::json!(self.rail.mode())))
                .filter(|sale| sale.fact("outcome") != Some("free"))
            {
                let id = PaymentId(sale.fact("payment_intent").unwrap_or_default().into());
                // One that was reserved before `since` may have been charged before it, too.
                if !agreed.contains(&id) && self.purchase(id.as_str()).await?.at >= since {
                    report.missing_from_rail.push(Unmatched { payment_intent: id, amount: sale.amount() });
                }
            }
        }

        for reversal in reversals {
            let seller = self.clone();
            let news = self.store.write(move |tx| match tx.paid_attempt(reversal.payment.as_str())? {
                Some(purchase) => {
                    Ok(seller.record_reversal(tx, &purchase, &reversal, "reconcile")?.then_some(reversal))
                }
                None => Ok(None),
            });
            report.recorded.extend(news.await?);
        }
        let unanswered = self.store.read(|db| db.unanswered_refunds()).await?.into_iter();
        report.unfinished_refunds =
            unanswered.map(|(name, refund)| (name.replacen("operator/", "", 1), refund)).collect();
        report.stuck_payments = self.stuck_payments().await?;
        Ok(report)
    }
}
