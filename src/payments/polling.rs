//! Running jobs that poll the payment processor: on one instance, from a stored cursor, with an alert on failure.

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::Payments;
use crate::model::{Alert, RailMode};
use crate::store::{EndTurn, Job};

/// The delay before a polling job's next run, if this run failed or has more pages to read.
const SOON: SignedDuration = SignedDuration::from_mins(1);
/// How many failures in a row a polling job retries quickly. After that it waits its normal interval, up to an hour.
const QUICK_RETRIES: u64 = 3;

impl Payments {
    /// Runs the polling job `name` once if it is due, then saves its cursor and schedules its next run.
    ///
    /// `turn` does the work: it receives the times of the seller's first and newest payment attempts, if any, and
    /// returns (whether it has read to the end, its cursor). `task` completes the alert "Counterfoil cannot …" that a
    /// failure raises.
    pub(super) async fn take_turn<P: Serialize, F>(
        &self,
        name: &str,
        task: &str,
        pause: SignedDuration,
        now: Timestamp,
        turn: impl FnOnce(Job, Option<(Timestamp, Timestamp)>) -> F,
    ) -> anyhow::Result<()>
    where
        F: Future<Output = anyhow::Result<(bool, P)>>,
    {
        let Some(account) = self.checked_account().filter(|_| self.rail.mode() != RailMode::Simulation)
        else {
            return Ok(());
        };
        let Some(mut job) = self.store.take_turn(format!("{name}/{account}"), pause, now).await? else {
            return Ok(());
        };
        let span = self.store.read(|db| db.attempts_span()).await?;
        let outcome = turn(job.clone(), span).await.and_then(|(is_finished, progress)| {
            job.set_progress(&progress)?;
            Ok(is_finished)
        });
        job.failures = if outcome.is_ok() { 0 } else { job.failures + 1 };
        let id = format!("stripe/{name}");
        let next = match &outcome {
            Ok(is_finished) => {
                self.store.clear_fault(&id).await?;
                if *is_finished { pause } else { SOON }
            }
            Err(error) => {
                self.store.raise_fault(Alert::poll_failing(&id, now, task, &format!("{error:#}"))).await?;
                if job.failures <= QUICK_RETRIES { SOON } else { SignedDuration::from_hours(1) }
            }
        };
        self.store.run(EndTurn(job, next.min(pause))).await?;
        outcome.map(drop)
    }
}
