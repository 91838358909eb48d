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
            let sessions = tx.expired_sessions(cutoff)?;
            let found = !sessions.is_empty() | tx.purge_quotes(cutoff)? | tx.purge_replies(cutoff)?;
            for quote in sessions {
                if tx.has_attempt(&quote)?
                    && let Some(mut session) = tx.session::<Session>(&quote)?
                {
                    // Nothing was sold, so nobody would ever ask to erase it.
                    session.forget_buyer();
                    tx.put_session(&session.quote_id, None, &session)?;
                } else {
                    tx.drop_session(&quote)?;
                }
            }
            Ok(found)
        };
        self.store.write(|tx| tx.undo_clock_jump()).await?;
        while self.store.write(step).await? {}
        Ok(())
    }
}
