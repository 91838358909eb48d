//! Revealing the masked buyer details on a checkout's page to a visitor who enters the email address or postal code.

use counterfoil_verify::jose::Digest;

use super::Shop;
use crate::model::id::QuoteId;
use crate::model::{Refusal, Session};
use crate::store::{self, Command, Tx};

/// How many wrong guesses all visitors together may make at the email address or postal code that reveals the buyer's
/// details on a checkout's web page.
const MAX_WRONG_GUESSES: u8 = 5;

impl Session {
    pub fn takes_guesses(&self) -> bool {
        self.wrong_guesses.unwrap_or(0) < MAX_WRONG_GUESSES
    }

    /// Returns the token which proves that a visitor to the checkout's web page has revealed the masked buyer
    /// details, by entering the email address or postal code. It stops being valid when the agent changes those
    /// details.
    pub fn unmasking_token(&self) -> String {
        Digest::of_json(&("unmasked", &self.id, self.cart.details())).to_string()
    }
}

impl Shop {
    /// Returns whether `typed` is the email address or postal code that unlocks the checkout's masked buyer details. A
    /// wrong guess is counted, both in the store and in `session`.
    pub async fn guess(&self, session: &mut Session, typed: &str) -> Result<bool, Refusal> {
        if !session.takes_guesses() {
            return Ok(false);
        }
        let guess = Guess { quote: session.quote_id.clone(), is_right: session.cart.is_unmasked_by(typed) };
        let (is_accepted, wrong_guesses) = self.store.run(guess).await?;
        session.wrong_guesses = wrong_guesses;
        Ok(is_accepted)
    }
}

/// Store command that checks the guess limit, and counts a wrong guess at the email address or postal code that reveals
/// a checkout's buyer details. It runs in a transaction, so that concurrent guesses cannot exceed the limit.
struct Guess {
    quote: QuoteId,
    is_right: bool,
}

impl Command for Guess {
    type Output = (bool, Option<u8>);

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let Some(mut session) = tx.session(&self.quote)?.filter(Session::takes_guesses) else {
            return Ok((false, Some(MAX_WRONG_GUESSES)));
        };
        if !self.is_right {
            session.wrong_guesses = Some(session.wrong_guesses.unwrap_or(0) + 1);
            tx.save_session(&session)?;
        }
        Ok((self.is_right, session.wrong_guesses))
    }
}
