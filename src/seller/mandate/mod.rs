//! The kinds of authorization. Each answers checks 6 to 8 in its own way, and becomes one [`Grant`].

mod ap2;
mod evidence;
mod jws;
mod platform;
mod token;

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub(crate) use self::ap2::Ap2Mandate;
pub(crate) use evidence::{Evidence, Signed};
pub(crate) use jws::JwsMandate;
pub(crate) use platform::PlatformWord;
pub(crate) use token::OperatorToken;

use super::caller::Caller;
use super::{Code, Refusal};
use crate::ap2::{Allowance, Checkout, Instrument};
use crate::id::MandateId;
use crate::intent::Intent;
use crate::jose::Digest;
use crate::money::Money;
use crate::trust::{Authority, Trust};

/// An authorization that has passed check 5.
pub(crate) trait Mandate: Send + Sync {
    fn check_audience(&self, seller_names: &[&str]) -> Result<(), Refusal>;
    fn check_holder(&self, caller: &Caller, trust: &Trust) -> Result<(), Refusal>;
    fn check_binding(&self, checkout: &Checkout) -> Result<(), Refusal>;
    fn check_terms(&self, checkout: &Checkout, now: Timestamp) -> Result<(), Refusal>;

    /// Whether it could have bought anything before that second.
    fn may_predate(&self, seconds: i64) -> bool;

    /// What a purchase under it is counted against.
    fn allowances(&self) -> Vec<Allowance>;
    /// The one key that may present it, if it names one.
    fn holder(&self) -> Option<Digest>;
    /// Who allowed what, in sentences for a dispute.
    fn story(&self, issuer: &str) -> Vec<String>;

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

/// An authorization as the store and the rail see it, whatever its kind.
pub(crate) struct Grant {
    pub issuer: String,
    /// The same for the same mandates under the same key, which is what makes a call a repeat.
    pub holder: Digest,
    pub allowances: Vec<Allowance>,
    pub quotas: Vec<Quota>,
    pub instrument: Option<Instrument>,
    pub instrument_is_vouched: bool,
    /// Whom check 10 asks, and about which id.
    pub revocable: Vec<(Arc<Authority>, String)>,
    pub ap2: Option<Ap2Citations>,
    pub evidence: Evidence,
}

/// A daily count that the merchant sets, whatever the mandate says.
pub(crate) struct Quota {
    pub id: MandateId,
    pub max: u64,
    pub counts: String,
    pub survives_decline: bool,
}

/// How receipts and the store refer to a pair's closed mandates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ap2Citations {
    pub checkout: Digest,
    pub payment: Digest,
    pub closing: MandateId,
}

/// The identity of a token that has a `jti`.
fn identity(issuer: &str, jti: &str) -> MandateId {
    MandateId(Digest::of(format!("{issuer}\n{jti}")).to_string())
}

fn check_currency(cap: Money, checkout: &Checkout) -> Result<(), Refusal> {
    let (found, expected) = (cap.currency(), checkout.total().currency());
    if found != expected {
        return Err(
            Code::CurrencyMismatch.because(format!("The authorization is in {found}; expected {expected}."))
        );
    }
    Ok(())
}

pub(super) fn check_cap(cap: Money, whose: &str, checkout: &Checkout) -> Result<(), Refusal> {
    let total = checkout.total();
    if !total.is_within(cap) {
        return Err(Code::AmountExceedsCap.because(format!("The total is {total}; {whose} allows {cap}.")));
    }
    Ok(())
}

fn keys_unavailable(authority: &Authority, why: impl std::fmt::Display) -> Refusal {
    Code::KeysUnavailable
        .because(format!("The keys of {} could not be fetched: {why}.", authority.issuer))
        .at_step(5)
}

fn untrusted(issuer: &str) -> Refusal {
    Code::IssuerUntrusted
        .because(format!("{} is not an authority that this merchant trusts.", crate::text::quoted(issuer)))
}
