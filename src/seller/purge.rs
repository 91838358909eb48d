//! Clearing out expired quotes, sessions and idempotency records.

use jiff::SignedDuration;

use super::Seller;
use super::shop::Session;
use crate::store::{self, Tx};

/// A purchase that passed its checks just before the expiry has reserved by then.
const GRACE: SignedDuration = SignedDuration::from_mins(2);

impl Seller {
    pub(super) async fn purge(&self) -> store::Result<()> {
        let Ok(cutoff) = self.clock.now().checked_sub(GRACE) else { return Ok(()) };
        let step = move |tx: &mut Tx| {
            let sessions: Vec<Session> = tx.expired_sessions(cutoff)?;
            let found = !sessions.is_empty() | tx.purge_quotes(cutoff)? | tx.purge_replies(cutoff)?;
            for mut session in sessions {
                if tx.has_attempt(&session.quote_id)? {
                    // Nothing was sold, so nobody would ever ask to erase it.
                    session.forget_buyer();
                    tx.put_session(&session.quote_id, None, &session)?;
                } else {
                    tx.drop_session(&session.quote_id)?;
                }
            }
            Ok(found)
        };
        while self.store.write(step).await? {}
        Ok(())
    }
}
