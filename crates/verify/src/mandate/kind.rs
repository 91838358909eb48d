//! What each kind of mandate supplies to the stages.

use jiff::Timestamp;

use super::{Checklist, Recipient};
use crate::ap2::{Allowance, Checkout, Error, Instrument, StatusReference};
use crate::intent::Intent;
use crate::jose::{Digest, PublicKey};

/// The contents of a buyer's authorization to pay (mandate), in any format. The default methods describe a mandate that
/// says nothing on the subject.
///
/// These facts are available before verification is complete, so they do not authorize anything.
pub trait Mandate: Checks + Send + Sync {
    /// Returns the ids of the mandates that a purchase is counted against, each with limits such as single use or a
    /// budget.
    fn allowances(&self) -> Vec<Allowance> {
        Vec::new()
    }

    /// The thumbprint of the only agent key that may present the mandate.
    fn agent_key(&self) -> Option<Digest> {
        None
    }

    /// Returns the agent keys named by the AP2 checkout chain and payment chain, for checking against revoked keys.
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

    /// Returns the spending rules (intents) that the buyer signed in advance.
    fn intents(&self) -> Vec<&Intent> {
        Vec::new()
    }

    /// Whether the human buyer saw this exact cart, and so need not be asked to confirm it.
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

/// The verification checks that each kind of mandate implements. Other crates cannot name this trait, so they cannot
/// add a kind of mandate.
pub trait Checks {
    fn check_recipient(&self, recipient: &Recipient, list: &Checklist) -> Result<(), Error>;
    fn check_binding(
        &self,
        recipient: &Recipient,
        checkout: &Checkout,
        list: &Checklist,
    ) -> Result<(), Error>;
    fn check_terms(&self, checkout: &Checkout, now: Timestamp, list: &Checklist) -> Result<(), Error>;

    /// Describes who authorized what, in sentences for a dispute. `issuers` names the issuer of the AP2 checkout chain,
    /// then that of the payment chain. Other kinds of mandate use only the first.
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
