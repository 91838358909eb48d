//! The outbox: webhooks and emails that are waiting to be delivered.

use jiff::Timestamp;
use serde::Serialize;
use url::Url;

use super::sql::{Row, from_json, params, to_json};
use super::{Db, Result, Tx, failed};
use crate::model::id::{QuoteId, WebhookId};
use crate::model::{Email, Notice, Order, OrderEvent, Outgoing, Receiver};

const TRIES_BEFORE_AN_ALERT: u64 = 3;

/// The SQL that selects the outbox messages due at `?1`. A message waits for earlier ones about the same order to the
/// same receiver, because each carries the order's whole state.
const DUE: &str = "FROM outbox AS due WHERE due_at <= ?1 AND NOT EXISTS
    (SELECT 1 FROM outbox WHERE quote_id = due.quote_id AND url = due.url AND position < due.position)";

/// Returns the outbox's `url` column for a message's receiver: a fixed word for the merchant, buyer or staff, and the
/// webhook URL for a buyer agent's platform. A URL has a colon, so it never equals one of the words.
fn url_column(receiver: &Receiver) -> &str {
    match receiver {
        Receiver::Merchant => "merchant",
        Receiver::Platform(url) => url.as_str(),
        Receiver::Buyer => "buyer",
        Receiver::Staff => "staff",
    }
}

fn notice(to: &Receiver, is_rendered: bool, body: String) -> Result<Notice> {
    if to.is_mailed() {
        from_json(&body).map(Notice::Email)
    } else if is_rendered {
        Ok(Notice::Rendered(body))
    } else {
        from_json(&body).map(|(event, order)| Notice::Order(event, order))
    }
}

impl Db {
    /// Returns the webhook URLs of the buyer agents' platforms that have a message due, the most overdue first.
    pub fn due_platforms(&mut self, now: Timestamp, limit: u64) -> Result<Vec<Url>> {
        let statement = format!(
            "SELECT url {DUE} AND url NOT IN ('merchant', 'buyer', 'staff') GROUP BY url ORDER BY min(due_at), url LIMIT ?2"
        );
        self.all(&statement, params![now, limit], |row| row.text()?.parse().map_err(failed))
    }

    pub fn due_outgoing(&mut self, now: Timestamp, to: &Receiver, limit: u64) -> Result<Vec<Outgoing>> {
        let statement =
            format!("SELECT id, tries, is_rendered, body {DUE} AND url = ?2 ORDER BY due_at, id LIMIT ?3");
        self.all(&statement, params![now, url_column(to), limit], |row| {
            Ok(Outgoing {
                id: WebhookId(row.text()?),
                to: to.clone(),
                tries: row.number()?,
                notice: notice(to, row.number()? == 1, row.text()?)?,
            })
        })
    }

    /// Returns `(receiver, number of failing messages, time of the oldest)` for each kind of receiver whose webhooks or
    /// emails keep failing. All buyer agents' platforms count as one receiver, under one of their URLs.
    pub fn failing_receivers(&mut self) -> Result<Vec<(Receiver, u64, Option<Timestamp>)>> {
        let statement = "SELECT min(url), count(*), min(id) FROM outbox WHERE tries >= ?1
                         GROUP BY CASE WHEN url IN ('merchant', 'buyer', 'staff') THEN url ELSE 'platform' END";
        self.all(statement, params![TRIES_BEFORE_AN_ALERT], |row| {
            let url = row.text()?;
            let ours = [Receiver::Merchant, Receiver::Buyer, Receiver::Staff]
                .into_iter()
                .find(|to| url_column(to) == url);
            let to = ours.map_or_else(|| url.parse().map(Receiver::Platform).map_err(failed), Ok)?;
            Ok((to, row.number()?, WebhookId(row.text()?).made_at()))
        })
    }

    pub fn merchant_awaits(&mut self, quote: &QuoteId) -> Result<bool> {
        let statement = "SELECT id FROM outbox WHERE quote_id = ?1 AND url = 'merchant' LIMIT 1";
        Ok(self.first(statement, params![quote.as_str()], Row::text)?.is_some())
    }

    /// Returns the numbers of undelivered webhooks and of undelivered emails.
    pub fn count_undelivered(&mut self) -> Result<(u64, u64)> {
        let statement = "SELECT count(*), count(CASE WHEN url IN ('buyer', 'staff') THEN 1 END) FROM outbox";
        let (all, emails) =
            self.first(statement, &[], |row| Ok((row.number()?, row.number()?)))?.unwrap_or_default();
        Ok((all - emails, emails))
    }
}

impl Tx<'_> {
    pub fn queue_webhook(&mut self, to: &Receiver, event: OrderEvent, order: &Order) -> Result<()> {
        self.queue(to, Some(&order.sale.attempt.quote_id), &(event, order))
    }

    /// Queues an email. Emails about the same `quote` are delivered in order, and are dropped when its data is erased.
    pub fn queue_email(&mut self, to: &Receiver, quote: Option<&QuoteId>, email: &Email) -> Result<()> {
        self.queue(to, quote, email)
    }

    fn queue(&mut self, to: &Receiver, quote: Option<&QuoteId>, body: &impl Serialize) -> Result<()> {
        let id: WebhookId = self.clock.fresh();
        let due_at = self.now;
        let quote = quote.map_or("", QuoteId::as_str);
        let position = self.head.seq();
        self.execute(
            "INSERT INTO outbox (id, quote_id, position, url, due_at, tries, body) VALUES (?1, ?2, ?3, ?4, ?5, 0, ?6)",
            params![id.as_str(), quote, position, url_column(to), due_at, &to_json(body)?],
        )
    }

    /// Claims an outbox message for delivery until `until`. Returns false if another instance has claimed it first.
    pub fn claim_outgoing(&mut self, id: &WebhookId, until: Timestamp) -> Result<bool> {
        let statement = "UPDATE outbox SET due_at = ?3 WHERE id = ?1 AND due_at <= ?2 RETURNING id";
        let now = self.now;
        Ok(self.first(statement, params![id.as_str(), now, until], Row::text)?.is_some())
    }

    pub fn postpone_outgoing(&mut self, id: &WebhookId, tries: u64, until: Timestamp) -> Result<()> {
        self.execute(
            "UPDATE outbox SET tries = ?2, due_at = ?3 WHERE id = ?1",
            params![id.as_str(), tries, until],
        )
    }

    pub fn drop_outgoing(&mut self, id: &WebhookId) -> Result<()> {
        self.execute("DELETE FROM outbox WHERE id = ?1", params![id.as_str()])
    }
}
