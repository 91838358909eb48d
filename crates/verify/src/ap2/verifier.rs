//! Runs every verification stage on a pair of AP2 mandates in one call.

use jiff::Timestamp;

use super::chain::References;
use super::checkout::Checkout;
use super::error::Error;
use super::issuer::CredentialIssuer;
use super::pair::VerifiedPair;
use super::signatures::{Pair, Trust};
use super::usage::Usage;
use crate::id::MandateId;
use crate::intent::MerchantFacts;
use crate::jose::{Digest, KeySet};
use crate::mandate::{Authorized, Recipient, Signed};

/// Proof that a purchase's AP2 checkout and payment mandates passed every check, so that it may be charged.
pub type Authorization = Authorized<VerifiedPair>;

/// Decides whether a pair of AP2 mandates authorizes one checkout.
#[derive(Clone, Copy)]
pub struct Verifier<'a> {
    pub(super) trust: Trust<'a>,
    pub(super) checkout: &'a Checkout,
    pub(super) now: Timestamp,
    recipient: Recipient<'a>,
    category: Option<&'a str>,
    is_refundable: bool,
    charges_at_once: bool,
    history: &'a dyn Fn(&MandateId) -> Option<Usage>,
}

impl<'a> Verifier<'a> {
    /// Creates a verifier for `checkout` that trusts mandate chains whose first mandate is signed by a key in
    /// `issuers`.
    pub fn new(
        issuers: &'a KeySet,
        checkout: &'a Checkout,
        recipient: Recipient<'a>,
        now: Timestamp,
    ) -> Self {
        Self {
            trust: Trust::new(issuers, now).called_by(recipient.agent_key),
            checkout,
            now,
            recipient,
            category: None,
            is_refundable: false,
            charges_at_once: false,
            history: &|_| None,
        }
    }

    /// Also accepts mandates signed by a user's wallet, if one of `issuers` issued the wallet's credential.
    ///
    /// The verifier does not check revocation, so look up [`Authorized::statuses`] before charging.
    #[must_use]
    pub fn credential_issuers(self, issuers: &'a [CredentialIssuer]) -> Self {
        Self { trust: self.trust.credential_issuers(issuers), ..self }
    }

    /// Sets the `aud` and nonce to expect in the payment mandate chain, when it is addressed to a party other than the
    /// seller, such as the provider of the buyer's payment credentials.
    #[must_use]
    pub fn payment_recipient(mut self, recipient: Recipient<'a>) -> Self {
        self.recipient.payment_address = recipient.address;
        self
    }

    /// Sets the merchant's category. Without it, a mandate whose spending rules (`counterfoil.intent`) name a category
    /// cannot be evaluated, and is refused.
    #[must_use]
    pub fn category(self, category: &'a str) -> Self {
        Self { category: Some(category), ..self }
    }

    /// Says whether the merchant refunds what it sells, which an Intent Mandate can require. The default is no.
    #[must_use]
    pub fn refundable(self, is_refundable: bool) -> Self {
        Self { is_refundable, ..self }
    }

    /// Refuses a payment that is dated in the future, as a Counterfoil seller does. Without this, such a payment is
    /// accepted, and the caller must wait for [`Authorized::scheduled_for`].
    #[must_use]
    pub fn charges_at_once(self) -> Self {
        Self { charges_at_once: true, ..self }
    }

    /// Sets the function that returns a mandate's earlier purchases, or `None` if they are not known.
    ///
    /// Without it, a mandate with a budget or a recurrence limit is refused as unresolved, and replay is not detected.
    #[must_use]
    pub fn history(self, history: &'a dyn Fn(&MandateId) -> Option<Usage>) -> Self {
        Self { history, ..self }
    }

    /// Verifies that the two mandate chains authorize the checkout. Fails with the first check that does not pass.
    pub fn verify(&self, checkout_chain: &str, payment_chain: &str) -> Result<Authorization, Error> {
        self.check(Pair::parse(checkout_chain, payment_chain)?.verify_signatures(&self.trust)?)
    }

    /// Runs the stages that follow the signatures.
    pub(super) fn check(&self, pair: Signed<VerifiedPair>) -> Result<Authorization, Error> {
        let merchant = MerchantFacts {
            category: self.category.map(str::to_owned),
            refundable: self.is_refundable,
            ..MerchantFacts::default()
        };
        let bound = pair.addressed_to(self.recipient)?.bound_to(self.checkout)?;
        let bound = if self.charges_at_once { bound } else { bound.allow_scheduled_payment() };
        bound.allowed_at(self.now)?.within_intents(&merchant)?.unspent_at(self.now, self.history)
    }
}

impl Authorization {
    /// Returns the hash of the checkout chain's first mandate, if it delegates the purchase to an agent (an open
    /// mandate). `None` if it approves the checkout directly.
    pub fn open_checkout_hash(&self) -> Option<Digest> {
        self.mandate().open_checkout_hash()
    }

    /// Returns the hashes that an AP2 checkout receipt can use to identify the mandate that approved the checkout.
    pub fn checkout_references(&self) -> References {
        self.mandate().references()[0]
    }

    /// Returns the hashes that an AP2 payment receipt can use to identify the mandate that approved the payment.
    pub fn payment_references(&self) -> References {
        self.mandate().references()[1]
    }
}
