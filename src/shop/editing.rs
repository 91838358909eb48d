//! Creating, updating and cancelling a checkout. Each is priced and rendered first, and then saved with its entry.

use super::answers::{Replay, make_room};
use super::service::no_such_session;
use super::{Presenter, Reply, SessionRefusal, Shop, Shopper};
use crate::clock;
use crate::id::{QuoteId, SessionToken};
use crate::model::{
    Call, Cart, Code, Event, Field, IdempotencyKey, IdempotencyRecord, PricedCart, Refusal, Session,
    SessionState,
};
use crate::store::{self, Command, Tx};

/// How often an edit starts again because another write got in between.
const TRIES: usize = 8;

pub(crate) enum Edit<'a> {
    Create(Cart),
    Update(&'a str, Cart),
    Cancel(&'a str),
}

impl Shop {
    pub async fn edit(
        &self,
        edit: &Edit<'_>,
        shopper: &Shopper,
        door: &impl Presenter,
        call: &mut Call,
    ) -> Result<Reply, SessionRefusal> {
        if let Edit::Create(cart) | Edit::Update(_, cart) = edit {
            door.admit(cart.lines.len())?;
        }
        for _ in 0..TRIES {
            match self.try_edit(edit, shopper, door, call).await {
                Ok(Some(reply)) => return Ok(reply),
                Ok(None) => {}
                Err(refusal) => return self.answer_with(refusal, None, None, shopper, call).await,
            }
        }
        Err(Code::Overloaded.because("The checkout is being changed by too many calls at once.").into())
    }

    async fn try_edit(
        &self,
        edit: &Edit<'_>,
        shopper: &Shopper,
        door: &impl Presenter,
        call: &Call,
    ) -> Result<Option<Reply>, SessionRefusal> {
        let (stored, earlier) = match edit {
            Edit::Create(_) if shopper.key.is_none() => (None, IdempotencyRecord::Unused),
            Edit::Create(_) => self.find("", shopper).await?,
            Edit::Update(id, _) | Edit::Cancel(id) => self.find(id, shopper).await?,
        };
        match earlier {
            IdempotencyRecord::Unused => {}
            IdempotencyRecord::Answered(quote, answer) => {
                return self.replay(quote, answer, call).await.map(Some);
            }
            _ => return Err(Refusal::key_conflict().into()),
        }
        let (session, change) = match edit {
            Edit::Create(cart) => (self.create(cart, shopper, call).await?, Change::Create),
            Edit::Update(_, cart) => (self.update(self.open(stored)?, cart, shopper).await?, Change::Update),
            Edit::Cancel(_) => {
                (Session { state: SessionState::Canceled, ..self.open(stored)? }, Change::Cancel)
            }
        };
        let (reply, mut call) = (door.render(&session)?, call.clone());
        session.describe(&mut call);
        Ok(self.store.run(SaveEdit { session, change, reply, key: shopper.key, call }).await??)
    }

    fn open(&self, stored: Option<Session>) -> Result<Session, SessionRefusal> {
        let session = stored.ok_or_else(no_such_session)?;
        let refusal = match session.state_at(self.clock.now()) {
            SessionState::Open => return Ok(session),
            SessionState::Paying => {
                Code::CheckoutInProgress.because("The checkout is being paid, and cannot change.")
            }
            SessionState::Completed | SessionState::Canceled => session.closed(),
        };
        Err(refusal.outside_checks().beside(session))
    }

    /// A cart in which nothing can be sold makes no checkout.
    async fn price_for_sale(&self, cart: &Cart) -> Result<PricedCart, Refusal> {
        let priced = self.price(cart).await?;
        match priced.first_error() {
            Some(error) if priced.lines.is_empty() => Err(Code::ItemUnavailable.because(&error.content)),
            _ => Ok(priced),
        }
    }

    async fn create(&self, cart: &Cart, shopper: &Shopper, call: &Call) -> Result<Session, Refusal> {
        let (priced, quote_id): (_, QuoteId) = (self.price_for_sale(cart).await?, self.clock.fresh());
        let [id, checkout_page, order_page] =
            [(); 3].map(|()| SessionToken::new(&quote_id, self.clock.secret()));
        Ok(Session {
            correlation_id: call.correlation_id.clone(),
            owner: shopper.identity.clone(),
            is_locked: shopper.uses_ap2,
            version: 1,
            state: SessionState::Open,
            expires_at: clock::after(self.clock.now(), self.session_life),
            cart: cart.clone(),
            order: None,
            channel: Some(shopper.channel.clone()),
            quote_id,
            id,
            checkout_page,
            order_page,
            priced,
        })
    }

    async fn update(
        &self,
        session: Session,
        cart: &Cart,
        shopper: &Shopper,
    ) -> Result<Session, SessionRefusal> {
        let priced = match self.price_for_sale(cart).await {
            Ok(priced) => priced,
            Err(refusal) => return Err(refusal.beside(session)),
        };
        if let Some(error) = priced
            .messages
            .iter()
            .find(|message| message.field == Field::SHIPPING_OPTION && cart.option.is_some())
        {
            let refusal = Code::CheckoutIncomplete.because(format!("Nothing was changed. {}", error.content));
            return Err(refusal.outside_checks().about(Field::SHIPPING_OPTION).beside(session));
        }
        Ok(Session {
            is_locked: session.is_locked || shopper.uses_ap2,
            channel: Some(shopper.channel.clone()),
            cart: cart.clone(),
            priced,
            ..session
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Change {
    Create,
    Update,
    Cancel,
}

/// It gives `None` if the stored session is no longer the one that `reply` was made from.
struct SaveEdit {
    session: Session,
    change: Change,
    reply: String,
    key: Option<IdempotencyKey>,
    call: Call,
}

impl Command for SaveEdit {
    type Output = Result<Option<Reply>, Refusal>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let (session, quote) = (&self.session, &self.session.quote_id);
        match tx.idempotency_record(self.key.as_ref())? {
            IdempotencyRecord::Unused => {}
            IdempotencyRecord::Answered(quote, answer) => {
                return Ok(Replay { quote, answer, call: self.call.clone() }.run(tx)?.map(Some));
            }
            _ => return Ok(Err(Refusal::key_conflict())),
        }
        let stored = if self.change == Change::Create { None } else { tx.session(quote)? };
        let event = match (self.change, stored.filter(|stored| stored.state == SessionState::Open)) {
            (Change::Create, _) => tx.save_session(session).map(|()| Event::SessionCreated)?,
            (Change::Cancel, Some(stored)) if stored.version == session.version => {
                tx.save_session(session).map(|()| Event::SessionCanceled)?
            }
            // An update replaces the whole cart, so it may follow any other that has not locked the session.
            (Change::Update, Some(stored)) if session.is_locked || !stored.is_locked => {
                if self.key.is_some()
                    && let Err(full) = make_room(tx, quote)?
                {
                    return Ok(Err(full));
                }
                tx.save_session(&Session { version: stored.version + 1, ..session.clone() })
                    .map(|()| Event::SessionUpdated)?
            }
            _ => return Ok(Ok(None)),
        };
        if self.change != Change::Create {
            // A page that a person has open is now for something else.
            tx.poll_handoff_at(quote, tx.now)?;
        }
        tx.append(&self.call, &event)?;
        self.key.iter().try_for_each(|key| tx.remember_reply(key, quote, &self.reply))?;
        Ok(Ok(Some(Reply::Rendered(self.reply.clone()))))
    }
}
