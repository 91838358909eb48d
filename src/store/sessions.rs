//! Stores a shop's checkouts.

use super::sql::{Row, params, to_json};
use super::{Db, Lookup, Result, Tx};
use crate::model::id::QuoteId;
use crate::model::{Session, SessionState};

impl Db {
    pub fn session(&mut self, id: &QuoteId) -> Result<Option<Session>> {
        self.look_up_one(Lookup::Session, id.as_str(), Row::json)
    }
}

impl Tx<'_> {
    /// Inserts or updates a checkout. An open or canceled checkout is scheduled to be purged when it expires.
    pub fn save_session(&mut self, session: &Session) -> Result<()> {
        let purge_at = matches!(session.state, SessionState::Open | SessionState::Canceled)
            .then_some(session.expires_at);
        self.execute_for(
            &[session.quote_id.as_str()],
            "INSERT INTO sessions (quote_id, purge_at, body) VALUES (?1, ?2, ?3)
             ON CONFLICT (quote_id) DO UPDATE SET purge_at = excluded.purge_at, body = excluded.body",
            params![session.quote_id.as_str(), purge_at, &to_json(session)?],
        )
    }
}
