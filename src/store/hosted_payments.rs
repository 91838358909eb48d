//! Stores hosted payments: a person's attempts to pay on the payment processor's page.

use jiff::{SignedDuration, Timestamp};

use super::sql::{Row, params, to_json};
use super::{Db, Lookup, Result, Tx};
use crate::model::id::{AttemptId, QuoteId};
use crate::model::{Alert, CancelReason, HostedPayment, HostedPaymentState};
use crate::util::clock;

/// How long the record of a finished payment on the processor's hosted page is kept, so that the page the payer returns
/// to can still show its outcome.
const AFTERLIFE: SignedDuration = SignedDuration::from_hours(24);

impl Lookup {
    /// A payment on the processor's hosted page, by attempt id.
    pub const HOSTED_PAYMENT: Self = Self("SELECT body FROM handoffs WHERE id = ?1");
}

impl Db {
    pub fn hosted_payment(&mut self, id: &AttemptId) -> Result<Option<HostedPayment>> {
        self.look_up_one(Lookup::HOSTED_PAYMENT, id.as_str(), Row::json)
    }

    /// Returns the quote's payment on the processor's hosted page that is still in progress, if any.
    pub fn live_hosted_payment(&mut self, quote: &QuoteId) -> Result<Option<HostedPayment>> {
        let statement = "SELECT body FROM handoffs WHERE quote_id = ?1 AND poll_at IS NOT NULL";
        self.first(statement, params![quote.as_str()], Row::json)
    }

    /// Returns the start time of the oldest payment that is still in progress on the processor's hosted page.
    pub fn oldest_live_hosted_payment(&mut self) -> Result<Option<Timestamp>> {
        let statement = "SELECT min(opened_at) FROM handoffs WHERE poll_at IS NOT NULL";
        Ok(self.first(statement, &[], |row| row.optional(Row::time))?.flatten())
    }

    pub fn count_hosted_payments(&mut self, quote: &QuoteId, since: Timestamp) -> Result<u64> {
        let statement = "SELECT count(*) FROM handoffs WHERE quote_id = ?1 AND opened_at > ?2";
        Ok(self.first(statement, params![quote.as_str(), since], Row::number)?.unwrap_or(0))
    }

    /// Returns up to `limit` payments on the processor's hosted page whose status is due to be polled, the most overdue
    /// first.
    pub fn hosted_payments_to_poll(&mut self, now: Timestamp, limit: u64) -> Result<Vec<HostedPayment>> {
        let statement = "SELECT body FROM handoffs WHERE poll_at <= ?1 ORDER BY poll_at, id LIMIT ?2";
        self.all(statement, params![now, limit], Row::json)
    }
}

impl Tx<'_> {
    pub fn save_hosted_payment(&mut self, hosted_payment: &HostedPayment) -> Result<()> {
        let HostedPayment { id, quote_id, opened_at, .. } = hosted_payment;
        // A page that the payment processor never opened does not count against the checkout's limit.
        let was_never_opened =
            matches!(hosted_payment.state, HostedPaymentState::Closed(CancelReason::RailUnavailable, _));
        let opened_at = if was_never_opened { Timestamp::UNIX_EPOCH } else { *opened_at };
        if hosted_payment.is_over() {
            self.clear_fault(&Alert::authorization_id(id))?;
        }
        let poll_at = (!hosted_payment.is_over()).then(|| hosted_payment.next_poll(self.now));
        let purge_at = hosted_payment.is_over().then(|| clock::after(self.now, AFTERLIFE));
        self.execute_for(
            &[id.as_str()],
            "INSERT INTO handoffs (id, quote_id, opened_at, poll_at, purge_at, body) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
             ON CONFLICT (id) DO UPDATE SET opened_at = ?3, poll_at = ?4, purge_at = ?5, body = ?6",
            params![id.as_str(), quote_id.as_str(), opened_at, poll_at, purge_at, &to_json(hosted_payment)?],
        )
    }

    /// Sets when the payment processor is next asked for the status of the quote's unfinished hosted-page payment.
    pub fn poll_hosted_payment_at(&mut self, quote: &QuoteId, at: Timestamp) -> Result<()> {
        let statement = "UPDATE handoffs SET poll_at = ?2 WHERE quote_id = ?1 AND poll_at IS NOT NULL";
        self.execute_for(&[], statement, params![quote.as_str(), at])
    }

    /// Erases the buyer's details from a quote's payments on the processor's hosted page. Finished ones are deleted.
    /// One in progress stays, without those details, until it has been closed at the payment processor.
    pub fn forget_drafts(&mut self, quote: &QuoteId) -> Result<()> {
        if let Some(mut live) = self.live_hosted_payment(quote)? {
            live.draft.forget_buyer();
            self.save_hosted_payment(&live)?;
        }
        self.execute("DELETE FROM handoffs WHERE quote_id = ?1 AND poll_at IS NULL", params![quote.as_str()])
    }
}
