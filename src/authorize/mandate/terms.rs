//! What the checks ask of every kind of authorization.

use jiff::Timestamp;

use crate::ap2::{Allowance, Checkout};
use crate::id::MandateId;
use crate::intent::Intent;
use crate::jose::{Digest, PublicKey};
use crate::model::{Code, Refusal, WalletFacts};
use crate::money::Money;
use crate::trust::{Authority, Trust};

/// An authorization that has passed check 5.
pub(crate) trait Mandate: Send + Sync {
    fn check_audience(&self, seller_names: &[&str]) -> Result<(), Refusal>;
    fn check_holder(&self, envelope_key: Option<&PublicKey>, trust: &Trust) -> Result<(), Refusal>;
    fn check_binding(&self, checkout: &Checkout) -> Result<(), Refusal>;
    fn check_terms(&self, checkout: &Checkout, now: Timestamp) -> Result<(), Refusal>;

    /// Whether it could have bought anything before that second.
    fn may_predate(&self, seconds: i64) -> bool;

    /// What a purchase under it is counted against.
    fn allowances(&self) -> Vec<Allowance>;
    /// The one key that may present it, if it names one.
    fn holder(&self) -> Option<Digest>;
    /// Who allowed what, in sentences for a dispute.
    fn describe(&self, issuer: &str) -> Vec<String>;

    /// For the ledger, if a person's wallet signed it.
    fn wallet_facts(&self) -> Option<WalletFacts> {
        None
    }

    /// What the person allowed in advance, which check 8 holds the purchase to.
    fn intents(&self) -> Vec<&Intent> {
        Vec::new()
    }

    /// Whether the person saw this very cart, and so need not be asked again.
    fn is_confirmed(&self) -> bool {
        false
    }

    /// The signed checkout that it carries, if it is of a kind that does.
    fn checkout_jwt(&self) -> Option<&str> {
        None
    }

    /// Whether it was presented for this checkout. A hop seen for one quote must not fetch the receipt of another.
    fn names(&self, _: &Checkout) -> bool {
        true
    }
}

/// The identity of a token that has a `jti`.
pub(super) fn identity(issuer: &str, jti: &str) -> MandateId {
    MandateId(Digest::of(format!("{issuer}\n{jti}")).to_string())
}

pub(super) fn check_currency(cap: Money, checkout: &Checkout) -> Result<(), Refusal> {
    let (found, expected) = (cap.currency(), checkout.total().currency());
    if found != expected {
        return Err(
            Code::CurrencyMismatch.because(format!("The authorization is in {found}; expected {expected}."))
        );
    }
    Ok(())
}

pub(crate) fn check_cap(cap: Money, whose: &str, checkout: &Checkout) -> Result<(), Refusal> {
    let total = checkout.total();
    if !total.is_within(cap) {
        return Err(Code::AmountExceedsCap.because(format!("The total is {total}; {whose} allows {cap}.")));
    }
    Ok(())
}

pub(super) fn keys_unavailable(authority: &Authority, why: impl std::fmt::Display) -> Refusal {
    Code::KeysUnavailable
        .because(format!("The keys of {} could not be fetched: {why}.", authority.issuer))
        .at_step(5)
}

pub(super) fn untrusted(issuer: &str) -> Refusal {
    Code::IssuerUntrusted
        .because(format!("{} is not an authority that this merchant trusts.", crate::text::quoted(issuer)))
}

pub(super) fn signer_of_mandates(authority: &Authority) -> Result<&Authority, Refusal> {
    if !authority.signs_mandates {
        let why = format!(
            "This merchant trusts {} for users' credentials, and not for mandates.",
            authority.issuer
        );
        return Err(Code::IssuerUntrusted.because(why));
    }
    Ok(authority)
}
