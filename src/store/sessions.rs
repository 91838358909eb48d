//! UCP sessions, their idempotency records, and stock.

use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::sql::{Row, params, to_json};
use super::{Db, Result, Tx};
use crate::id::QuoteId;
use crate::jose::Digest;

const REPLY_LIFE: SignedDuration = SignedDuration::from_hours(48);

/// For the replies of one checkout, the newest aside.
const MAX_REPLY_BYTES: u64 = 256 << 10;

/// An idempotency key within its scope, and the request that it came with.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ReplyKey {
    pub id: Digest,
    pub request: Digest,
}

pub(crate) struct Remembered {
    pub is_same_request: bool,
    pub quote_id: QuoteId,
    pub reply: Option<Value>,
}

impl Db {
    pub fn session<T: DeserializeOwned>(&mut self, id: &QuoteId) -> Result<Option<T>> {
        self.first("SELECT body FROM sessions WHERE quote_id = ?1", params![id.as_str()], Row::json)
    }

    pub fn remembered(&mut self, key: &ReplyKey) -> Result<Option<Remembered>> {
        self.first(
            "SELECT request, quote_id, reply FROM replies WHERE id = ?1",
            params![&key.id.to_string()],
            |row| {
                Ok(Remembered {
                    is_same_request: key.request.is(&row.text()?),
                    quote_id: QuoteId(row.text()?),
                    reply: row.optional(Row::json)?,
                })
            },
        )
    }

    /// How many keys a checkout has used, and the bytes of their replies.
    pub fn reply_usage(&mut self, quote: &QuoteId) -> Result<(u64, u64)> {
        let statement =
            "SELECT count(*), CAST(sum(octet_length(reply)) AS BIGINT) FROM replies WHERE quote_id = ?1";
        let read = |row: &mut Row| Ok((row.number()?, row.optional(Row::number)?.unwrap_or(0)));
        Ok(self.first(statement, params![quote.as_str()], read)?.unwrap_or_default())
    }

    pub fn stock_taken(&mut self, item: &str) -> Result<u64> {
        Ok(self.first("SELECT taken FROM stock WHERE item_id = ?1", params![item], Row::number)?.unwrap_or(0))
    }
}

impl Tx<'_> {
    pub fn put_session(
        &mut self,
        id: &QuoteId,
        purge_at: Option<Timestamp>,
        session: &impl Serialize,
    ) -> Result<()> {
        self.execute(
            "INSERT INTO sessions (quote_id, purge_at, body) VALUES (?1, ?2, ?3)
             ON CONFLICT (quote_id) DO UPDATE SET purge_at = excluded.purge_at, body = excluded.body",
            params![id.as_str(), purge_at, &to_json(session)?],
        )
    }

    /// With no `reply`, it marks a payment attempt, and is never purged. A key keeps its first reply.
    pub fn remember(&mut self, key: &ReplyKey, quote: &QuoteId, reply: Option<&Value>) -> Result<()> {
        let purge_at = reply.and_then(|_| self.now.checked_add(REPLY_LIFE).ok());
        self.execute(
            "INSERT INTO replies (id, quote_id, purge_at, request, reply) VALUES (?1, ?2, ?3, ?4, ?5) 
             ON CONFLICT (id) DO UPDATE SET purge_at = excluded.purge_at, reply = excluded.reply WHERE replies.reply IS NULL",
            params![&key.id.to_string(), quote.as_str(), purge_at, &key.request.to_string(), reply.map(to_json).transpose()?.as_ref()],
        )
    }

    /// Past the bound, whole checkouts among the replies are dropped. Their keys stay used.
    pub fn trim_replies(&mut self, quote: &QuoteId, bytes: u64) -> Result<()> {
        let statement =
            r#"UPDATE replies SET reply = '{}' WHERE quote_id = ?1 AND reply NOT LIKE '{"refusal":%'"#;
        if bytes > MAX_REPLY_BYTES { self.execute(statement, params![quote.as_str()]) } else { Ok(()) }
    }

    /// Stored replies and queued webhooks repeat the buyer's details.
    pub fn drop_messages(&mut self, quote: &QuoteId) -> Result<()> {
        self.execute(
            "DELETE FROM replies WHERE quote_id = ?1 AND reply IS NOT NULL",
            params![quote.as_str()],
        )?;
        self.execute("DELETE FROM outbox WHERE quote_id = ?1", params![quote.as_str()])
    }

    /// A negative `change` gives stock back.
    pub fn take_stock(&mut self, item: &str, change: i64) -> Result<()> {
        self.execute(
            "INSERT INTO stock (item_id, taken) VALUES (?1, ?2) ON CONFLICT (item_id) DO UPDATE SET taken = stock.taken + ?2",
            params![item, change],
        )
    }
}
