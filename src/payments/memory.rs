//! The check that comes before a seller's first charge: does the rail have a payment that the store has forgotten?
//!
//! A snapshot of a whole server restores the store together with every record of how far it had got. Only the rail
//! can then show that purchases are missing, and that spent mandates and sold stock look unspent.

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
    /// Gives the account to charge in, once the check has passed.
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

    /// One turn of the job, so that the first buyer need not wait for the check.
    pub async fn check_memory(&self) {
        let mut progress = self.memory.progress.lock().await;
        if self.passed().is_none() && progress.retry_at <= self.clock.now() {
            self.take_check_turn(&mut progress).await;
        }
    }

    /// The whole check, for whatever is about to record a payment with no order. Otherwise it would take a forgotten one for
    /// a payment that is known.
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

    /// While this instance sells, the store knows every payment. Noting that keeps the next start's check short.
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

    /// The account, once the check has reached it.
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
                // The writer logs a failure of its own.
                drop(self.store.raise_fault(Alert::rail_refusing(Alert::CHECK_REFUSED, now, &why)).await);
            }
        }
        self.memory.turns.fetch_add(1, Relaxed);
    }

    /// Leaves `unfinished` empty once all payments since the store's last have been read.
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
            // A store that has never sold has no time to start from. It reads the whole account only if the newest
            // page has a payment of ours, and otherwise goes back as far as its first ledger entry.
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

    /// Gives whether the pages had a payment of this seller's.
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

/// The time before which the store knows every payment. A person's payment begins while their page is open, and is
/// captured later, so an open page moves that time back.
fn known_through(db: &mut Db, job: &str) -> crate::store::Result<Option<Timestamp>> {
    let noted: Option<Timestamp> = db.job(job)?.map(|job| job.progress()).transpose()?.flatten();
    let through = noted.or(db.attempts_span()?.map(|(_, newest)| newest));
    Ok(through.into_iter().chain(db.oldest_live_hosted_payment()?).min())
}

fn first_entry_at(db: &mut Db) -> crate::store::Result<Option<Timestamp>> {
    let first = db.entries(&Filter { limit: Some(1), ..Filter::default() })?;
    Ok(first.first().and_then(|entry| entry.at.parse().ok()))
}
