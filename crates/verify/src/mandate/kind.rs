//! What each kind of mandate supplies to the stages.

use jiff::Timestamp;

use super::{Checklist, Recipient};
use crate::ap2::{Allowance, Checkout, Error, Instrument, StatusReference};
use crate::intent::Intent;
use crate::jose::{Digest, PublicKey};

/// What a mandate says, whatever its kind. The defaults describe a mandate that says nothing on the subject.
///
/// These facts are available before the later stages have run, so they do not authorize anything.
pub trait Mandate: Checks + Send + Sync {
    /// The ids that a purchase is counted under, each with the limits on its use.
    fn allowances(&self) -> Vec<Allowance> {
        Vec::new()
    }

    /// The thumbprint of the only agent key that may present the mandate.
    fn agent_key(&self) -> Option<Digest> {
        None
    }

    /// The agent keys that signed the last step of each AP2 chain, for a seller that keeps a list of revoked keys.
    fn closing_keys(&self) -> Vec<&PublicKey> {
        Vec::new()
    }

    /// The means of payment that the mandate names. Its id can be a credential, so keep it out of logs.
    fn instrument(&self) -> Option<&Instrument> {
        None
    }

    /// The status list entries that say whether the mandate has been revoked. The verifier fetches no status list.
    fn statuses(&self) -> Vec<StatusReference> {
        Vec::new()
    }

    /// The intents that the person signed in advance.
    fn intents(&self) -> Vec<&Intent> {
        Vec::new()
    }

    /// Whether the person saw this exact cart, and so need not be asked to confirm it.
    fn is_confirmed(&self) -> bool {
        false
    }

    /// The seller's signed checkout, if the mandate carries a copy.
    fn checkout_jwt(&self) -> Option<&str> {
        None
    }

    /// Whether the mandate could have been used before this Unix time.
    fn may_predate(&self, _seconds: i64) -> bool {
        false
    }
}

/// The checks behind each stage. Other crates cannot name this trait, so they cannot add a kind of mandate.
pub trait Checks {
    fn check_recipient(&self, recipient: &Recipient, list: &Checklist) -> Result<(), Error>;
    fn check_binding(
        &self,
        recipient: &Recipient,
        checkout: &Checkout,
        list: &Checklist,
    ) -> Result<(), Error>;
    fn check_terms(&self, checkout: &Checkout, now: Timestamp, list: &Checklist) -> Result<(), Error>;

    /// Says who allowed what, in sentences for a dispute. An AP2 pair has an issuer for each chain, and other kinds use
    /// the first.
    fn describe(&self, issuers: [&str; 2]) -> Vec<String>;

    /// Whether the mandate's nonce is the one for `checkout`. Only AP2 mandates have a nonce.
    fn has_nonce_for(&self, _recipient: &Recipient, _checkout: &Checkout) -> bool {
        true
    }

    /// When the payment is to be made, if the mandate says.
    fn execution_date(&self) -> Result<Option<Timestamp>, Error> {
        Ok(None)
    }
}
