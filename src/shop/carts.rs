//! Creating and updating carts, and turning them into checkouts. A cart is stored as a `Session` that is not yet a
//! checkout. Once it becomes a checkout, the cart's id shows that checkout's lines.

use super::request::CartRequest;
use super::{SessionRefusal, Shop, Shopper};
use crate::model::id::SessionToken;
use crate::model::{Call, Cart, Code, IdempotencyRecord, Refusal, Session, SessionState};
use crate::store;

pub(super) fn no_such_cart() -> Refusal {
    Code::NotFound
        .because("This shop has no such cart for you. It may have expired, or been bought or canceled.")
}

impl Shop {
    pub(super) async fn find_cart(
        &self,
        id: &str,
        shopper: &Shopper,
    ) -> store::Result<(Option<Session>, IdempotencyRecord)> {
        let (session, earlier) = self.find_by(id, |session| session.cart_id.as_ref(), shopper).await?;
        let is_live = |session: &Session| {
            matches!(session.state_at(self.clock.now()), SessionState::Open | SessionState::Paying)
        };
        Ok((session.filter(is_live), earlier))
    }

    pub async fn cart(&self, id: &str, shopper: &Shopper) -> Result<Session, Refusal> {
        let session = self.find_cart(id, shopper).await?.0.ok_or_else(no_such_cart)?;
        Ok(self.repriced(&session, shopper.asker()).await?.unwrap_or(session))
    }

    pub(super) async fn create_cart(
        &self,
        request: &CartRequest,
        shopper: &Shopper,
        call: &Call,
    ) -> Result<Session, Refusal> {
        let session = self.create(request, shopper, call).await?;
        let cart_id = Some(SessionToken::new(&session.quote_id, self.clock.secret()));
        Ok(Session { cart_id, is_only_a_cart: true, is_locked: false, ..session })
    }

    /// Applies an update to a cart's lines, buyer and discount codes, and reprices it. If the cart has become a
    /// checkout, it keeps its shipping and payment details, and keeps its buyer unless the request names another.
    pub(super) async fn update_cart(
        &self,
        session: Session,
        request: &CartRequest,
        shopper: &Shopper,
    ) -> Result<Session, SessionRefusal> {
        let mut merged = request.merge(Some(&session));
        let Cart { lines, lines_made, buyer, codes, language, .. } = merged.cart;
        let buyer = buyer.or_else(|| session.cart.buyer.clone().filter(|_| !session.is_only_a_cart));
        merged.cart = Cart { lines, lines_made, buyer, codes, language, ..session.cart.clone() };
        match self.price_for_sale(&merged, shopper).await {
            Ok(priced) => Ok(Session { cart: merged.cart, priced, ..session }),
            Err(refusal) => Err(refusal.beside(session)),
        }
    }

    /// Turns a cart into a checkout. The lines come from the cart, and the cart's buyer and discount codes take
    /// precedence over the request's.
    pub(super) async fn check_out(
        &self,
        mut session: Session,
        request: &CartRequest,
        shopper: &Shopper,
    ) -> Result<Session, Refusal> {
        let mut merged = CartRequest { lines: Vec::new(), ..request.clone() }.merge(None);
        let Cart { lines, lines_made, buyer, codes, language, .. } = session.cart.clone();
        let language = request.language.clone().or(language);
        let codes = if codes.is_empty() { merged.cart.codes } else { codes };
        merged.cart =
            Cart { lines, lines_made, buyer: buyer.or(merged.cart.buyer), codes, language, ..merged.cart };
        let priced = self.price_for_sale(&merged, shopper).await?;
        if session.owner.is_none() && shopper.identity.is_some() {
            // The platform becomes the owner and the page link changes, so that others who knew the cart can neither
            // change the checkout nor see its address.
            session.owner.clone_from(&shopper.identity);
            session.is_owner_listed = shopper.listed_platform.is_some();
            session.checkout_page = SessionToken::new(&session.quote_id, self.clock.secret());
        }
        Ok(Session { is_only_a_cart: false, cart: merged.cart, priced, ..session.written_by(shopper) })
    }
}
