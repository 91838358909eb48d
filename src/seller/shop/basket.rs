//! A session's part in reserving, settling and releasing.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::answers::Earlier;
use super::editing::{closed, conflict};
use super::pricing::{shortage, stock_left};
use super::session::{Order, Session, State};
use super::visit::Visit;
use crate::id::QuoteId;
use crate::seller::{Code, Refusal, Seller};
use crate::store::{self, ReplyKey, Tx};
use crate::ucp::{Capability, Release};

/// Kept with the reservation for good, so it holds nothing personal.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Basket {
    /// The session's version that was checked.
    version: u64,
    release: Release,
    webhook: Option<Url>,
    key: Option<ReplyKey>,
    /// The stock that the reservation took.
    taken: Vec<(String, i64)>,
    /// The session at the terms that were checked, where those are newer than the stored ones.
    #[serde(skip)]
    repriced: Option<Box<Session>>,
}

fn session(tx: &mut Tx, quote: &QuoteId) -> store::Result<Session> {
    tx.session(quote)?.ok_or_else(|| store::failed(format!("the session of {quote} is missing")))
}

impl Basket {
    pub(super) fn new(session: &Session, stored_version: u64, visit: &Visit) -> Self {
        let webhook = visit.profile.webhook.clone().filter(|_| visit.agreement.has(Capability::Order));
        Self {
            version: stored_version,
            repriced: (session.version != stored_version).then(|| session.clone().into()),
            release: visit.agreement.release,
            key: visit.key,
            taken: Vec::new(),
            webhook,
        }
    }

    pub(super) fn has_key(&self, key: &ReplyKey) -> bool {
        self.key.is_some_and(|ours| ours.id == key.id)
    }

    /// Takes the stock and freezes the session, or writes nothing.
    pub fn reserve(
        &mut self,
        tx: &mut Tx,
        seller: &Seller,
        quote: &QuoteId,
    ) -> store::Result<Result<(), Refusal>> {
        let Some(mut session): Option<Session> = tx.session(quote)? else {
            return Ok(Err(Code::CheckoutClosed.because("The checkout has expired.")));
        };
        if session.state != State::Open {
            return Ok(Err(closed(&session)));
        }
        if session.version != self.version {
            return Ok(Err(
                Code::PriceChanged.because("The checkout was changed while it was being completed.")
            ));
        }
        match Earlier::read(tx, self.key.as_ref())? {
            Earlier::None => {}
            Earlier::Conflict => return Ok(Err(conflict())),
            // Any final refusal gives way to the answer that the key has.
            _ => return Ok(Err(Code::PriceChanged.because("This key was answered meanwhile."))),
        }
        session = self.repriced.take().map_or(session, |repriced| *repriced);
        let catalog = seller.shelf.catalog();
        for (item, units) in session.priced.units() {
            match catalog.get(item).map_or(Ok(Some(0)), |product| stock_left(tx, product))? {
                Some(left) if left < units => return Ok(Err(Code::OutOfStock.because(shortage(item, left)))),
                // Counted even with no limit, since the merchant may set one later.
                _ => self.taken.push((item.into(), units.cast_signed())),
            }
        }
        self.taken.iter().try_for_each(|(item, units)| tx.take_stock(item, *units))?;
        self.key.iter().try_for_each(|key| tx.remember(key, quote, None))?;
        session.state = State::Paying;
        session.save(tx).map(Ok)
    }

    pub fn release(&self, tx: &mut Tx, quote: &QuoteId) -> store::Result<()> {
        self.taken.iter().try_for_each(|(item, units)| tx.take_stock(item, -units))?;
        Session { state: State::Open, ..session(tx, quote)? }.save(tx)
    }

    pub fn settle(&self, tx: &mut Tx, quote: &QuoteId, sale: &Value) -> store::Result<Session> {
        let session = self.completed(session(tx, quote)?, sale);
        session.save(tx).map(|()| session)
    }

    pub(super) fn completed(&self, session: Session, sale: &Value) -> Session {
        let order = Order {
            release: self.release,
            webhook: self.webhook.clone(),
            receipt_jws: sale["receipt_jws"].clone(),
            ap2_receipts: sale["ap2"].clone(),
            shipment: None,
            reversals: Vec::new(),
        };
        Session { state: State::Completed, order: Some(order), ..session }
    }
}
