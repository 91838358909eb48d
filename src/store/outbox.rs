//! Webhooks that are still to be delivered.

use jiff::Timestamp;
use serde_json::Value;
use url::Url;

use super::sql::{Row, params, to_json};
use super::{Db, Result, Tx, failed};
use crate::id::{QuoteId, WebhookId};

pub(crate) struct Webhook {
    pub id: WebhookId,
    /// `None` is the merchant's own system, wherever the configuration now says that is.
    pub url: Option<Url>,
    pub tries: u64,
    pub body: String,
}

impl Db {
    /// Each is the whole order, so a later one waits until the one before it is through.
    pub fn due_webhooks(&mut self, now: Timestamp, limit: u64) -> Result<Vec<Webhook>> {
        let statement = "SELECT id, url, tries, body FROM outbox AS due WHERE due_at <= ?1 AND NOT EXISTS
            (SELECT 1 FROM outbox WHERE quote_id = due.quote_id AND url = due.url AND position < due.position)
            ORDER BY due_at LIMIT ?2";
        self.all(statement, params![now, limit], |row| {
            let (id, url) = (WebhookId(row.text()?), row.text()?);
            let url = (!url.is_empty()).then(|| url.parse().map_err(failed)).transpose()?;
            Ok(Webhook { id, url, tries: row.number()?, body: row.text()? })
        })
    }

    pub fn undelivered_webhooks(&mut self) -> Result<u64> {
        Ok(self.first("SELECT count(*) FROM outbox", &[], Row::number)?.unwrap_or(0))
    }
}

impl Tx<'_> {
    pub fn queue_webhook(&mut self, quote: &QuoteId, url: Option<&Url>, body: &Value) -> Result<()> {
        let (id, now, position) = (WebhookId::fresh(), self.now, self.head.seq());
        self.execute(
            "INSERT INTO outbox (id, quote_id, position, url, due_at, tries, body) VALUES (?1, ?2, ?3, ?4, ?5, 0, ?6)",
            params![id.as_str(), quote.as_str(), position, url.map_or("", Url::as_str), now, &to_json(body)?],
        )
    }

    pub fn postpone_webhook(&mut self, id: &WebhookId, tries: u64, until: Timestamp) -> Result<()> {
        self.execute(
            "UPDATE outbox SET tries = ?2, due_at = ?3 WHERE id = ?1",
            params![id.as_str(), tries, until],
        )
    }

    pub fn drop_webhook(&mut self, id: &WebhookId) -> Result<()> {
        self.execute("DELETE FROM outbox WHERE id = ?1", params![id.as_str()])
    }
}
