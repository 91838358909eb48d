//! The check before a seller's first charge: does the payment processor have a payment that the store has lost?
//!
//! Restoring a snapshot of a whole server rolls back the store together with every local record of its progress. Only
//! the payment processor can then show that purchases are missing, and so that spent mandates and sold stock look
//! unspent.

use std::sync::atomic::Ordering::Relaxed;

use jiff::{SignedDuration, Timestamp};

use super::Payments;
use super::memory_state::{Passed, Progress};
use super::scan::{PAGES_A_TURN, Scan};
use super::strays::{Finder, Standing};
use crate::model::id::AccountId;
use crate::model::{Alert, Code, Filter, Refusal};
use crate::store::{Db, EndTurn, Job};
use crate::util::clock;

const PAUSE_AFTER_FAILURE: SignedDuration = SignedDuration::from_secs(30);

fn job_name(account: &AccountId) -> String {
    format!("payments known/{account}")
}

impl Payments {
    /// Returns the payment processor account to charge in, if sales are allowed. Refuses until the startup check for
    /// payments missing from the database has passed, or if that check has stopped sales.
    pub(super) async fn ready_to_charge(&self) -> Result<Option<AccountId>, Refusal> {
        if self.passed().is_none() {
            let turns = self.memory.turns.load(Relaxed);
            let mut progress = self.memory.progress.lock().await;
            if self.memory.turns.load(Relaxed) == turns {
                self.take_check_turn(&mut progress).await;
            }
        }
        self.check_still_selling()?;
        let unchecked = || {
            Code::RailUnavailable
                .because("The seller is still checking its books with the payment processor.")
        };
        self.passed().map(|passed| passed.account).ok_or_else(unchecked)
    }

    pub fn check_still_selling(&self) -> Result<(), Refusal> {
        let stopped = "The seller has stopped selling, until its operator has checked its database and run `counterfoil restore --mark`.";
        if self.store.has_forgotten_payments() {
            Err(Code::StoreUnavailable.because(stopped))
        } else {
            Ok(())
        }
    }

    /// Runs one step of the startup check for payments that the payment processor has but the database has lost. A
    /// background job calls this, so that the first buyer need not wait.
    pub async fn check_memory(&self) {
        let mut progress = self.memory.progress.lock().await;
        if self.passed().is_none() && progress.retry_at <= self.clock.now() {
            self.take_check_turn(&mut progress).await;
        }
    }

    /// Completes the startup check for payments missing from the database. Call this before recording a payment that
    /// has no order, or the check would mistake a lost payment for a known one.
    pub(super) async fn finish_memory_check(&self) -> anyhow::Result<()> {
        if self.passed().is_some() {
            return Ok(());
        }
        let mut unfinished = None;
        loop {
            self.read_recent_payments(&mut unfinished).await?;
            if unfinished.is_none() {
                return Ok(());
            }
        }
    }

    /// Records that the database has every payment made up to `now`, so that the next startup's check for lost payments
    /// can begin there. Does nothing unless this instance has passed that check.
    pub async fn note_payments_known(&self, now: Timestamp) -> anyhow::Result<()> {
        if let Some(Passed { account: Some(account), .. }) =
            self.passed().filter(|_| !self.store.has_forgotten_payments())
        {
            let mut job = Job::new(job_name(&account));
            job.set_progress(&Some(now))?;
            self.store.run(EndTurn(job, SignedDuration::ZERO)).await?;
        }
        Ok(())
    }

    /// Returns the payment processor's account id, once the startup check for payments missing from the database has
    /// passed. Until then it returns `None`.
    pub(super) fn checked_account(&self) -> Option<AccountId> {
        self.passed()?.account
    }

    fn passed(&self) -> Option<Passed> {
        self.memory.passed.lock().clone().filter(|passed| passed.restored_at == self.store.restored_at())
    }

    async fn take_check_turn(&self, progress: &mut Progress) {
        let restored_at = self.store.restored_at();
        match self.read_recent_payments(&mut progress.scan).await {
            Ok(account) if progress.scan.is_none() => {
                *self.memory.passed.lock() = Some(Passed { account, restored_at })
            }
            Ok(_) => {}
            Err(error) => {
                let now = self.clock.now();
                let why = format!("{error:#}");
                tracing::error!(
                    error = why,
                    "cannot check the store against the rail, so nothing is sold yet"
                );
                progress.retry_at = clock::after(now, PAUSE_AFTER_FAILURE);
                // If the alert cannot be written, the store's writer logs that itself.
                drop(self.store.raise_fault(Alert::rail_refusing(Alert::CHECK_REFUSED, now, &why)).await);
            }
        }
        self.memory.turns.fetch_add(1, Relaxed);
    }

    /// Reads more of the processor's recent payments, to find any that the store has lost, and returns the account.
    /// `unfinished` is the cursor, and becomes `None` once all of them have been read.
    async fn read_recent_payments(&self, unfinished: &mut Option<Scan>) -> anyhow::Result<Option<AccountId>> {
        let account = self.rail.account().await.map_err(anyhow::Error::msg)?;
        if let Some(account) = &account {
            let name = job_name(account);
            let mut scan = match unfinished.clone() {
                Some(scan) => scan,
                None => self
                    .store
                    .read(move |db| known_through(db, &name))
                    .await?
                    .map(Scan::after)
                    .unwrap_or_default(),
            };
            // A store that has never sold has no time to start from. If the newest page has one of this seller's
            // payments, read the whole account. Otherwise go back only as far as the first ledger entry.
            if scan.through.is_none()
                && scan.is_finished()
                && !self.read_pages(&mut scan, 1).await?
                && !scan.is_finished()
            {
                scan = Scan::after(self.store.read(first_entry_at).await?.unwrap_or(self.clock.now()));
            }
            self.read_pages(&mut scan, PAGES_A_TURN).await?;
            self.store.refresh_restore_mark().await?;
            *unfinished = Some(scan).filter(|scan| !scan.is_finished());
        }
        self.store.clear_fault(Alert::CHECK_REFUSED).await?;
        Ok(account)
    }

    /// Reads up to `pages` more pages of the payment processor's payments, and matches each payment to its order.
    /// Returns whether any payment was this seller's.
    async fn read_pages(&self, scan: &mut Scan, pages: usize) -> anyhow::Result<bool> {
        let since = scan.floor();
        let list = |after: Option<String>| async move { self.rail.charges(since, after.as_deref()).await };
        let mut has_ours = false;
        for charge in scan.read(self.clock.now(), pages, list).await? {
            has_ours |= self.place_charge(charge, Finder::StartCheck).await? != Standing::Foreign;
        }
        Ok(has_ours)
    }
}

/// Returns the time up to which the database is known to have every payment. It is never later than the opening of the
/// oldest unfinished hosted payment page, whose payment may be captured later.
fn known_through(db: &mut Db, job: &str) -> crate::store::Result<Option<Timestamp>> {
    let noted: Option<Timestamp> = db.job(job)?.map(|job| job.progress()).transpose()?.flatten();
    let through = noted.or(db.attempts_span()?.map(|(_, newest)| newest));
    Ok(through.into_iter().chain(db.oldest_live_hosted_payment()?).min())
}

fn first_entry_at(db: &mut Db) -> crate::store::Result<Option<Timestamp>> {
    let first = db.entries(&Filter { limit: Some(1), ..Filter::default() })?;
    Ok(first.first().and_then(|entry| entry.at.parse().ok()))
}
