//! Idempotent replies for checkouts: storing a final refusal under its idempotency key, and replaying stored replies.

use super::service::no_such_session;
use super::{Reply, SessionRefusal, Shop, Shopper};
use crate::authorize::RecordRefusal;
use crate::model::id::QuoteId;
use crate::model::{
    Answer, Attempt, Call, Code, Event, IdempotencyKey, IdempotencyRecord, Refusal, Session, SessionState,
    Status,
};
use crate::store::{self, Command, Lookup, Tx, Wanted};

const MAX_KEYS: u64 = 256;

impl Shop {
    pub(super) async fn replay(
        &self,
        quote: QuoteId,
        answer: Answer,
        call: &Call,
    ) -> Result<Reply, SessionRefusal> {
        Ok(self.store.run(Replay { quote, answer, call: call.clone() }).await??)
    }

    /// Replies to a request whose checkout was already paid by an earlier request. The reply is the completed checkout,
    /// unless the request's idempotency key already has a stored reply.
    pub(super) async fn answer_as_paid(
        &self,
        attempt: &Attempt,
        shopper: &Shopper,
        call: &Call,
    ) -> Result<Reply, SessionRefusal> {
        Ok(self
            .store
            .run(AnswerAsPaid { attempt: attempt.clone(), key: shopper.key, call: call.clone() })
            .await??)
    }

    /// Records a non-retryable refusal in the ledger, and stores it as the reply for the request's idempotency key. A
    /// retryable refusal, "not found", a key conflict, or a refusal of a request with no key is returned as the error.
    ///
    /// `repriced_from` is the stored checkout's version, set if the checkout shown with the refusal has newer terms.
    pub(super) async fn answer_with(
        &self,
        SessionRefusal(refusal, session): SessionRefusal,
        repriced_from: Option<u64>,
        checkout_chain: Option<&str>,
        shopper: &Shopper,
        call: &mut Call,
    ) -> Result<Reply, SessionRefusal> {
        if let Some(session) = session.as_ref().filter(|_| call.facts.quote_id.is_none()) {
            session.describe(call);
        }
        let Some(key) = shopper.key.filter(|_| is_remembered(refusal.code)) else {
            return Err(SessionRefusal(refusal, session));
        };
        let quote = session.as_ref().map_or_else(|| self.clock.fresh(), |session| session.quote_id.clone());
        let record = self.authorizer.load_full().prepare_refusal(call, refusal, checkout_chain);
        self.store.run(RefuseForGood { key, quote, session, repriced_from, record }).await?
    }
}

/// Whether a refusal with this code is stored as the reply for its idempotency key. All are stored except retryable
/// refusals, key conflicts (the key is already used) and "not found" (wrong ids could fill the store).
fn is_remembered(code: Code) -> bool {
    !code.is_retryable() && !matches!(code, Code::IdempotencyConflict | Code::NotFound)
}

/// Makes room for another idempotency key on a checkout by trimming the replies stored for its earlier keys. Refuses if
/// the checkout has already used its limit of keys.
pub(super) fn make_room(tx: &mut Tx, quote: &QuoteId) -> store::Result<Result<(), Refusal>> {
    if tx.trim_replies(quote)? < MAX_KEYS {
        return Ok(Ok(()));
    }
    let refusal = Code::RateLimited.because(format!("A checkout may use {MAX_KEYS} idempotency keys."));
    Ok(Err(refusal.remedied("Complete it as it stands, or create a new checkout.")))
}

/// Adds to `wanted` the rows that are read to find or store the reply for `key`.
fn prefetch_reply(wanted: &mut Wanted, key: Option<&IdempotencyKey>, quote: &QuoteId) {
    wanted.idempotency_record(key);
    for lookup in [Lookup::SESSION, Lookup::REPLY_TOTALS, Lookup::ATTEMPTS] {
        wanted.add(lookup, quote.as_str());
    }
}

/// Store command that returns an idempotency key's stored reply again, and records the replay in the ledger.
pub(super) struct Replay {
    pub quote: QuoteId,
    pub answer: Answer,
    pub call: Call,
}

impl Command for Replay {
    type Output = Result<Reply, Refusal>;

