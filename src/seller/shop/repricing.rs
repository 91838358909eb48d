//! Bringing an open session up to date with the catalog.

use super::session::{Session, State};
use crate::seller::Seller;
use crate::store::{self, Db};

impl Seller {
    /// An open session at today's prices and stock, if that is not how it is stored.
    pub(super) fn repriced(&self, db: &mut Db, session: &Session) -> store::Result<Option<Session>> {
        if session.state_at(self.clock.now()) != State::Open {
            return Ok(None);
        }
        let priced = self
            .price(db, &session.cart)?
            .unwrap_or_else(|refusal| session.priced.clone().blocked(refusal.message));
        Ok((priced != session.priced).then(|| Session {
            priced,
            version: session.version + 1,
            ..session.clone()
        }))
    }
}
