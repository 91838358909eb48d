//! A listed platform's own word that the person agreed, where the merchant accepts that.

use jiff::Timestamp;

use super::terms::{Mandate, check_cap, check_currency};
use crate::ap2::{Allowance, Checkout, Instrument};
use crate::id::MandateId;
use crate::jose::{Digest, PublicKey};
use crate::model::{Grant, PlatformAuthorization, Quota, QuotaLimit, Refusal, SignedAuthorization};
use crate::money::Money;
use crate::trust::Trust;

/// It covers the platform's word and the mandates that the platform signs itself, since both rest on its key alone.
pub(in crate::authorize) fn daily_quota(profile_url: &str, cap: Money, now: Timestamp) -> Quota {
    let id = MandateId(format!("platforms/{}/{}", crate::clock::day(now), Digest::of(profile_url)));
    Quota { id, limit: QuotaLimit::Amount(cap), survives_decline: false }
}

impl PlatformAuthorization {
    pub fn as_mandate(&self, instrument: Option<Instrument>) -> (Box<dyn Mandate>, Grant) {
        let grant = Grant {
            issuer: self.profile_url.to_string(),
            repeat_key: Digest::of(format!("platform {}", self.profile_url)),
            allowances: Vec::new(),
            quotas: Vec::new(),
            instrument,
            instrument_is_vouched: true,
            revocable: Vec::new(),
            ap2: None,
            evidence: SignedAuthorization::Platform { platform: self.clone() },
        };
        (Box::new(self.clone()), grant)
    }
}

/// The platform authenticated this very call, so check 3 has settled its audience, holder and time.
impl Mandate for PlatformAuthorization {
    fn check_audience(&self, _: &[&str]) -> Result<(), Refusal> {
        Ok(())
    }

    fn check_holder(&self, _: Option<&PublicKey>, _: &Trust) -> Result<(), Refusal> {
        Ok(())
    }

    fn check_binding(&self, checkout: &Checkout) -> Result<(), Refusal> {
        check_currency(self.cap, checkout)
    }

    fn check_terms(&self, checkout: &Checkout, _: Timestamp) -> Result<(), Refusal> {
        check_cap(self.cap, "this merchant, without AP2,", checkout)
    }

    fn may_predate(&self, _: i64) -> bool {
        false
    }

    fn allowances(&self) -> Vec<Allowance> {
        Vec::new()
    }

    fn holder(&self) -> Option<Digest> {
        None
    }

    fn describe(&self, issuer: &str) -> Vec<String> {
        vec![
            format!("The platform {issuer} completed the checkout on its own word, which the merchant accepts up to {}.", self.cap),
            "That the platform authenticated the call is the seller's own record. Nobody signed a mandate for a person.".into(),
        ]
    }
}
