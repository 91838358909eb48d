//! Reconciliation: comparing the payment processor's records with the ledger.

use std::collections::BTreeSet;

use counterfoil_verify::ledger::{Entry, EntryType};
use counterfoil_verify::money::Money;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::scan::{PAGES_A_TURN, Scan};
use super::strays::{Finder, Standing};
use super::unreported::TakeUnreported;
use super::{Payments, StuckPayment};
use crate::model::id::{AttemptId, PaymentId};
use crate::model::{Adjustment, Alert, Call, Filter, RailMode, Sale};
use crate::rail::ADJUSTMENT_LOOK_BACK;
use crate::store::{self, Db, Job};
use crate::util::clock;

const DAY: SignedDuration = SignedDuration::from_hours(24);

#[derive(Default, Serialize)]
pub(crate) struct Reconciliation {
    pub matched: u64,
    /// Payments that have been charged, and that the running server is about to record in the ledger.
    pub unsettled: Vec<PaymentId>,
    pub missing_from_ledger: Vec<Unmatched>,
    pub missing_from_rail: Vec<Unmatched>,
    /// The refunds and chargebacks put in the ledger by this reconciliation, or by the running server since the last
    /// one.
    pub recorded: Vec<Adjustment>,
    /// The refunds that were requested here but that the payment processor does not have, as (the `--id` that the
    /// refund was requested with, the refund).
    pub unfinished_refunds: Vec<(String, Adjustment)>,
    pub stuck_payments: Vec<StuckPayment>,
}

/// A payment that the ledger has and the payment processor lacks, or the reverse.
#[derive(Serialize)]
pub(crate) struct Unmatched {
    pub payment_intent: PaymentId,
    pub amount: Option<Money>,
}

/// The fields that reconciliation reads from a `checkout.completed` ledger entry.
#[derive(Deserialize)]
struct Completed {
    payment_intent: PaymentId,
    rail: RailMode,
    amount: u64,
}

/// The field that reconciliation reads from a `handoff.opened` ledger entry, which records a new hosted payment.
#[derive(Deserialize)]
struct Opened {
    attempt_id: AttemptId,
}

/// The state of one reconciliation. The daily job stores it between runs, since a busy account takes several runs.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Run {
    since: Timestamp,
    /// The sequence number of the last ledger entry when the reconciliation began. Later sales are left for the next
    /// one.
    last_entry: u64,
    began_at: Timestamp,
    charges: Scan,
    are_charges_read: bool,
    /// The ids of the payments found so far that match between the ledger and the payment processor.
    agreed: BTreeSet<PaymentId>,
    adjustments: [Scan; 2],
}

/// The stored progress of the daily reconciliation job.
#[derive(Default, Serialize, Deserialize)]
struct Daily {
    /// When the last finished daily reconciliation began.
    through: Option<Timestamp>,
    under_way: Option<Run>,
}

impl Payments {
    /// Compares the payment processor's records since `since` with the ledger, and reports the differences. Charges
    /// that this seller did not make are left out, unless `all` is set.
    pub async fn reconcile(&self, since: Timestamp, all: bool) -> anyhow::Result<Reconciliation> {
        let call = Call::internal(&self.clock, "reconcile", "cli");
        self.finish_memory_check().await?;
        for stray in self.store.read(|db| db.open_strays()).await? {
            // If the follow-up fails, the payment's alert stays open.
            drop(self.follow_stray(stray.payment).await);
        }
        let mut run = self.begin_run(since).await?;
        let mut report = Reconciliation::default();
        self.advance(&mut run, Finder::Operator, all, &call, &mut report).await?;
        report.matched = run.agreed.len() as u64;
        let unanswered = self.store.read(|db| db.unanswered_refunds()).await?.into_iter();
        report.unfinished_refunds = unanswered
            .map(|each| (each.name.asked_id().unwrap_or(&each.name.0).into(), each.refund))
            .collect();
        report.stuck_payments = self.stuck().await?;
        // This comes last, because each adjustment is returned only once and a later error would lose it.
        let mut unreported = self.store.run(TakeUnreported).await?;
        unreported.retain(|earlier| report.recorded.iter().all(|now| now.id != earlier.id));
        report.recorded.extend(unreported);
        Ok(report)
    }

    /// Advances the daily reconciliation with the payment processor, if it is due. Mismatches raise alerts.
    ///
    /// It runs in a shop with no sales too, since a shopper may have paid on a page that a restore has lost.
    pub async fn reconcile_daily(&self, now: Timestamp) -> anyhow::Result<()> {
        let turn = |job: Job, sales: Option<(Timestamp, Timestamp)>| async move {
            let Daily { through, under_way } = job.progress()?;
            if through.is_none() && sales.is_none() {
                // The startup check has just read the recent payments, so the first run waits a day.
                return Ok((true, Daily { through: Some(now), under_way: None }));
            }
            let first_sale = sales.map_or(now, |(first, _)| first);
            let mut run = match under_way {
                Some(run) => run,
                // The overlap covers payments that were begun before the last run, and ended after it. The first run
                // leaves older sales alone, since release 0.2 did not record which account they were paid into.
                None => Run {
                    adjustments: [Scan::after(first_sale), Scan::after(first_sale)],
                    ..self
                        .begin_run(clock::after(
                            through.unwrap_or(first_sale.max(clock::after(now, -DAY))),
                            -2 * DAY,
                        ))
                        .await?
                },
            };
            let call = Call::internal(&self.clock, "reconcile", "upkeep");
            Ok(
                match self
                    .advance(&mut run, Finder::DailyRun, false, &call, &mut Reconciliation::default())
                    .await?
                {
                    true => (true, Daily { through: Some(run.began_at), under_way: None }),
                    false => (false, Daily { through, under_way: Some(run) }),
                },
            )
        };
        self.take_turn("reconcile", "reconcile with Stripe", DAY, now, turn).await
    }

