use jiff::Timestamp;

use super::sql::{Row, params};
use super::{Db, Result, Tx};
use crate::id::QuoteId;

pub(crate) struct StoredQuote {
    /// Exactly as issued: signing it again would change the hash that AP2 mandates cite.
    pub jws: String,
    /// The only buyer who may redeem it, if the search had a bearer.
    pub buyer: Option<String>,
    pub expires_at: Timestamp,
}

impl Db {
    pub fn quote(&mut self, id: &QuoteId) -> Result<Option<StoredQuote>> {
        self.first("SELECT jws, buyer, expires_at FROM quotes WHERE id = ?1", params![id.as_str()], |row| {
            Ok(StoredQuote { jws: row.text()?, buyer: row.optional(Row::text)?, expires_at: row.time()? })
        })
    }
}

impl Tx<'_> {
    pub fn add_quote(&mut self, id: &QuoteId, quote: &StoredQuote) -> Result<()> {
        self.execute(
            "INSERT INTO quotes (id, expires_at, buyer, jws) VALUES (?1, ?2, ?3, ?4)",
            params![id.as_str(), quote.expires_at, quote.buyer.as_ref(), &quote.jws],
        )
    }
}
