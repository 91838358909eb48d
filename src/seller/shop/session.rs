//! A UCP checkout as it is stored, from its creation to its order.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::cart::Cart;
use super::pricing::Priced;
use crate::id::{CorrelationId, QuoteId, SessionToken};
use crate::rail::Reversal;
use crate::seller::Trail;
use crate::store::{self, Db, Tx};
use crate::ucp::Release;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Session {
    pub quote_id: QuoteId,
    pub(super) id: SessionToken,
    pub(super) checkout_page: SessionToken,
    pub(super) order_page: SessionToken,
    pub correlation_id: CorrelationId,
    /// The profile of the authenticated platform that made it. Without one, its id is its only guard.
    pub(super) owner: Option<Url>,
    /// Once AP2 has been negotiated, no later profile can do without it.
    pub(super) is_locked: bool,
    /// Rises with every change of terms.
    pub(super) version: u64,
    pub(super) state: State,
    pub(super) expires_at: Timestamp,
    pub(super) cart: Cart,
    pub(super) priced: Priced,
    pub order: Option<Order>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum State {
    Open,
    Paying,
    Completed,
    Canceled,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Order {
    pub release: Release,
    pub webhook: Option<Url>,
    pub(super) receipt_jws: Value,
    pub(super) ap2_receipts: Value,
    pub shipment: Option<Shipment>,
    pub(super) reversals: Vec<(Timestamp, Reversal)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Shipment {
    pub occurred_at: Timestamp,
    pub carrier: Option<String>,
    pub tracking_number: Option<String>,
    pub tracking_url: Option<Url>,
}

impl Session {
    /// The session that has `text` as the token that `which` picks.
    pub(super) fn by_token(
        db: &mut Db,
        text: &str,
        which: fn(&Self) -> &SessionToken,
    ) -> store::Result<Option<Self>> {
        let Some(quote) = SessionToken::quote_of(text) else { return Ok(None) };
        Ok(db.session(&quote)?.filter(|session| which(session).is(text)))
    }

    /// To anyone but its owner, it does not exist.
    pub(super) fn find(db: &mut Db, id: &str, caller: Option<&Url>) -> store::Result<Option<Self>> {
        let found = Self::by_token(db, id, |session| &session.id)?;
        Ok(found.filter(|session| session.owner.is_none() || session.owner.as_ref() == caller))
    }

    /// UCP calls an expired session canceled.
    pub(super) fn state_at(&self, now: Timestamp) -> State {
        if self.state == State::Open && self.expires_at <= now { State::Canceled } else { self.state }
    }

    pub fn save(&self, tx: &mut Tx) -> store::Result<()> {
        let purge_at = matches!(self.state, State::Open | State::Canceled).then_some(self.expires_at);
        tx.put_session(&self.quote_id, purge_at, self)
    }

    pub(super) fn describe(&self, trail: &mut Trail) {
        trail.correlate_with(&self.correlation_id);
        trail.note("quote_id", &self.quote_id);
        trail.note("amount", self.priced.total());
        trail.note("currency", self.priced.currency);
    }

    pub fn is_forgotten(&self) -> bool {
        self.state != State::Open && self.cart.buyer.is_none() && self.cart.destination.is_none()
    }

    /// One that is still open is cancelled, since its totals rest on the address.
    pub fn forget_buyer(&mut self) {
        if self.state == State::Open {
            self.state = State::Canceled;
        }
        (self.cart.buyer, self.cart.destination) = (None, None);
    }

    pub fn record_reversal(&mut self, found: &Reversal, now: Timestamp) {
        let Some(order) = &mut self.order else { return };
        match order.reversals.iter_mut().find(|(_, known)| known.id == found.id) {
            Some((_, known)) => *known = found.clone(),
            None => order.reversals.push((now, found.clone())),
        }
    }
}
