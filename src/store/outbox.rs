//! Webhooks that are still to be delivered.

use jiff::Timestamp;
use url::Url;

use super::sql::{Row, from_json, params, to_json};
use super::{Db, Result, Tx, failed};
use crate::id::{QuoteId, WebhookId};
use crate::model::{Notice, Order, OrderEvent, Webhook};

/// Each is the whole order, so a later one waits until the one before it is through.
const DUE: &str = "FROM outbox AS due WHERE due_at <= ?1 AND NOT EXISTS
    (SELECT 1 FROM outbox WHERE quote_id = due.quote_id AND url = due.url AND position < due.position)";

/// A body is the pair of an event and an order, or the object that release 0.1 would have sent.
fn notice(body: String) -> Result<Notice> {
    if body.starts_with('[') {
        from_json(&body).map(|(event, order)| Notice::Order(event, order))
    } else {
        Ok(Notice::Rendered(body))
    }
}

impl Db {
    /// The platforms' URLs with something due, those that have waited longest first.
    pub fn due_receivers(&mut self, now: Timestamp, limit: u64) -> Result<Vec<Url>> {
        let statement =
            format!("SELECT url {DUE} AND url <> '' GROUP BY url ORDER BY min(due_at), url LIMIT ?2");
        self.all(&statement, params![now, limit], |row| row.text()?.parse().map_err(failed))
    }

    pub fn due_webhooks(&mut self, now: Timestamp, url: Option<&Url>, limit: u64) -> Result<Vec<Webhook>> {
        let statement = format!("SELECT id, tries, body {DUE} AND url = ?2 ORDER BY due_at, id LIMIT ?3");
        self.all(&statement, params![now, url.map_or("", Url::as_str), limit], |row| {
            Ok(Webhook {
                id: WebhookId(row.text()?),
                url: url.cloned(),
                tries: row.number()?,
                notice: notice(row.text()?)?,
            })
        })
    }

    pub fn merchant_awaits(&mut self, quote: &QuoteId) -> Result<bool> {
        let statement = "SELECT id FROM outbox WHERE quote_id = ?1 AND url = '' LIMIT 1";
        Ok(self.first(statement, params![quote.as_str()], Row::text)?.is_some())
    }

    pub fn undelivered_webhooks(&mut self) -> Result<u64> {
        Ok(self.first("SELECT count(*) FROM outbox", &[], Row::number)?.unwrap_or(0))
    }
}

impl Tx<'_> {
    pub(super) fn queue_webhooks(
        &mut self,
        event: OrderEvent,
        order: &Order,
        receivers: &[Option<&Url>],
    ) -> Result<()> {
        let (body, quote, now, position) =
            (to_json(&(event, order))?, &order.sale.attempt.quote_id, self.now, self.head.seq());
        receivers.iter().try_for_each(|url| {
            let id: WebhookId = self.clock.fresh();
            self.execute(
                "INSERT INTO outbox (id, quote_id, position, url, due_at, tries, body) VALUES (?1, ?2, ?3, ?4, ?5, 0, ?6)",
                params![id.as_str(), quote.as_str(), position, url.map_or("", Url::as_str), now, &body],
            )
        })
    }

    /// Returns false if another instance has taken it since it was read.
    pub fn claim_webhook(&mut self, id: &WebhookId, until: Timestamp) -> Result<bool> {
        let (statement, now) =
            ("UPDATE outbox SET due_at = ?3 WHERE id = ?1 AND due_at <= ?2 RETURNING id", self.now);
        Ok(self.first(statement, params![id.as_str(), now, until], Row::text)?.is_some())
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