    fn prefetch(&self, wanted: &mut Wanted) {
        wanted.add(Lookup::SESSION, self.quote.as_str());
    }

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let current = tx.session(&self.quote)?.map(Box::new);
        let mut call = self.call.clone();
        current.iter().for_each(|session| session.describe(&mut call));
        tx.append(&call, &Event::Replayed)?;
        Ok(match self.answer.clone() {
            Answer::Rendered(text) => Ok(Reply::Rendered(text)),
            Answer::Checkout => current.map(Reply::Checkout).ok_or_else(no_such_session),
            Answer::Refused(reply, shown) => Ok(Reply::Refused(reply, shown.or(current))),
        })
    }
}

/// Store command that replies with the completed checkout to a request that found it already paid. If a concurrent
/// request with the same idempotency key was refused meanwhile, that refusal is replayed instead.
struct AnswerAsPaid {
    attempt: Attempt,
    key: Option<IdempotencyKey>,
    call: Call,
}

impl Command for AnswerAsPaid {
    type Output = Result<Reply, Refusal>;

    fn prefetch(&self, wanted: &mut Wanted) {
        prefetch_reply(wanted, self.key.as_ref(), &self.attempt.quote_id);
    }

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let (quote, answer) = match tx.idempotency_record(self.key.as_ref())? {
            IdempotencyRecord::Answered(quote, answer) => (quote, answer),
            // A completed checkout never changes, so the checkout itself serves as the stored reply.
            _ => (self.attempt.quote_id.clone(), Answer::Checkout),
        };
        self.key.iter().try_for_each(|key| tx.remember_joining(key, &quote, &self.attempt.id))?;
        Replay { quote, answer, call: self.call.clone() }.run(tx)
    }
}

/// Store command that records a non-retryable refusal in the ledger and stores it as the reply for the request's
/// idempotency key. If the refusal is `price_changed`, the same transaction saves the checkout's new prices.
struct RefuseForGood {
    key: IdempotencyKey,
    quote: QuoteId,
    session: Option<Box<Session>>,
    repriced_from: Option<u64>,
    record: RecordRefusal,
}

impl Command for RefuseForGood {
    type Output = Result<Reply, SessionRefusal>;

    fn prefetch(&self, wanted: &mut Wanted) {
        prefetch_reply(wanted, Some(&self.key), &self.quote);
        self.record.prefetch(wanted);
    }

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let call = &self.record.call;
        let code = self.record.refusal.code;
        let mut shown = self.session.clone();
        let stored = if code == Code::PriceChanged { tx.session(&self.quote)? } else { None };
        let has_new_terms = stored.as_ref().is_some_and(|stored| {
            (Some(stored.version), stored.state) == (self.repriced_from, SessionState::Open)
        });
        let refusal = match tx.idempotency_record(Some(&self.key))? {
            IdempotencyRecord::OtherRequest => return Ok(Err(Refusal::key_conflict().into())),
            IdempotencyRecord::Answered(quote, answer) => {
                return Ok(Replay { quote, answer, call: call.clone() }.run(tx)?.map_err(Into::into));
            }
            IdempotencyRecord::Attempt(earlier) => match earlier.status {
                Status::Declined(_) if code == Code::PaymentDeclined => self.record.run(tx)?,
                Status::Declined(decline) => RecordRefusal::plain(call, decline.into()).run(tx)?,
                _ => return Ok(Err(SessionRefusal(Refusal::being_paid(), shown))),
            },
            IdempotencyRecord::Unused | IdempotencyRecord::Lapsed => {
                // If the checkout has been purged, a request with this key may already have got "not found". Reply the
                // same.
                let is_over =
                    shown.as_ref().is_some_and(|session| session.state_at(tx.now) == SessionState::Canceled);
                if is_over && tx.session(&self.quote)?.is_none() {
                    return Ok(Err(no_such_session().into()));
                }
                // New terms are exempt from the key limit, or a checkout at the limit could never be completed.
                if let (Err(full), false) = (make_room(tx, &self.quote)?, has_new_terms) {
                    return Ok(Err(full.into()));
                }
                match (&shown, stored) {
                    (Some(today), _) if has_new_terms => tx.save_session(today)?,
                    // A concurrent write changed the checkout. Show its terms, since completing would charge those.
                    (_, Some(stored)) => shown = Some(stored.into()),
                    _ => {}
                }
                self.record.run(tx)?
            }
        };
        let reply = refusal.answering(call);
        tx.remember_refusal(&self.key, &self.quote, &reply, shown.as_deref())?;
        Ok(Ok(Reply::Refused(reply.into(), shown)))
    }
}
