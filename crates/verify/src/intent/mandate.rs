//! AP2 v0.1's Intent Mandate.

use std::collections::HashSet;

use serde::Deserialize;

use super::action::Facts;
use super::finding::{Code, Findings};
use super::reading::{When, same};
use crate::text::quoted;

#[derive(Clone, Deserialize)]
pub(super) struct IntentMandate {
    pub natural_language_description: String,
    pub intent_expiry: When,
    merchants: Option<Vec<String>>,
    skus: Option<HashSet<String>>,
    requires_refundability: Option<bool>,
    user_cart_confirmation_required: Option<bool>,
}

impl IntentMandate {
    pub fn judge(&self, action: &Facts, findings: &mut Findings) {
        if self.intent_expiry.last < action.proposed_at.first {
            findings.add(Code::IntentExpired, format!("The intent ran out at {}.", self.intent_expiry.last));
        }
        let names = action.merchant_names();
        if let Some(listed) = self.merchants.as_ref().filter(|listed| !listed.is_empty())
            && !listed.iter().any(|entry| names.iter().any(|name| same(entry, name)))
        {
            findings.add(
                Code::MerchantNotAllowed,
                "The intent's merchants do not list this one's id, name or host.",
            );
        }
        if let Some(listed) = self.skus.as_ref().filter(|listed| !listed.is_empty()) {
            let unlisted = action.items.iter().find(|ids| !ids.iter().any(|id| listed.contains(id)));
            match unlisted.map(|ids| ids.first()) {
                Some(Some(id)) => findings
                    .add(Code::SkuNotAllowed, format!("The intent's skus do not list {}.", quoted(id))),
                None if !action.items.is_empty() => {}
                _ => findings.add(Code::SkuNotAllowed, "The intent lists skus, and the action names none."),
            }
        }
        let is_refundable = action.stated("refundable").map(|stated| *stated == true).min() == Some(true);
        if self.requires_refundability == Some(true) && !is_refundable {
            findings.add(Code::NotRefundable, "The intent needs a refundable offer, and this one is not.");
        }
        if self.user_cart_confirmation_required != Some(false) {
            findings.add(
                Code::ConfirmationRequired,
                "The intent does not waive the person's confirmation of the cart.",
            );
        }
    }
}
