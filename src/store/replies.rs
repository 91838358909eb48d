//! Stores idempotency records. A row's `kind` says what its `reply` holds. A null `reply` has been purged or erased.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::sql::{Row, from_json, params, to_json};
use super::{Db, Lookup, Result, Tx, Wanted, failed};
use crate::model::id::{AttemptId, QuoteId};
use crate::model::{Answer, AttemptRecord, IdempotencyKey, IdempotencyRecord, RefusalReply, Session, Status};

const REPLY_LIFE: SignedDuration = SignedDuration::from_hours(48);
const MAX_REFUSAL_BYTES: usize = 3800;
/// The most bytes of stored replies that one checkout keeps, not counting the newest reply.
const MAX_REPLY_BYTES: u64 = 256 << 10;

/// The limit on a checkout's idempotency keys above which a new key that only repeats an existing payment attempt is
/// not recorded. This keeps room for the keys of other requests.
const MAX_JOINED: u64 = 64;

/// What an idempotency record's `reply` column holds.
#[derive(Clone, Copy, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
enum Kind {
    /// The idempotency key started a payment attempt, so a retry gets that attempt's outcome. The `reply` column is
    /// null.
    Attempt,
    /// The idempotency key repeated a payment attempt that another key started, so a retry gets that attempt's outcome.
    /// The `reply` column holds the attempt's id.
    Joined,
    /// The `reply` column holds a successful response, which a retry with the same idempotency key gets unchanged. It
    /// is dropped if the checkout's stored replies grow too large.
    Rendered,
    /// The `reply` column holds an error response that an earlier release stored. A retry gets it unchanged, and it is
    /// never trimmed. Only migration 3 sets this kind.
    RenderedRefusal,
    /// The request was refused, and the `reply` column holds a [`Refused`] as JSON: the error for a retry to get, and
    /// optionally the checkout at that time.
    Refused,
    /// The request succeeded, but its stored response was dropped to save space. A retry with the same idempotency key
    /// gets the checkout's current state.
    Trimmed,
}

#[derive(Serialize, Deserialize)]
struct Refused<R, S> {
    refused: R,
    session: Option<S>,
}

impl Lookup {
    /// An idempotency record, by the key's id.
    pub const IDEMPOTENCY_RECORD: Self =
        Self("SELECT kind, request, quote_id, reply FROM replies WHERE id = ?1");
    /// The number and size of a checkout's idempotency records, by quote id.
    pub const REPLY_TOTALS: Self =
        Self("SELECT count(*), CAST(sum(octet_length(reply)) AS BIGINT) FROM replies WHERE quote_id = ?1");
}

impl Wanted {
    pub fn idempotency_record(&mut self, key: Option<&IdempotencyKey>) {
        key.iter().for_each(|key| self.add(Lookup::IDEMPOTENCY_RECORD, key.id.to_string()));
    }
}

impl Db {
    pub fn idempotency_record(&mut self, key: Option<&IdempotencyKey>) -> Result<IdempotencyRecord> {
        let Some(key) = key else { return Ok(IdempotencyRecord::Unused) };
        let read = |row: &mut Row| {
            let kind: Kind = row.text()?.parse().map_err(failed)?;
            Ok((kind, row.text()?, QuoteId(row.text()?), row.optional(Row::text)?))
        };
        let Some((kind, request, quote, reply)) =
            self.look_up_one(Lookup::IDEMPOTENCY_RECORD, &key.id.to_string(), read)?
        else {
            return Ok(IdempotencyRecord::Unused);
        };
        let attempt = match (kind, reply) {
            _ if !key.request.is(&request) => return Ok(IdempotencyRecord::OtherRequest),
            (Kind::Attempt, _) | (_, None) => {
                let is_ours = |found: &AttemptRecord| {
                    found.attempt.details.fulfillment.key().is_some_and(|its| its.id == key.id)
                };
                self.attempts_on(&quote)?.into_iter().find(is_ours)
            }
            (Kind::Joined, Some(id)) => self.find_attempt(&AttemptId(id))?,
            (Kind::Rendered | Kind::RenderedRefusal, Some(reply)) => {
                return Ok(IdempotencyRecord::Answered(quote, Answer::Rendered(reply)));
            }
            (Kind::Refused, Some(reply)) => {
                let Refused { refused, session } = from_json(&reply)?;
                return Ok(IdempotencyRecord::Answered(quote, Answer::Refused(refused, session)));
            }
            (Kind::Trimmed, Some(_)) => return Ok(IdempotencyRecord::Answered(quote, Answer::Checkout)),
        };
        let attempt = attempt.filter(|found| !matches!(found.status, Status::Abandoned));
        Ok(attempt.map_or(IdempotencyRecord::Lapsed, |found| IdempotencyRecord::Attempt(found.into())))
    }
}

