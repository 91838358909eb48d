//! Stores signed quotes.

use jiff::Timestamp;

use super::sql::{Param, Row, params};
use super::{Db, Result, StoredText, Tx};
use crate::model::id::QuoteId;

/// A signed quote as it is stored. `Jws` is the token's form: text, or compressed bytes.
pub(crate) struct StoredQuote<Jws = String> {
    /// The quote's JWS, exactly as issued. Signing it again would change its hash, by which the buyer's signed
    /// authorization (AP2 mandate) refers to it.
    pub jws: Jws,
    /// The only buyer who may redeem the quote. Set if the search request carried a bearer token.
    pub buyer: Option<String>,
    pub expires_at: Timestamp,
}

impl Db {
    pub fn quote(&mut self, id: &QuoteId) -> Result<Option<StoredQuote>> {
        self.first(
            "SELECT jws, packed, buyer, expires_at FROM quotes WHERE id = ?1",
            params![id.as_str()],
            |row| {
                Ok(StoredQuote {
                    jws: StoredText::read(row, "")?,
                    buyer: row.optional(Row::text)?,
                    expires_at: row.time()?,
                })
            },
        )
    }
}

impl Tx<'_> {
    pub fn add_quote(&mut self, id: &QuoteId, quote: &StoredQuote<Vec<u8>>) -> Result<()> {
        self.execute(
            "INSERT INTO quotes (id, expires_at, buyer, jws, packed) VALUES (?1, ?2, ?3, '', ?4)",
            params![id.as_str(), quote.expires_at, quote.buyer.as_ref(), Param::Blob(&quote.jws)],
        )
    }
}
