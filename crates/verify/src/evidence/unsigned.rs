//! The two authorizations that are not signed mandates. The seller's own records are their only proof.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::ap2::{Checkout, Error, ErrorKind};
use crate::mandate::{Checklist, Checks, Mandate, Recipient, Signed};
use crate::money::Money;

/// A record that an agent platform which the merchant trusts completed a checkout without the buyer's signed permission
/// (mandate). The merchant allows this up to a limit.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlatformAuthorization {
    /// The most that the merchant lets this agent platform spend on one purchase.
    pub cap: Money,
    /// The URL that identifies the agent platform: that of its profile document in the Universal Commerce Protocol
    /// (UCP).
    pub profile_url: String,
}

/// A record that a person paid on the payment processor's hosted page, so that no agent needed permission to pay.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PersonAuthorization {
    /// The amount that the person authorized, as reported by the payment processor.
    pub amount: Money,
    /// The seller's id for this attempt to pay.
    pub attempt_id: String,
    /// The processor's id for the payment. `None` if there was nothing to pay.
    pub payment_intent: Option<String>,
}

impl PlatformAuthorization {
    /// Wraps this authorization so that it goes through the same checks as a signed one. The caller must have
    /// authenticated the agent platform, since there is no signature to verify.
    pub fn into_mandate(self) -> Signed {
        Signed::new(self).into_any()
    }
}

impl PersonAuthorization {
    /// Wraps this authorization so that it goes through the same checks as a signed one. The caller must have read the
    /// payment from the payment processor, since there is no signature to verify.
    pub fn into_mandate(self) -> Signed {
        Signed::new(self).into_any()
    }
}

impl Mandate for PlatformAuthorization {}

impl Checks for PlatformAuthorization {
    /// Always passes: the agent platform authenticated the request itself, so there is no audience or agent key to
    /// check.
    fn check_recipient(&self, _: &Recipient, _: &Checklist) -> Result<(), Error> {
        Ok(())
    }

    fn check_binding(&self, _: &Recipient, checkout: &Checkout, _: &Checklist) -> Result<(), Error> {
        checkout.check_currency(self.cap)
    }

    fn check_terms(&self, checkout: &Checkout, _: Timestamp, _: &Checklist) -> Result<(), Error> {
        checkout
            .check_cap(self.cap, "this merchant, without AP2,")
            .map_err(|error| error.of_constraint("max_amount_without_ap2"))
    }

    fn describe(&self, [issuer, _]: [&str; 2]) -> Vec<String> {
        vec![
            format!("The platform {issuer} completed the checkout on its own word, which the merchant accepts up to {}.", self.cap),
            "That the platform authenticated the call is the seller's own record. Nobody signed a mandate for a person.".into(),
        ]
    }
}

impl Mandate for PersonAuthorization {}

/// Checks a payment that a person made on the hosted page. The seller read it from its own account at the payment
/// processor, so only the amount is left to check.
impl Checks for PersonAuthorization {
    fn check_recipient(&self, _: &Recipient, _: &Checklist) -> Result<(), Error> {
        Ok(())
    }

    fn check_binding(&self, _: &Recipient, checkout: &Checkout, _: &Checklist) -> Result<(), Error> {
        let total = checkout.total();
        if self.amount != total || (total.minor() > 0 && self.payment_intent.is_none()) {
            return Err(ErrorKind::WrongPurchase
                .stating(format!("the person authorized {}; expected {total}", self.amount)));
        }
        Ok(())
    }

    fn check_terms(&self, _: &Checkout, _: Timestamp, _: &Checklist) -> Result<(), Error> {
        Ok(())
    }

    fn describe(&self, _: [&str; 2]) -> Vec<String> {
        let Some(payment) = &self.payment_intent else {
            return vec!["There was no mandate, and nothing to pay. Someone who had the checkout's link placed the order on the shop's own page.".into()];
        };
        vec![
            format!("A person finished the checkout on the shop's own page, and authorized {} on the payment processor's page, as {payment}.", self.amount),
            "There was no mandate, and no agent paid. This is the seller's own record, which the processor can confirm.".into(),
        ]
    }
}
