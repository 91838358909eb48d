//! Idempotency records. A row's `reply` is a door's text, one of the forms below, or null.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::sql::{Row, from_json, params, to_json};
use super::{Db, Result, Tx};
use crate::model::id::{AttemptId, QuoteId};
use crate::model::{Answer, AttemptRecord, IdempotencyKey, IdempotencyRecord, RefusalReply, Session, Status};

const REPLY_LIFE: SignedDuration = SignedDuration::from_hours(48);
const MAX_REFUSAL_BYTES: usize = 3800;
/// For the replies of one checkout, the newest aside.
const MAX_REPLY_BYTES: u64 = 256 << 10;

/// A checkout with so many keys lets no more join, so that it keeps room for others.
const MAX_JOINED: u64 = 64;

const REFUSED: &str = r#"{"refused":"#;
/// Followed by the id of another key's attempt, which this key has joined.
const JOINED: &str = "joined ";
const TRIMMED: &str = "{}";

#[derive(Serialize, Deserialize)]
struct Refused<R, S> {
    refused: R,
    session: Option<S>,
}

impl Db {
    pub fn idempotency_record(&mut self, key: Option<&IdempotencyKey>) -> Result<IdempotencyRecord> {
        let Some(key) = key else { return Ok(IdempotencyRecord::Unused) };
        let read = |row: &mut Row| Ok((row.text()?, QuoteId(row.text()?), row.optional(Row::text)?));
        let row = self.first(
            "SELECT request, quote_id, reply FROM replies WHERE id = ?1",
            params![&key.id.to_string()],
            read,
        )?;
        let Some((request, quote, reply)) = row else { return Ok(IdempotencyRecord::Unused) };
        let attempt = match reply {
            _ if !key.request.is(&request) => return Ok(IdempotencyRecord::OtherRequest),
            None => {
                let is_ours = |found: &AttemptRecord| {
                    found.attempt.details.fulfillment.key().is_some_and(|its| its.id == key.id)
                };
                self.attempts_on(&quote)?.into_iter().find(is_ours)
            }
            Some(ref reply) if let Some(id) = reply.strip_prefix(JOINED) => {
                self.find_attempt(&AttemptId(id.into()))?
            }
            Some(reply) => return Ok(IdempotencyRecord::Answered(quote, answer(reply)?)),
        };
        let attempt = attempt.filter(|found| !matches!(found.status, Status::Abandoned));
        Ok(attempt.map_or(IdempotencyRecord::Lapsed, |found| IdempotencyRecord::Attempt(found.into())))
    }
}

fn answer(reply: String) -> Result<Answer> {
    if reply.starts_with(REFUSED) {
        return from_json(&reply).map(|Refused { refused, session }| Answer::Refused(refused, session));
    }
    Ok(if reply == TRIMMED { Answer::Checkout } else { Answer::Rendered(reply) })
}

impl Tx<'_> {
    pub fn remember_reply(&mut self, key: &IdempotencyKey, quote: &QuoteId, reply: &str) -> Result<()> {
        self.remember(key, quote, Some(reply))
    }

    /// What would make it large is left out: first the checkout, then an intent's findings.
    pub fn remember_refusal(
        &mut self,
        key: &IdempotencyKey,
        quote: &QuoteId,
        reply: &RefusalReply,
        session: Option<&Session>,
    ) -> Result<()> {
        let mut refused = reply.clone();
        let mut text = to_json(&Refused {
            refused: &refused,
            session: session.filter(|session| session.cart.lines.len() < 32),
        })?;
        while text.len() > MAX_REFUSAL_BYTES {
            text = to_json(&Refused { refused: &refused, session: None::<&Session> })?;
            if refused.refusal.details.findings.as_mut().and_then(Vec::pop).is_none() {
                break;
            }
        }
        self.remember(key, quote, Some(&text))
    }

    /// For a key that repeats a payment which another key began.
    pub fn remember_joining(
        &mut self,
        key: &IdempotencyKey,
        quote: &QuoteId,
        attempt: &AttemptId,
    ) -> Result<()> {
        match self.idempotency_record(Some(key))? {
            IdempotencyRecord::Unused | IdempotencyRecord::Lapsed
                if self.trim_replies(quote)? < MAX_JOINED =>
            {
                self.remember(key, quote, Some(&format!("{JOINED}{attempt}")))
            }
            _ => Ok(()),
        }
    }

    /// With no `reply`, it marks the key's own attempt, and is never purged.
    pub(super) fn remember(
        &mut self,
        key: &IdempotencyKey,
        quote: &QuoteId,
        reply: Option<&str>,
    ) -> Result<()> {
        let purge_at = reply.and_then(|_| self.now.checked_add(REPLY_LIFE).ok());
        self.execute(
            "INSERT INTO replies (id, quote_id, purge_at, request, reply) VALUES (?1, ?2, ?3, ?4, ?5)
             ON CONFLICT (id) DO UPDATE SET purge_at = excluded.purge_at, reply = excluded.reply",
            params![&key.id.to_string(), quote.as_str(), purge_at, &key.request.to_string(), reply],
        )
    }

    /// Gives the number of keys that a checkout has used. Past the bound in bytes, whole checkouts among their replies
    /// are dropped, and the keys stay used.
    pub fn trim_replies(&mut self, quote: &QuoteId) -> Result<u64> {
        let statement =
            "SELECT count(*), CAST(sum(octet_length(reply)) AS BIGINT) FROM replies WHERE quote_id = ?1";
        let read = |row: &mut Row| Ok((row.number()?, row.optional(Row::number)?.unwrap_or(0)));
        let (keys, bytes) = self.first(statement, params![quote.as_str()], read)?.unwrap_or_default();
        if bytes > MAX_REPLY_BYTES {
            // A refusal has this member, also in the whole checkouts that release 0.1 stored.
            let statement = r#"UPDATE replies SET reply = ?2 WHERE quote_id = ?1 AND reply LIKE '{%' AND reply NOT LIKE '%"refusal":{%'"#;
            self.execute(statement, params![quote.as_str(), TRIMMED])?;
        }
        Ok(keys)
    }

    /// Stored replies and queued webhooks repeat the buyer's details. The keys stay used.
    pub fn drop_messages(&mut self, quote: &QuoteId) -> Result<()> {
        self.execute(
            "UPDATE replies SET reply = NULL WHERE quote_id = ?1 AND reply NOT LIKE ?2 || '%'",
            params![quote.as_str(), JOINED],
        )?;
        self.execute("DELETE FROM outbox WHERE quote_id = ?1", params![quote.as_str()])
    }
}
