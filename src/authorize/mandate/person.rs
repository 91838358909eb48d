//! A person who has paid on the rail's page. There is no mandate: the rail's authorization is their consent.

use jiff::Timestamp;

use super::Mandate;
use crate::ap2::{Allowance, Checkout};
use crate::jose::{Digest, PublicKey};
use crate::model::{Code, Grant, PersonAuthorization, Refusal, SignedAuthorization};
use crate::trust::Trust;

impl PersonAuthorization {
    pub fn as_mandate(&self) -> (Box<dyn Mandate>, Grant) {
        let grant = Grant {
            issuer: String::new(),
            repeat_key: Digest::of(format!("person {}", self.attempt_id)),
            allowances: Vec::new(),
            quotas: Vec::new(),
            instrument: None,
            instrument_is_vouched: false,
            revocable: Vec::new(),
            ap2: None,
            evidence: SignedAuthorization::Person { person: self.clone() },
        };
        (Box::new(self.clone()), grant)
    }
}

/// The seller read it from its own account at the rail, which settles its audience, holder and time.
impl Mandate for PersonAuthorization {
    fn check_audience(&self, _: &[&str]) -> Result<(), Refusal> {
        Ok(())
    }

    fn check_holder(&self, _: Option<&PublicKey>, _: &Trust) -> Result<(), Refusal> {
        Ok(())
    }

    fn check_binding(&self, checkout: &Checkout) -> Result<(), Refusal> {
        let (authorized, total) = (self.amount, checkout.total());
        if authorized != total || (total.minor() > 0 && self.payment_intent.is_none()) {
            return Err(Code::MandateQuoteMismatch
                .because(format!("The person authorized {authorized}; expected {total}.")));
        }
        Ok(())
    }

    fn check_terms(&self, _: &Checkout, _: Timestamp) -> Result<(), Refusal> {
        Ok(())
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

    fn describe(&self, _: &str) -> Vec<String> {
        let Some(payment) = &self.payment_intent else {
            return vec!["There was no mandate, and nothing to pay. Someone who had the checkout's link placed the order on the shop's own page.".into()];
        };
        vec![
            format!("A person finished the checkout on the shop's own page, and authorized {} on the payment processor's page, as {payment}.", self.amount),
            "There was no mandate, and no agent paid. This is the seller's own record, which the processor can confirm.".into(),
        ]
    }
}
