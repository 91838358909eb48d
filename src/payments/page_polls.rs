//! Choosing which hosted payment pages to poll.

use jiff::{SignedDuration, Timestamp};

use super::Payments;
use crate::model::id::AttemptId;
use crate::model::{HostedPayment, HostedPaymentState};
use crate::store::{self, Command, Tx};

/// The most hosted payment pages whose status one run of the polling job checks.
const POLLS_AT_ONCE: u64 = 8;

impl Payments {
    /// Returns the payments on hosted pages whose status is due to be checked, and schedules the next check of each.
    pub async fn hosted_payments_to_poll(&self, now: Timestamp) -> store::Result<Vec<HostedPayment>> {
        let due =
            self.store.read(move |db| db.hosted_payments_to_poll(now, POLLS_AT_ONCE + 1)).await?.len() as u64;
        if due == 0 {
            return Ok(Vec::new());
        }
        let paid = if due > POLLS_AT_ONCE { self.paid_pages().await? } else { Vec::new() };
        self.store.run(TakeDue(paid)).await
    }

    /// Returns the ids of the hosted payments whose pages have been paid, from one list request. This is used when too
    /// many pages are open to poll one by one.
    async fn paid_pages(&self) -> store::Result<Vec<AttemptId>> {
        let Some(oldest) = self.store.read(|db| db.oldest_live_hosted_payment()).await? else {
            return Ok(Vec::new());
        };
        // If the list request fails, each page is still polled separately, and reports its own failure.
        Ok(self
            .rail
            .paid_pages(crate::util::clock::after(oldest, -SignedDuration::from_mins(10)))
            .await
            .unwrap_or_default())
    }
}

/// A store command that returns the hosted payments whose pages should be polled, and schedules their next poll. The
/// field lists the ids known to be paid, which come first, followed by those that are due.
struct TakeDue(Vec<AttemptId>);

impl Command for TakeDue {
    type Output = Vec<HostedPayment>;

    fn run(&self, tx: &mut Tx) -> store::Result<Vec<HostedPayment>> {
        let now = tx.now;
        let mut taken = Vec::new();
        for paid in &self.0 {
            taken.extend(
                tx.hosted_payment(paid)?
                    .filter(|hosted_payment| hosted_payment.state == HostedPaymentState::Waiting),
            );
        }
        let due = tx.hosted_payments_to_poll(now, POLLS_AT_ONCE)?;
        taken.extend(
            due.into_iter()
                .filter(|due| due.state != HostedPaymentState::Waiting || !self.0.contains(&due.id)),
        );
        taken.iter().try_for_each(|hosted_payment| {
            tx.poll_hosted_payment_at(&hosted_payment.quote_id, hosted_payment.next_poll(now))
        })?;
        Ok(taken)
    }
}