impl Tx<'_> {
    pub fn remember_reply(&mut self, key: &IdempotencyKey, quote: &QuoteId, reply: &str) -> Result<()> {
        self.remember(key, quote, Kind::Rendered, Some(reply))
    }

    /// Stores a refusal as the reply for an idempotency key. If it is too large, the checkout is left out first, and
    /// then as many as needed of the findings about the buyer's spending rules.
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
        self.remember(key, quote, Kind::Refused, Some(&text))
    }

    /// Records that the idempotency key `key` repeats a payment attempt that another key started. Does nothing if the
    /// key is in use, or the checkout has too many keys.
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
                self.remember(key, quote, Kind::Joined, Some(attempt.as_str()))
            }
            _ => Ok(()),
        }
    }

    /// Records that the idempotency key `key` started a payment attempt. Such a record is never purged.
    pub fn remember_attempt(&mut self, key: &IdempotencyKey, quote: &QuoteId) -> Result<()> {
        self.remember(key, quote, Kind::Attempt, None)
    }

    fn remember(
        &mut self,
        key: &IdempotencyKey,
        quote: &QuoteId,
        kind: Kind,
        reply: Option<&str>,
    ) -> Result<()> {
        let purge_at = reply.and_then(|_| self.now.checked_add(REPLY_LIFE).ok());
        let id = key.id.to_string();
        self.execute_for(
            &[&id, quote.as_str()],
            "INSERT INTO replies (id, quote_id, purge_at, request, reply, kind) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
             ON CONFLICT (id) DO UPDATE SET purge_at = excluded.purge_at, reply = excluded.reply, kind = excluded.kind",
            params![&id, quote.as_str(), purge_at, &key.request.to_string(), reply, <&str>::from(kind)],
        )
    }

    /// Returns the number of idempotency keys that a checkout has used. If its stored replies exceed the size limit,
    /// this also drops the successful ones, whose keys stay used.
    pub fn trim_replies(&mut self, quote: &QuoteId) -> Result<u64> {
        let read = |row: &mut Row| Ok((row.number()?, row.optional(Row::number)?.unwrap_or(0)));
        let (keys, bytes) = self.look_up_one(Lookup::REPLY_TOTALS, quote.as_str(), read)?.unwrap_or_default();
        if bytes > MAX_REPLY_BYTES {
            let statement = "UPDATE replies SET kind = 'trimmed', reply = '{}'
                             WHERE quote_id = ?1 AND kind = 'rendered' AND reply IS NOT NULL";
            self.execute(statement, params![quote.as_str()])?;
        }
        Ok(keys)
    }

    /// Erases a quote's stored replies and queued messages, which contain the buyer's details. The idempotency keys
    /// stay used.
    pub fn drop_messages(&mut self, quote: &QuoteId) -> Result<()> {
        self.execute(
            "UPDATE replies SET reply = NULL WHERE quote_id = ?1 AND kind <> 'joined'",
            params![quote.as_str()],
        )?;
        self.execute("DELETE FROM outbox WHERE quote_id = ?1", params![quote.as_str()])
    }
}
