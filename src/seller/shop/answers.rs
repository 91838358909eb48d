//! A key has one answer: remembering it, and giving it again.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::editing::conflict;
use super::session::Session;
use crate::id::QuoteId;
use crate::seller::offer::Goods;
use crate::seller::purchase::Purchase;
use crate::seller::{Code, Refusal, Refused};
use crate::store::{self, Db, ReplyKey, Tx};

const MAX_REFUSAL_BYTES: usize = 3800;
const MAX_KEYS: u64 = 256;

/// A refusal as it is stored. The checkout that was shown beside it is kept only if it is small.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredRefusal {
    pub refusal: Value,
    pub session: Option<Session>,
}

pub(super) enum Answer {
    Reply(Value),
    Refusal(Box<StoredRefusal>),
    /// It succeeded, and the checkout as it now stands is the reply.
    Checkout,
}

pub(super) enum Earlier {
    None,
    Conflict,
    Answered(QuoteId, Answer),
    /// The key reached the rail with this attempt.
    Attempt(Box<Purchase>),
}

impl Earlier {
    pub fn read(db: &mut Db, key: Option<&ReplyKey>) -> store::Result<Self> {
        let Some((key, record)) = key.zip(key.map(|key| db.remembered(key)).transpose()?.flatten()) else {
            return Ok(Self::None);
        };
        let answer = match record.reply {
            _ if !record.is_same_request => return Ok(Self::Conflict),
            Some(reply) if reply.get("refusal").is_some() => {
                Answer::Refusal(serde_json::from_value(reply).map_err(store::failed)?)
            }
            Some(reply) if reply == json!({}) => Answer::Checkout,
            Some(reply) => Answer::Reply(reply),
            None => {
                let is_ours = |attempt: &Purchase| matches!(&attempt.terms.goods, Goods::Basket(basket) if basket.has_key(key));
                let ours = db.attempts_on(&record.quote_id)?.into_iter().find(is_ours);
                return Ok(ours.map_or(Self::None, |attempt| Self::Attempt(attempt.into())));
            }
        };
        Ok(Self::Answered(record.quote_id, answer))
    }

    pub fn check_same(self) -> Result<Self, Refusal> {
        if matches!(self, Self::Conflict) { Err(conflict()) } else { Ok(self) }
    }
}

impl StoredRefusal {
    pub fn refused(&self) -> Refused {
        let code = Code::ALL.iter().find(|code| self.refusal["error"]["code"] == code.rule().name);
        Refused { code: code.copied().unwrap_or(Code::InternalError), body: self.refusal.clone() }
    }

    pub fn within_bound(&self) -> Value {
        let mut stored = json!(self);
        for optional in ["/session", "/refusal/error/findings"] {
            if stored.to_string().len() > MAX_REFUSAL_BYTES {
                stored.pointer_mut(optional).map(Value::take);
            }
        }
        stored
    }
}

/// Makes room for one more of a checkout's keys, if it may have one.
pub(super) fn make_room(tx: &mut Tx, quote: &QuoteId) -> store::Result<Result<(), Refusal>> {
    let (keys, bytes) = tx.reply_usage(quote)?;
    if keys >= MAX_KEYS {
        let refusal = Code::RateLimited.because(format!("A checkout may use {MAX_KEYS} idempotency keys."));
        return Ok(Err(refusal.remedied("Complete it as it stands, or create a new checkout.")));
    }
    tx.trim_replies(quote, bytes).map(Ok)
}
