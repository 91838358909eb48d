//! A shop's checkouts, and the stock that they have taken.

use std::collections::HashMap;

use super::sql::{Row, params, to_json};
use super::{Db, Result, Tx};
use crate::id::QuoteId;
use crate::model::{Session, SessionState};

impl Db {
    pub fn session(&mut self, id: &QuoteId) -> Result<Option<Session>> {
        self.first("SELECT body FROM sessions WHERE quote_id = ?1", params![id.as_str()], Row::json)
    }

    /// The units that are sold or reserved, for those items that have any.
    pub fn stock_taken(&mut self, items: &[impl AsRef<str>]) -> Result<HashMap<String, u64>> {
        let mut taken = HashMap::new();
        // Few lengths, so that few statements are prepared.
        for items in items.chunks(16) {
            let marks: Vec<_> = (1..=items.len()).map(|number| format!("?{number}")).collect();
            let statement =
                format!("SELECT item_id, taken FROM stock WHERE item_id IN ({})", marks.join(", "));
            let params: Vec<_> = items.iter().map(|item| item.as_ref().into()).collect();
            taken.extend(self.all(&statement, &params, |row| Ok((row.text()?, row.number()?)))?);
        }
        Ok(taken)
    }
}

impl Tx<'_> {
    /// One that was not bought is purged once it has expired.
    pub fn save_session(&mut self, session: &Session) -> Result<()> {
        let purge_at = matches!(session.state, SessionState::Open | SessionState::Canceled)
            .then_some(session.expires_at);
        self.execute(
            "INSERT INTO sessions (quote_id, purge_at, body) VALUES (?1, ?2, ?3)
             ON CONFLICT (quote_id) DO UPDATE SET purge_at = excluded.purge_at, body = excluded.body",
            params![session.quote_id.as_str(), purge_at, &to_json(session)?],
        )
    }

    /// A negative `change` gives stock back.
    pub(super) fn take_stock(&mut self, item: &str, change: i64) -> Result<()> {
        self.execute(
            "INSERT INTO stock (item_id, taken) VALUES (?1, ?2) ON CONFLICT (item_id) DO UPDATE SET taken = stock.taken + ?2",
            params![item, change],
        )
    }
}
