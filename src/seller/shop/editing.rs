//! Creating, updating and cancelling a session. Each is one transaction with its idempotency record and its entry.

use std::sync::Arc;

use jiff::SignedDuration;
use serde_json::Value;

use super::UcpOperation;
use super::answers::{self, Earlier};
use super::call::{Failure, no_such_session};
use super::cart::Cart;
use super::pricing::{OPTION, Priced};
use super::session::{Session, State};
use super::visit::{UcpCall, Visit};
use crate::id::{QuoteId, SessionToken};
use crate::ledger::EntryType;
use crate::seller::{Code, Refusal, Seller, Trail};
use crate::store::{self, Tx};
use crate::ucp::Capability;

enum Edit {
    Create(Cart),
    Update(String, Cart),
    Cancel(String),
}

type Edited = store::Result<Result<(Session, EntryType), Failure>>;

pub(super) fn conflict() -> Refusal {
    Code::IdempotencyConflict.because("This idempotency key was used for another request.")
}

pub(super) fn closed(session: &Session) -> Refusal {
    let how = if session.state == State::Completed { "is completed" } else { "is canceled or has expired" };
    Code::CheckoutClosed.because(format!("The checkout {how}."))
}

impl Seller {
    pub(super) async fn edit(
        self: &Arc<Self>,
        call: &UcpCall,
        visit: &Visit,
        trail: &Trail,
    ) -> Result<Value, Failure> {
        let edit = match call.operation {
            UcpOperation::Create => Edit::Create(Cart::read(&call.input)?),
            UcpOperation::Update => Edit::Update(call.id.clone(), Cart::read(&call.input)?),
            _ => Edit::Cancel(call.id.clone()),
        };
        if let Edit::Create(cart) | Edit::Update(_, cart) = &edit {
            self.admit_cart(trail, cart.lines.len())?;
        }
        let (seller, ours) = (self.clone(), (visit.clone(), trail.clone()));
        let work = self.store.write(move |tx| {
            let (visit, mut trail) = ours;
            match Earlier::read(tx, visit.key.as_ref())?.check_same() {
                Ok(Earlier::Answered(quote, answer)) => return Ok(Ok(Err((quote, answer)))),
                Ok(_) if visit.key.map(|key| tx.remembered(&key)).transpose()?.flatten().is_none() => {}
                _ => return Ok(Err(conflict().into())),
            }
            let edited = match edit {
                Edit::Create(cart) => seller.create(tx, &visit, cart, &trail),
                Edit::Update(id, cart) => seller.change(tx, &visit, &id, Some(cart)),
                Edit::Cancel(id) => seller.change(tx, &visit, &id, None),
            };
            let (session, kind) = match edited? {
                Ok(edited) => edited,
                Err(failure) => return Ok(Err(failure)),
            };
            let reply = match seller.checkout_view(&session, &visit, None) {
                Ok(reply) => reply,
                Err(refusal) => return Ok(Err(refusal.into())),
            };
            if kind == EntryType::SessionUpdated
                && visit.key.is_some()
                && let Err(full) = answers::make_room(tx, &session.quote_id)?
            {
                return Ok(Err(full.into()));
            }
            session.save(tx)?;
            session.describe(&mut trail);
            tx.append(&seller.instance(), kind, &trail.correlation_id, trail.facts(Value::Null))?;
            visit.key.iter().try_for_each(|key| tx.remember(key, &session.quote_id, Some(&reply)))?;
            Ok(Ok(Ok(reply)))
        });
        let outcome: Result<_, Failure> = work.await?;
        match outcome? {
            Ok(reply) => Ok(reply),
            Err(earlier) => self.replay(call.operation, visit, trail, earlier).await,
        }
    }

    /// Gives the checkout as it now stands.
    pub(super) fn record_replay(
        &self,
        tx: &mut Tx,
        quote: &QuoteId,
        mut trail: Trail,
    ) -> store::Result<Option<Session>> {
        let session: Option<Session> = tx.session(quote)?;
        session.iter().for_each(|session| session.describe(&mut trail));
        let facts = trail.facts(Value::Null);
        tx.append(&self.instance(), EntryType::RequestReplayed, &trail.correlation_id, facts).map(|_| session)
    }

    /// A cart in which nothing can be sold makes no checkout.
    fn price_for_sale(&self, tx: &mut Tx, cart: &Cart) -> store::Result<Result<Priced, Refusal>> {
        Ok(self.price(tx, cart)?.and_then(|priced| match priced.first_error() {
            Some(error) if priced.lines.is_empty() => Err(Code::ItemUnavailable.because(&error.content)),
            _ => Ok(priced),
        }))
    }

    fn create(&self, tx: &mut Tx, visit: &Visit, cart: Cart, trail: &Trail) -> Edited {
        let (quote_id, life) =
            (QuoteId::fresh(), SignedDuration::from_secs(self.config.catalog.session_seconds.get().into()));
        let session = self.price_for_sale(tx, &cart)?.map(|priced| Session {
            id: SessionToken::fresh(&quote_id),
            checkout_page: SessionToken::fresh(&quote_id),
            order_page: SessionToken::fresh(&quote_id),
            correlation_id: trail.correlation_id.clone(),
            owner: visit.identity.clone(),
            is_locked: visit.agreement.has(Capability::Ap2),
            version: 1,
            state: State::Open,
            expires_at: tx.now.saturating_add(life).unwrap_or(tx.now),
            order: None,
            quote_id,
            cart,
            priced,
        });
        Ok(session.map(|session| (session, EntryType::SessionCreated)).map_err(Into::into))
    }

    /// With no `cart`, it cancels.
    fn change(&self, tx: &mut Tx, visit: &Visit, id: &str, cart: Option<Cart>) -> Edited {
        let Some(session) = Session::find(tx, id, visit.identity.as_ref())? else {
            return Ok(Err(no_such_session().into()));
        };
        let cart = match (session.state_at(tx.now), cart) {
            (State::Open, Some(cart)) => cart,
            (State::Open, None) => {
                return Ok(Ok((Session { state: State::Canceled, ..session }, EntryType::SessionCanceled)));
            }
            (State::Paying, _) => {
                let refusal =
                    Code::CheckoutInProgress.because("The checkout is being paid, and cannot change.");
                return Ok(Err(refusal.outside_checks().beside(session)));
            }
            _ => return Ok(Err(closed(&session).outside_checks().beside(session))),
        };
        let priced = match self.price_for_sale(tx, &cart)? {
            Ok(priced) => priced,
            Err(refusal) => return Ok(Err(refusal.beside(session))),
        };
        if let Some(error) =
            priced.messages.iter().find(|message| message.path == OPTION && cart.option.is_some())
        {
            let refusal = Code::CheckoutIncomplete.because(format!("Nothing was changed. {}", error.content));
            return Ok(Err(refusal.outside_checks().with("path", OPTION).beside(session)));
        }
        let is_locked = session.is_locked || visit.agreement.has(Capability::Ap2);
        Ok(Ok((
            Session { version: session.version + 1, is_locked, cart, priced, ..session },
            EntryType::SessionUpdated,
        )))
    }
}
