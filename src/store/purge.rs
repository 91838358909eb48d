//! Removing what has expired. Nothing that a payment attempt refers to is removed.

use jiff::Timestamp;
use serde::de::DeserializeOwned;

use super::sql::{Row, params};
use super::{Db, Result, Tx};
use crate::id::QuoteId;

/// Each step is this small, so that purchases do not wait behind it.
const STEP: u64 = 256;
/// Quote ids sort by time. Those up to this one have been dealt with.
const CURSOR: &str = "quotes_purged_through";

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

    pub fn expired_sessions<T: DeserializeOwned>(&mut self, cutoff: Timestamp) -> Result<Vec<T>> {
        self.all(
            "SELECT body FROM sessions WHERE purge_at < ?1 ORDER BY purge_at LIMIT ?2",
            params![cutoff, STEP],
            Row::json,
        )
    }

    pub fn has_attempt(&mut self, quote: &QuoteId) -> Result<bool> {
        Ok(!self.is_unused(quote, std::iter::empty())?)
    }
}

impl Tx<'_> {
    /// Returns whether it found any.
    pub fn purge_quotes(&mut self, cutoff: Timestamp) -> Result<bool> {
        let (after, Some(last)) = self.expired_quotes(cutoff)? else { return Ok(false) };
        self.execute(
            "DELETE FROM quotes WHERE id > ?1 AND id <= ?2 AND NOT EXISTS (SELECT 1 FROM attempts WHERE quote_id = quotes.id)",
            params![&after, &last],
        )?;
        self.set(CURSOR, &last).map(|()| true)
    }

    /// A record with an attempt stays, and loses only its copy of the buyer's details. Returns whether it found any.
    pub fn purge_replies(&mut self, cutoff: Timestamp) -> Result<bool> {
        let statement = "SELECT id, quote_id FROM replies WHERE purge_at < ?1 ORDER BY purge_at LIMIT ?2";
        let expired =
            self.all(statement, params![cutoff, STEP], |row| Ok((row.text()?, QuoteId(row.text()?))))?;
        for (id, quote) in &expired {
            let statement = match self.has_attempt(quote)? {
                true => "UPDATE replies SET purge_at = NULL, reply = NULL WHERE id = ?1",
                false => "DELETE FROM replies WHERE id = ?1",
            };
            self.execute(statement, params![id])?;
        }
        Ok(!expired.is_empty())
    }

    pub fn drop_session(&mut self, quote: &QuoteId) -> Result<()> {
        self.execute("DELETE FROM sessions WHERE quote_id = ?1", params![quote.as_str()])
    }
}