    async fn begin_run(&self, since: Timestamp) -> store::Result<Run> {
        let last_entry = self.store.read(|db| db.last_seq()).await?;
        Ok(Run { since, last_entry, began_at: self.clock.now(), ..Run::default() })
    }

    /// Continues comparing the payment processor's records with the ledger, and returns whether the comparison has
    /// finished. A reconciliation that an operator started always finishes in one call.
    async fn advance(
        &self,
        run: &mut Run,
        finder: Finder,
        all: bool,
        call: &Call,
        report: &mut Reconciliation,
    ) -> anyhow::Result<bool> {
        let pages = if finder == Finder::Operator { usize::MAX } else { PAGES_A_TURN };
        let since = run.since;
        if !run.are_charges_read {
            let list =
                |after: Option<String>| async move { self.rail.charges(since, after.as_deref()).await };
            for charge in run.charges.read(run.began_at, pages, list).await? {
                let unmatched = Unmatched { payment_intent: charge.id.clone(), amount: charge.amount };
                let is_captured = charge.is_captured;
                match self.place_charge(charge, finder).await? {
                    _ if !is_captured => {}
                    Standing::Sale => drop(run.agreed.insert(unmatched.payment_intent)),
                    Standing::Unsettled => report.unsettled.push(unmatched.payment_intent),
                    Standing::Stray => report.missing_from_ledger.push(unmatched),
                    Standing::Foreign if all => report.missing_from_ledger.push(unmatched),
                    Standing::Foreign | Standing::Closed => {}
                }
            }
            if !run.charges.is_finished() {
                return Ok(false);
            }
            report.missing_from_rail = self.sales_without_charge(run).await?;
            run.are_charges_read = true;
        }
        let opened_since = clock::after(since, -ADJUSTMENT_LOOK_BACK);
        report.recorded = self.read_adjustments(&mut run.adjustments, opened_since, pages, call).await?;
        Ok(run.adjustments.iter().all(Scan::is_finished))
    }

    /// Returns the sales for which the payment processor has no payment, and raises an alert for each. Also clears the
    /// alerts of sales whose payment has since been found.
    async fn sales_without_charge(
        &self,
        Run { since, last_entry, agreed, .. }: &Run,
    ) -> anyhow::Result<Vec<Unmatched>> {
        let since = *since;
        let account = self.rail.account().await.map_err(anyhow::Error::msg)?;
        for alert in self.store.read(|db| db.faults_starting(Alert::UNPAID_PREFIX)).await? {
            if alert.payment_intent.is_some_and(|payment| agreed.contains(&payment)) {
                self.store.clear_fault(&alert.id).await?;
            }
        }
        let kind = Some(EntryType::CheckoutCompleted.as_str().into());
        let limit = Some(Filter::MAX_LIMIT);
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
                let id = payment_intent.to_string();
                let Some(sale) = self.store.read(move |db| db.sale(&id)).await? else { continue };
                let is_in_this_account =
                    sale.attempt.details.account.is_none() || sale.attempt.details.account == account;
                let alert = Alert::order_without_payment(
                    &sale.attempt.quote_id,
                    &payment_intent,
                    sale.amount(),
                    self.clock.now(),
                );
                let id = alert.id.clone();
                let is_excused = move |db: &mut Db| {
                    Ok(may_predate(db, &sale, since)?
                        || db.alert_marks()?.get(&id).is_some_and(|mark| mark.is_dismissed))
                };
                if is_in_this_account && !self.store.read(is_excused).await? {
                    self.store.raise_fault(alert).await?;
                    missing.push(Unmatched { payment_intent, amount: entry.amount() });
                }
            }
        }
    }
}

/// Whether a sale's payment may have been created before `since`, and so be missing from the processor's list. It
/// compares `since` with when the payment was attempted or, for a hosted payment, when its page was opened.
fn may_predate(db: &mut Db, Sale { attempt, .. }: &Sale, since: Timestamp) -> store::Result<bool> {
    let kind = Some(EntryType::HandoffOpened.as_str().into());
    let quote_id = Some(attempt.quote_id.to_string());
    let last_page =
        db.entries(&Filter { kind, quote_id, newest_first: true, limit: Some(1), ..Filter::default() })?;
    let is_this =
        |entry: &&Entry| Opened::deserialize(&entry.facts).is_ok_and(|page| page.attempt_id == attempt.id);
    let opened = last_page.iter().find(is_this);
    Ok(opened.map_or(Ok(attempt.at), |entry| entry.at.parse()).map_err(store::failed)? < since)
}
