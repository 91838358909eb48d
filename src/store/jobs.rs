//! Schedules background jobs that one instance runs on behalf of all, such as polling the payment processor. Each job's
//! next run time and cursor are stored.

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::sql::{Row, from_json, params, to_json};
use super::{Command, Db, Result, Store, Tx};
use crate::util::clock;

const FIRST_RETRY: SignedDuration = SignedDuration::from_secs(10);
const LONGEST_RETRY: SignedDuration = SignedDuration::from_hours(6);
/// How long a job run may take before another instance may start the same job.
const LEASE: SignedDuration = SignedDuration::from_mins(5);

/// A background job's stored state: when it is next due, its failure count, and how far it has got.
#[derive(Clone)]
pub(crate) struct Job {
    name: String,
    due_at: Timestamp,
    /// The number of consecutive runs of this job that have failed.
    pub failures: u64,
    progress: Option<String>,
}

impl Job {
    pub fn new(name: String) -> Self {
        Self { name, due_at: Timestamp::UNIX_EPOCH, failures: 0, progress: None }
    }

    pub fn progress<T: DeserializeOwned + Default>(&self) -> Result<T> {
        self.progress.as_deref().map_or(Ok(T::default()), from_json)
    }

    pub fn set_progress(&mut self, progress: &impl Serialize) -> Result<()> {
        to_json(progress).map(|text| self.progress = Some(text))
    }

    /// Whether the job should run now. A due time more than `longest` away also counts as due, because it must have
    /// been set by a wrong clock or under other settings.
    fn is_due(&self, now: Timestamp, longest: SignedDuration) -> bool {
        self.due_at <= now || self.due_at.duration_since(now) > longest + SignedDuration::from_secs(1)
    }
}

impl Db {
    pub fn job(&mut self, name: &str) -> Result<Option<Job>> {
        self.first(
            "SELECT name, due_at, failures, progress FROM jobs WHERE name = ?1",
            params![name],
            |row| {
                Ok(Job {
                    name: row.text()?,
                    due_at: row.time()?,
                    failures: row.number()?,
                    progress: row.optional(Row::text)?,
                })
            },
        )
    }
}

impl Tx<'_> {
    fn save_job(&mut self, job: &Job, pause: SignedDuration) -> Result<()> {
        let due_at = clock::after(self.now, pause);
        self.execute(
            "INSERT INTO jobs (name, due_at, failures, progress) VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT (name) DO UPDATE SET due_at = ?2, failures = ?3, progress = ?4",
            params![&job.name, due_at, job.failures, job.progress.as_ref()],
        )
    }

    /// Deletes the retry schedules (job rows with no saved progress) that are over a week overdue. Such a row is left
    /// behind when its work succeeds without another retry.
    pub(super) fn purge_retries(&mut self) -> Result<()> {
        let cutoff = clock::after(self.now, -SignedDuration::from_hours(7 * 24));
        self.execute("DELETE FROM jobs WHERE progress IS NULL AND due_at < ?1", params![cutoff])
    }
}

#[derive(Clone, Copy)]
enum Schedule {
    Every(SignedDuration),
    /// The job is retried with exponential backoff: each pause is twice the one before.
    Retry,
}

impl Schedule {
    fn longest(self) -> SignedDuration {
        if let Self::Every(pause) = self { pause } else { LONGEST_RETRY }
    }
}

/// A command that claims the next run of the named background job for this server instance, if the job is due.
struct TakeTurn(String, Schedule);

impl Command for TakeTurn {
    type Output = Option<Job>;

    fn run(&self, tx: &mut Tx) -> Result<Option<Job>> {
        let Self(name, schedule) = self;
        let Some(mut job) = tx.job(name)? else {
            let first = if let Schedule::Every(pause) = schedule { *pause } else { FIRST_RETRY };
            return tx.save_job(&Job::new(name.clone()), first).map(|()| None);
        };
        if !job.is_due(tx.now, schedule.longest()) {
            return Ok(None);
        }
        let pause = match schedule {
            Schedule::Every(pause) => LEASE.min(*pause),
            Schedule::Retry => {
                job.failures += 1;
                LONGEST_RETRY.min(FIRST_RETRY * (1 << (job.failures - 1).min(12)))
            }
        };
        tx.save_job(&job, pause).map(|()| Some(job))
    }
}

/// A command that ends a background job's run: it saves the job's progress, and schedules the next run after the given
/// pause.
pub(crate) struct EndTurn(pub Job, pub SignedDuration);

impl Command for EndTurn {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> Result<()> {
        tx.save_job(&self.0, self.1)
    }
}

impl Store {
    /// Claims a run of the periodic job `name`. Returns the job to just one caller when it is due, and otherwise
    /// `None`. A job is first due one `pause` after the first call.
    pub async fn take_turn(
        &self,
        name: String,
        pause: SignedDuration,
        now: Timestamp,
    ) -> Result<Option<Job>> {
        self.take(name, Schedule::Every(pause), now).await
    }

    /// Whether the work `name` is due for a retry; if so, also schedules the next. The backoff grows from ten seconds
    /// to six hours.
    pub async fn may_retry(&self, name: String, now: Timestamp) -> Result<bool> {
        Ok(self.take(name, Schedule::Retry, now).await?.is_some())
    }

    async fn take(&self, name: String, schedule: Schedule, now: Timestamp) -> Result<Option<Job>> {
        let wanted = name.clone();
        match self.look_up(move |db| db.job(&wanted)).await? {
            Some(job) if !job.is_due(now, schedule.longest()) => Ok(None),
            _ => self.run(TakeTurn(name, schedule)).await,
        }
    }
}
