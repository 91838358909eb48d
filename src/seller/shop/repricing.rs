//! Bringing an open session up to date with the catalog.

use std::sync::Arc;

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

    pub(super) async fn reprice(self: &Arc<Self>, session: Session) -> store::Result<Session> {
        let seller = self.clone();
        let work = self.store.write(move |tx| {
            let current = tx.session(&session.quote_id)?.unwrap_or(session);
            let Some(fresh) = seller.repriced(tx, &current)? else { return Ok(current) };
            fresh.save(tx).map(|()| fresh)
        });
        work.await
    }
}
