//! Stores a shop's checkouts.

use super::sql::{Row, params, to_json};
use super::{Db, Lookup, Result, Tx};
use crate::model::id::QuoteId;
use crate::model::{Session, SessionState};

impl Lookup {
    /// A checkout, by quote id.
    pub const SESSION: Self = Self("SELECT body, is_paying FROM sessions WHERE quote_id = ?1");
    /// A checkout's version if it is open, by quote id.
    pub const OPEN_VERSION: Self = Self("SELECT open_version FROM sessions WHERE quote_id = ?1");
}

impl Db {
    pub fn session(&mut self, id: &QuoteId) -> Result<Option<Session>> {
        self.look_up_one(Lookup::SESSION, id.as_str(), |row| {
            let session = row.json()?;
            Ok(if row.number()? == 1 { Session { state: SessionState::Paying, ..session } } else { session })
        })
    }

    /// Returns an open checkout's version without reading the checkout. `None` means that it is closed, missing or
    /// stored by an earlier release, and [`Db::session`] tells which.
    pub fn open_version(&mut self, id: &QuoteId) -> Result<Option<u64>> {
        Ok(self.look_up_one(Lookup::OPEN_VERSION, id.as_str(), |row| row.optional(Row::number))?.flatten())
    }
}

impl Tx<'_> {
    /// Inserts or updates a checkout. An open or canceled checkout is scheduled to be purged when it expires,
    /// unless its buyer has ordered at the shop's own checkout.
    pub fn save_session(&mut self, session: &Session) -> Result<()> {
        let quote = session.quote_id.as_str();
        let is_unsold = matches!(session.state, SessionState::Open | SessionState::Canceled);
        let purge_at = (is_unsold && session.shop_order.is_none()).then_some(session.expires_at);
        let open_version = (session.state == SessionState::Open).then_some(session.version);
        self.execute_for(
            &[quote],
            "INSERT INTO sessions (quote_id, purge_at, body, open_version) VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT (quote_id) DO UPDATE SET purge_at = excluded.purge_at, body = excluded.body,
                 open_version = excluded.open_version, is_paying = 0",
            params![quote, purge_at, &to_json(session)?, open_version],
        )
    }

    /// Freezes an open checkout while it is being paid.
    pub fn mark_paying(&mut self, id: &QuoteId) -> Result<()> {
        let statement =
            "UPDATE sessions SET is_paying = 1, open_version = NULL, purge_at = NULL WHERE quote_id = ?1";
        self.execute_for(&[id.as_str()], statement, params![id.as_str()])
    }
}
