//! Deletes expired rows. Rows that a payment attempt refers to are kept.

use jiff::{SignedDuration, Timestamp};

use super::sql::{Row, params};
use super::{Command, Db, Result, Tx};
use crate::model::id::QuoteId;

/// The most rows that one purge step takes from a table. It is small so that purchases do not wait behind the purge.
const STEP: u64 = 256;
const STEP_BYTES: u64 = 1 << 20;
/// The furthest ahead that a payment retry, a poll or a message delivery can validly be scheduled. A later time must
/// have been set by a clock that ran fast, and is reset.
const FAR_AHEAD: SignedDuration = SignedDuration::from_hours(2);
/// The name of the setting that holds the last quote id that the purge has processed. Quote ids sort by time.
const CURSOR: &str = "quotes_purged_through";

/// How long an expired row is kept before it is purged, so that a purchase that was validated just before expiry can
/// still start its payment.
const GRACE: SignedDuration = SignedDuration::from_mins(2);

/// A command that purges one batch of expired quotes, checkouts, hosted payments and idempotency records. It returns
/// whether it found any.
pub(crate) struct Purge;

impl Command for Purge {
    type Output = bool;

    fn run(&self, tx: &mut Tx) -> Result<bool> {
        tx.undo_clock_jump()?;
        tx.purge_retries()?;
        tx.db.drop_old_handovers(tx.now)?;
        let Ok(cutoff) = tx.now.checked_sub(GRACE) else { return Ok(false) };
        Ok(tx.purge_hosted_payments(cutoff)?
            | tx.purge_sessions(cutoff)?
            | tx.purge_quotes(cutoff)?
            | tx.purge_replies(cutoff)?)
    }
}

impl Db {
    fn expired_quotes(&mut self, cutoff: Timestamp) -> Result<(String, Option<String>)> {
        let after = self.setting(CURSOR)?.unwrap_or_default();
        let statement = "SELECT id, expires_at FROM quotes WHERE id > ?1 ORDER BY id LIMIT ?2";
        let next = self.all(statement, params![&after, STEP], |row| Ok((row.text()?, row.time()?)))?;
        Ok((
            after,
            next.into_iter().take_while(|(_, expires_at)| *expires_at < cutoff).last().map(|(id, _)| id),
        ))
    }

    /// Runs `statement` to find rows that expired before `cutoff`, and returns `(row id, quote id)` for as many as fit
    /// in one purge batch.
    fn one_step(&mut self, statement: &str, cutoff: Timestamp) -> Result<Vec<(String, QuoteId)>> {
        let read =
            |row: &mut Row| Ok((row.text()?, QuoteId(row.text()?), row.optional(Row::number)?.unwrap_or(0)));
        let rows = self.all(statement, params![cutoff, STEP], read)?;
        let mut bytes = 0;
        let step = rows.into_iter().take_while(|(.., size)| {
            let has_room = bytes < STEP_BYTES;
            bytes += size;
            has_room
        });
        Ok(step.map(|(id, quote, _)| (id, quote)).collect())
    }

    fn has_attempt(&mut self, quote: &QuoteId) -> Result<bool> {
        Ok(self.count_attempts(quote)? > 0)
    }
}

impl Tx<'_> {
    fn purge_quotes(&mut self, cutoff: Timestamp) -> Result<bool> {
        let (after, Some(last)) = self.expired_quotes(cutoff)? else { return Ok(false) };
        self.execute(
            "DELETE FROM quotes WHERE id > ?1 AND id <= ?2 AND NOT EXISTS (SELECT 1 FROM attempts WHERE quote_id = quotes.id)",
            params![&after, &last],
        )?;
        self.set(CURSOR, &last).map(|()| true)
    }

    /// Purges a batch of expired idempotency records, and returns whether there were any. A record whose quote has a
    /// payment attempt is kept, and loses only its stored reply, which has the buyer's details.
    fn purge_replies(&mut self, cutoff: Timestamp) -> Result<bool> {
        let statement = "SELECT id, quote_id, CAST(octet_length(reply) AS BIGINT) FROM replies
                         WHERE purge_at < ?1 ORDER BY purge_at LIMIT ?2";
        let expired = self.one_step(statement, cutoff)?;
        for (id, quote) in &expired {
            let statement = match self.has_attempt(quote)? {
                true => "UPDATE replies SET purge_at = NULL, reply = NULL WHERE id = ?1",
                false => "DELETE FROM replies WHERE id = ?1",
            };
            self.execute(statement, params![id])?;
        }
        Ok(!expired.is_empty())
    }

    fn purge_hosted_payments(&mut self, cutoff: Timestamp) -> Result<bool> {
        let statement = "SELECT id, quote_id, CAST(octet_length(body) AS BIGINT) FROM handoffs
                         WHERE purge_at < ?1 ORDER BY purge_at LIMIT ?2";
        let expired = self.one_step(statement, cutoff)?;
        expired
            .iter()
            .try_for_each(|(id, _)| self.execute("DELETE FROM handoffs WHERE id = ?1", params![id]))?;
        Ok(!expired.is_empty())
    }

    /// Recovers from a clock that ran fast: makes the message deliveries, payment polls and payment retries that are
    /// scheduled far in the future due now, and restarts the quote purge if it has got that far ahead.
    fn undo_clock_jump(&mut self) -> Result<()> {
        let now = self.now;
        let far = self.now.saturating_add(FAR_AHEAD).unwrap_or(Timestamp::MAX);
        self.execute("UPDATE outbox SET due_at = ?1 WHERE due_at > ?2", params![now, far])?;
        self.execute("UPDATE handoffs SET poll_at = ?1 WHERE poll_at > ?2", params![now, far])?;
        self.execute(
            "UPDATE attempts SET lease_until = ?1 WHERE state = 'reserved' AND lease_until > ?2",
            params![now, far],
        )?;
        if self.setting(CURSOR)?.and_then(|id| QuoteId(id).issued_at()) > Some(far) {
            self.unset(CURSOR)?;
        }
        Ok(())
    }

    fn purge_sessions(&mut self, cutoff: Timestamp) -> Result<bool> {
        let statement = "SELECT quote_id, quote_id, CAST(octet_length(body) AS BIGINT) FROM sessions
                         WHERE purge_at < ?1 ORDER BY purge_at LIMIT ?2";
        let expired = self.one_step(statement, cutoff)?;
        for (id, quote) in &expired {
            let session = self.session(quote)?;
            session.iter().filter(|session| !session.is_tagged).for_each(|session| self.ends.add(session));
            if self.has_attempt(quote)?
                && let Some(mut session) = session
            {
                // Erase the buyer's details now. Nothing was sold, so nobody would ever ask for their erasure.
                session.forget_buyer();
                self.save_session(&session)?;
                self.execute("UPDATE sessions SET purge_at = NULL WHERE quote_id = ?1", params![id])?;
            } else {
                self.execute("DELETE FROM sessions WHERE quote_id = ?1", params![id])?;
            }
        }
        Ok(!expired.is_empty())
    }
}
