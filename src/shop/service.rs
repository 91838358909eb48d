//! The `Shop` service, with its methods for looking up and pricing checkouts and for setting stock.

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
    Call, Cart, Code, Field, HostedPayment, IdempotencyKey, IdempotencyRecord, MAX_STOCK, Message, Order,
    PricedCart, Refusal, Session, SessionState,
};
use crate::payments::Payments;
use crate::rail::Rail;
use crate::store::{self, Db, Lookup, MarkEntered, SetStock, Store, Wanted};
use crate::util::clock::Clock;

pub(crate) struct Shop {
    pub backend: Arc<dyn Backend>,
    pub authorizer: Arc<ArcSwap<Authorizer>>,
    pub payments: Arc<Payments>,
    pub store: Arc<Store>,
    pub keyring: Arc<Keyring>,
    /// The payment processor, which the shop uses only to ask whether payments are live, test or simulated, and which
    /// amounts can be charged.
    pub rail: Arc<dyn Rail>,
    pub clock: Clock,
    pub details: DetailRules,
    pub session_life: SignedDuration,
    pub withdrawal_days: Option<std::num::NonZeroU16>,
}

pub(super) fn no_such_session() -> Refusal {
    Code::NotFound.because("This shop has no such checkout for you.")
}

/// A function that selects one of a checkout's secret tokens, such as its id or its page token.
type Which = fn(&Session) -> Option<&SessionToken>;

/// Looks up the checkout whose token, as selected by `which`, equals `text`.
fn by_token(db: &mut Db, text: &str, which: Which) -> store::Result<Option<Session>> {
    let Some(quote) = SessionToken::quote_of(text) else { return Ok(None) };
    Ok(db.session(&quote)?.filter(|session| which(session).is_some_and(|token| token.is(text))))
}

impl Shop {
    /// Returns the checkout with this id, and any earlier use of the request's idempotency key. A checkout that belongs
    /// to an authenticated agent platform is returned only to that platform.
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
        let mut wanted = Wanted::default();
        wanted.idempotency_record(key.as_ref());
        SessionToken::quote_of(&id).into_iter().for_each(|quote| wanted.add(Lookup::SESSION, quote.0));
        let read = move |db: &mut Db| {
            db.prefetch(wanted)?;
            Ok((by_token(db, &id, which)?, db.idempotency_record(key.as_ref())?))
        };
        let (session, earlier) = self.store.look_up(read).await?;
        Ok((session.filter(|session| session.owner.is_none() || session.owner == shopper.identity), earlier))
    }

    /// Returns the checkout with this id at current prices. The prices are not saved, so reading a checkout never
    /// counts as agreeing to them.
    pub async fn checkout(&self, id: &str, shopper: &Shopper) -> Result<Session, Refusal> {
        let session = self.find(id, shopper).await?.0.ok_or_else(no_such_session)?;
        Ok(self.repriced(&session, shopper.asker()).await?.unwrap_or(session))
    }

    /// Returns the checkout behind an order id, if it belongs to the agent platform whose profile URL is `platform`.
    /// Order ids appear in the ledger and are not secret, so the id alone grants no access.
    pub async fn order(&self, id: &str, platform: &Url) -> store::Result<Option<Session>> {
        let Some(quote) = QuoteId::of_purchase(id) else { return Ok(None) };
        let session = self.store.read(move |db| db.session(&quote)).await?;
        Ok(session.filter(|session| session.owner.as_ref() == Some(platform)))
    }

    pub async fn by_checkout_page(&self, token: String) -> store::Result<Option<Session>> {
        self.store.read(move |db| by_token(db, &token, |session| Some(&session.checkout_page))).await
    }

    /// Returns the payment that a person has open for this checkout on the payment processor's page.
    pub async fn open_payment(&self, session: &Session) -> store::Result<Option<HostedPayment>> {
        let quote = session.quote_id.clone();
        self.store.read(move |db| db.live_hosted_payment(&quote)).await
    }

    pub async fn by_order_page(&self, token: String) -> store::Result<Option<Order>> {
        let read = move |db: &mut Db| {
            let found = by_token(db, &token, |session| Some(&session.order_page))?;
            found
                .filter(|session| session.order.is_some())
                .map(|session| db.order_of(&session.quote_id))
                .transpose()
        };
        self.store.read(read).await
    }

    /// Sets an item's stock count, and returns the units left to sell. `id` is an idempotency key, so repeating the
    /// request does not undo sales made since.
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

    /// Returns, by item id, the sold units whose orders are not yet marked as entered in the merchant's own inventory
    /// system. Until they are, these units are subtracted from the catalog's stock counts.
    pub async fn units_not_entered(&self) -> store::Result<HashMap<String, u64>> {
        self.store.read(|db| db.units_not_entered()).await
    }

    pub async fn mark_entered(&self, through: Timestamp, call: Call) -> store::Result<u64> {
        self.store.run(MarkEntered(through, call)).await
    }

    /// Prices a cart and validates its buyer details, rounding the total down to an amount that the payment processor
    /// can charge.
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
            // Report this only if there is no other error, because until then the total is not final.
            Err(why) if priced.first_error().is_none() => {
                priced.messages.push(Message::error("total_not_payable", Field::TOTALS, why))
            }
            Err(_) => {}
        }
        priced.withdrawal_days = self.withdrawal_days;
        if priced.needs_download_consent() && !cart.consents_to_download {
            let why = "Digital goods need the buyer's consent to immediate delivery, which ends their right to withdraw from them.";
            priced.messages.push(Message::error("consent_required", Field::CONSENT, why));
        }
        Ok(priced)
    }

    /// Reprices a cart. If the cart has become invalid, returns its previous pricing, `former`, with the reason as its
    /// only message.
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

    /// Returns an open checkout at current prices and stock, with its version raised. Returns `None` if nothing has
    /// changed or the checkout is not open.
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
