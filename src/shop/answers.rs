//! A key has one answer: remembering a refusal, and giving an answer again.

use super::service::no_such_session;
use super::{Reply, SessionRefusal, Shop, Shopper};
use crate::authorize::RecordRefusal;
use crate::model::id::QuoteId;
use crate::model::{
    Answer, Attempt, Call, Code, Event, IdempotencyKey, IdempotencyRecord, Refusal, Session, SessionState,
    Status,
};
use crate::store::{self, Command, Tx};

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

    /// For a call that found its checkout paid by an earlier one.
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

    /// Makes a final refusal its key's answer. Any other is handed back.
    ///
    /// `repriced_from` is the stored version, if the session beside the refusal has newer terms than that.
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

/// A conflict's key has its answer already, and a wrong id must not be a way to fill the store.
fn is_remembered(code: Code) -> bool {
    !code.is_retryable() && !matches!(code, Code::IdempotencyConflict | Code::NotFound)
}

/// Makes room for one more of a checkout's keys, if it may have one.
pub(super) fn make_room(tx: &mut Tx, quote: &QuoteId) -> store::Result<Result<(), Refusal>> {
    if tx.trim_replies(quote)? < MAX_KEYS {
        return Ok(Ok(()));
    }
    let refusal = Code::RateLimited.because(format!("A checkout may use {MAX_KEYS} idempotency keys."));
    Ok(Err(refusal.remedied("Complete it as it stands, or create a new checkout.")))
}

pub(super) struct Replay {
    pub quote: QuoteId,
    pub answer: Answer,
    pub call: Call,
}

impl Command for Replay {
    type Output = Result<Reply, Refusal>;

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

/// Another sending of the same key may have been refused meanwhile, and the key then keeps that answer.
struct AnswerAsPaid {
    attempt: Attempt,
    key: Option<IdempotencyKey>,
    call: Call,
}

impl Command for AnswerAsPaid {
    type Output = Result<Reply, Refusal>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let (quote, answer) = match tx.idempotency_record(self.key.as_ref())? {
            IdempotencyRecord::Answered(quote, answer) => (quote, answer),
            // A completed session never changes, so it is its own stored reply.
            _ => (self.attempt.quote_id.clone(), Answer::Checkout),
        };
        self.key.iter().try_for_each(|key| tx.remember_joining(key, &quote, &self.attempt.id))?;
        Replay { quote, answer, call: self.call.clone() }.run(tx)
    }
}

/// One transaction has the entry, the key's answer and, with `price_changed`, the terms that are now shown.
struct RefuseForGood {
    key: IdempotencyKey,
    quote: QuoteId,
    session: Option<Box<Session>>,
    repriced_from: Option<u64>,
    record: RecordRefusal,
}

impl Command for RefuseForGood {
    type Output = Result<Reply, SessionRefusal>;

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
                // Once it has been purged, another sending of this key may have been told so.
                let is_over =
                    shown.as_ref().is_some_and(|session| session.state_at(tx.now) == SessionState::Canceled);
                if is_over && tx.session(&self.quote)?.is_none() {
                    return Ok(Err(no_such_session().into()));
                }
                // New terms are let past the limit, or a checkout that had reached it could never be completed.
                if let (Err(full), false) = (make_room(tx, &self.quote)?, has_new_terms) {
                    return Ok(Err(full.into()));
                }
                match (&shown, stored) {
                    (Some(today), _) if has_new_terms => tx.save_session(today)?,
                    // Another write got in between, and its terms are the ones that a completion would pay.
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
