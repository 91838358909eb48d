//! The shop's parts, and reading and pricing its checkouts.

use std::collections::HashMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use counterfoil_verify::jose::Digest;
use counterfoil_verify::money::Money;
use jiff::{SignedDuration, Timestamp};
use url::Url;

use super::{DetailRules, Shopper};
use crate::authorize::Authorizer;
use crate::backend::{Asker, Backend};
use crate::keys::Keyring;
use crate::model::id::{QuoteId, SessionToken};
use crate::model::{
    Call, Cart, Code, Field, IdempotencyKey, IdempotencyRecord, MAX_STOCK, Message, PricedCart, Refusal,
    Session, SessionState,
};
use crate::payments::Payments;
use crate::rail::Rail;
use crate::store::{self, Db, MarkEntered, SetStock, Store};
use crate::util::clock::Clock;

pub(crate) struct Shop {
    pub backend: Arc<dyn Backend>,
    pub authorizer: Arc<ArcSwap<Authorizer>>,
    pub payments: Arc<Payments>,
    pub store: Arc<Store>,
    pub keyring: Arc<Keyring>,
    /// It is asked only what it could charge.
    pub rail: Arc<dyn Rail>,
    pub clock: Clock,
    pub details: DetailRules,
    pub session_life: SignedDuration,
}

pub(super) fn no_such_session() -> Refusal {
    Code::NotFound.because("This shop has no such checkout for you.")
}

/// Picks one of a session's tokens.
type Which = fn(&Session) -> Option<&SessionToken>;

/// The session that has `text` as the token that `which` picks.
fn by_token(db: &mut Db, text: &str, which: Which) -> store::Result<Option<Session>> {
    let Some(quote) = SessionToken::quote_of(text) else { return Ok(None) };
    Ok(db.session(&quote)?.filter(|session| which(session).is_some_and(|token| token.is(text))))
}

impl Shop {
    /// The session, and what the call's key was used for. To anyone but its owner, a session does not exist.
    pub(super) async fn find(
        &self,
        id: &str,
        shopper: &Shopper,
    ) -> store::Result<(Option<Session>, IdempotencyRecord)> {
        self.find_by(id, |session| Some(&session.id), shopper).await
    }

    pub(super) async fn find_by(
        &self,
        id: &str,
        which: Which,
        shopper: &Shopper,
    ) -> store::Result<(Option<Session>, IdempotencyRecord)> {
        let id = id.to_owned();
        let key = shopper.key;
        let read = move |db: &mut Db| Ok((by_token(db, &id, which)?, db.idempotency_record(key.as_ref())?));
        let (session, earlier) = self.store.look_up(read).await?;
        Ok((session.filter(|session| session.owner.is_none() || session.owner == shopper.identity), earlier))
    }

    /// Today's terms are shown and not saved, so a read never counts as having agreed to them.
    pub async fn checkout(&self, id: &str, shopper: &Shopper) -> Result<Session, Refusal> {
        let session = self.find(id, shopper).await?.0.ok_or_else(no_such_session)?;
        Ok(self.repriced(&session, shopper.asker()).await?.unwrap_or(session))
    }

    /// An order's id is in the ledger and guards nothing, so it takes its platform's identity too.
    pub async fn order(&self, id: &str, platform: &Url) -> store::Result<Option<Session>> {
        let Some(quote) = QuoteId::of_purchase(id) else { return Ok(None) };
        let session = self.store.read(move |db| db.session(&quote)).await?;
        Ok(session.filter(|session| session.owner.as_ref() == Some(platform)))
    }

    pub async fn by_checkout_page(&self, token: String) -> store::Result<Option<Session>> {
        self.store.read(move |db| by_token(db, &token, |session| Some(&session.checkout_page))).await
    }

    pub async fn by_order_page(&self, token: String) -> store::Result<Option<Session>> {
        let found =
            self.store.read(move |db| by_token(db, &token, |session| Some(&session.order_page))).await?;
        Ok(found.filter(|session| session.order.is_some()))
    }

    /// Gives the units that are then left to sell. The same `id` is the same count, so a repeat undoes no sale.
    pub async fn set_stock(&self, item: &str, on_hand: u64, id: &str, call: Call) -> Result<u64, Refusal> {
        if on_hand > MAX_STOCK {
            return Err(Refusal::invalid(format!("the limit for a count is {MAX_STOCK}")));
        }
        let key = IdempotencyKey {
            id: Digest::of_json(&("stock set", item, id)),
            request: Digest::of_json(&on_hand),
        };
        self.store.run(SetStock { reading: self.backend.stock_reading(item)?, on_hand, key, call }).await?
    }

    /// The units that are subtracted from the catalog's counts until their orders are marked as entered, by stock id.
    pub async fn units_not_entered(&self) -> store::Result<HashMap<String, u64>> {
        self.store.read(|db| db.units_not_entered()).await
    }

    pub async fn mark_entered(&self, through: Timestamp, call: Call) -> store::Result<u64> {
        self.store.run(MarkEntered(through, call)).await
    }

    /// The merchant's terms, at a total that the rail can charge exactly.
    pub(super) async fn price(&self, cart: &Cart, asker: Asker) -> Result<PricedCart, Refusal> {
        let mut priced = self.backend.price(cart, asker, self.clock.now()).await?;
        if cart.lines.is_empty() {
            priced
                .messages
                .insert(0, Message::error("empty", Field::LINES, "The checkout needs at least one item."));
        }
        self.details.check(cart, &mut priced);
        let total = Money::new(priced.total(), priced.currency).map_err(Refusal::invalid)?;
        match self.rail.chargeable(total) {
            Ok(rounded) => priced.rounding = Some(total.minor() - rounded.minor()).filter(|less| *less > 0),
            // Until nothing else is missing, this is not the total that would be charged.
            Err(why) if priced.first_error().is_none() => {
                priced.messages.push(Message::error("total_not_payable", Field::TOTALS, why))
            }
            Err(_) => {}
        }
        Ok(priced)
    }

    /// A cart that has no total any more keeps its `former` terms, with that as their error.
    pub(super) async fn price_anew(
        &self,
        cart: &Cart,
        former: &PricedCart,
        asker: Asker,
    ) -> Result<PricedCart, Refusal> {
        match self.price(cart, asker).await {
            Err(refusal) if refusal.code == Code::RequestInvalid => Ok(PricedCart {
                messages: vec![Message::error("invalid", Field::LINES, refusal.message)],
                ..former.clone()
            }),
            priced => priced,
        }
    }

    /// An open session at today's prices and stock, if that is not how it is stored.
    pub(super) async fn repriced(&self, session: &Session, asker: Asker) -> Result<Option<Session>, Refusal> {
        if session.state_at(self.clock.now()) != SessionState::Open {
            return Ok(None);
        }
        let priced = self.price_anew(&session.cart, &session.priced, asker).await?;
        Ok((priced != session.priced).then(|| Session {
            priced,
            version: session.version + 1,
            ..session.clone()
        }))
    }
}
