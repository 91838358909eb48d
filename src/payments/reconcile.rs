//! Holding the rail's books against the ledger.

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
    /// Charged, and on their way into the ledger.
    pub unsettled: Vec<PaymentId>,
    pub missing_from_ledger: Vec<Unmatched>,
    pub missing_from_rail: Vec<Unmatched>,
    /// Refunds and chargebacks that this run put in the ledger, or that the running seller has since the last run.
    pub recorded: Vec<Adjustment>,
    /// Refunds that were asked for here and that the rail lacks, each with its `--id`.
    pub unfinished_refunds: Vec<(String, Adjustment)>,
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

/// The facts of a `hosted_payment.opened` entry.
#[derive(Deserialize)]
struct Opened {
    attempt_id: AttemptId,
}

/// One reconciliation. The daily run stores it between turns, since a busy account's lists take several.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Run {
    since: Timestamp,
    /// A sale that is made while the rail is being read belongs to the next run.
    last_entry: u64,
    began_at: Timestamp,
    charges: Scan,
    are_charges_read: bool,
    /// The payments on which both sides agree.
    agreed: BTreeSet<PaymentId>,
    #[serde(rename = "reversals")]
    adjustments: [Scan; 2],
}

#[derive(Default, Serialize, Deserialize)]
struct Daily {
    /// When the last finished run began.
    through: Option<Timestamp>,
    under_way: Option<Run>,
}

impl Payments {
    /// The account's charges that Counterfoil did not make are left out, unless `all` are wanted.
    pub async fn reconcile(&self, since: Timestamp, all: bool) -> anyhow::Result<Reconciliation> {
        let call = Call::internal(&self.clock, "reconcile", "cli");
        self.finish_memory_check().await?;
        for stray in self.store.read(|db| db.open_strays()).await? {
            // One that cannot be followed stays on the list of alerts.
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
        // Last, since each is given only once.
        let mut unreported = self.store.run(TakeUnreported).await?;
        unreported.retain(|earlier| report.recorded.iter().all(|now| now.id != earlier.id));
        report.recorded.extend(unreported);
        Ok(report)
    }

    /// One turn of the daily run. What it finds goes on the list of alerts.
    pub async fn reconcile_daily(&self, now: Timestamp) -> anyhow::Result<()> {
        let turn = |job: Job, first_sale: Timestamp| async move {
            let Daily { through, under_way } = job.progress()?;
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

    /// Gives whether the run has finished. An operator's always does.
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

    /// Puts each on the list of alerts, and takes off it those that the rail has after all.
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

/// The rail lists a payment by when it was begun: at its reservation or, for a person's, once their page was opened.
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
