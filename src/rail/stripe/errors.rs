//! Stripe's errors: whether each is the buyer's or the seller's to fix, and how to report it without leaking a secret.

use counterfoil_verify::text::{clipped, escaped};
use serde::Deserialize;

use crate::model::Decline;

/// The name of the form field that carries a payment method id in a charge request to Stripe.
pub(super) const PAYMENT_METHOD: &str = "payment_method";
pub(super) const SHARED_TOKEN: &str = "payment_method_data[shared_payment_granted_token]";
pub(super) const CARD_TOKEN: &str = "card[token]";

const SECRET_PREFIXES: [&str; 8] = ["sk_", "rk_", "rkcs_", "pk_", "whsec_", "spt_", "tok_", "pm_"];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StripeError {
    #[serde(rename = "type")]
    pub kind: String,
    pub code: Option<String>,
    decline_code: Option<String>,
    pub param: Option<String>,
    /// Stripe's error message. It can contain a credential, so only [`StripeError::describe`] may pass it on.
    pub message: String,
    pub payment_intent: Option<serde_json::Value>,
    /// Whether Stripe replayed this error from an earlier request with the same idempotency key.
    #[serde(skip)]
    pub is_replayed: bool,
    #[serde(skip)]
    pub request_id: Option<String>,
}

impl StripeError {
    /// Returns the decline code to show the buyer for this error.
    pub fn decline_code(&self) -> String {
        if self.is_about_a_saved_card() {
            Decline::SAVED_CARD.into()
        } else if self.is_about_the_total() {
            Decline::TOTAL_NOT_PAYABLE.into()
        } else {
            word(self.decline_code.as_ref().or(self.code.as_ref()).unwrap_or(&self.kind))
        }
    }

    /// Whether this error is a decline, which the buyer can fix with another card or another total. Otherwise the
    /// seller's request or account is at fault.
    pub fn is_a_decline(&self) -> bool {
        let code = self.code.as_deref().unwrap_or_default();
        let blames_credential = match self.param.as_deref() {
            Some(param) => {
                [PAYMENT_METHOD, SHARED_TOKEN, CARD_TOKEN].contains(&param) && !code.starts_with("parameter_")
            }
            None => {
                matches!(code, "resource_missing" | "token_already_used")
                    || code.starts_with("payment_method_")
            }
        };
        self.kind == "card_error"
            || blames_credential
            || self.is_about_a_saved_card()
            || self.is_about_the_total()
    }

    /// Whether Stripe refused the amount as too small or too large. Stripe's minimum is in the account's own currency,
    /// so only Stripe can apply it to other currencies.
    pub fn is_about_the_total(&self) -> bool {
        matches!(self.code.as_deref(), Some("amount_too_small" | "amount_too_large"))
    }

    pub fn is_about_the_buyer(&self) -> bool {
        self.param.as_deref().is_some_and(|param| param == "customer_email" || param.contains("shipping"))
    }

    /// Whether Stripe refused a saved card because the request lacks its `customer`. That field is left out on purpose,
    /// so that an agent platform cannot charge the cards saved in the merchant's account.
    fn is_about_a_saved_card(&self) -> bool {
        self.code.as_deref() == Some("parameter_missing")
            && matches!(self.param.as_deref(), Some(PAYMENT_METHOD | "customer"))
    }

    /// Describes the error for the log and the merchant. It includes Stripe's message, with secrets masked, because
    /// Stripe often gives the cause only there.
    pub fn describe(&self) -> String {
        let mut text = format!("Stripe said {}", self.decline_code());
        text.extend(self.param.as_deref().map(|param| format!(", for the param {}", word(param))));
        if !self.message.is_empty() {
            text += &format!(": {}", masked(self.message.trim_end_matches('.')));
        }
        text.extend(self.request_id.as_deref().map(|id| format!(" (request {})", word(id))));
        text
    }
}

fn word(text: &str) -> String {
    text.chars().filter(|c| c.is_ascii_alphanumeric() || "_[]".contains(*c)).take(64).collect()
}

/// Masks the keys, tokens, object ids and email addresses in a Stripe error message. Parameter names such as
/// `managed_payments` are kept.
fn masked(message: &str) -> String {
    let is_private = |word: &str| {
        let is_an_id = word.contains('_')
            && word.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase() || c == '*');
        is_an_id || word.contains('@') || SECRET_PREFIXES.iter().any(|prefix| word.starts_with(prefix))
    };
    let is_boundary = |c: char| c.is_whitespace() || "'\"`()[]:,/=".contains(c);
    let mut text = String::new();
    for piece in message.split_inclusive(is_boundary) {
        let word = piece.trim_end_matches(is_boundary);
        text += if is_private(word) { "…" } else { word };
        text += piece.strip_prefix(word).unwrap_or_default();
    }
    escaped(&clipped(&text, 400), &[]).into_owned()
}
