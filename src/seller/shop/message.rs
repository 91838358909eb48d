//! UCP's `messages`, and how a refusal becomes one.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::jose::json::without_nulls;
use crate::seller::{Code, Refused};

/// Something that a session's terms have to say.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Message {
    /// A warning does not stand in the way of completion.
    pub is_error: bool,
    pub code: String,
    pub path: String,
    pub content: String,
}

impl Message {
    pub fn error(code: &str, path: impl Into<String>, content: impl Into<String>) -> Self {
        Self { is_error: true, code: code.into(), path: path.into(), content: content.into() }
    }

    pub fn warning(code: &str, path: impl Into<String>, content: impl Into<String>) -> Self {
        Self { is_error: false, ..Self::error(code, path, content) }
    }

    pub fn wire(&self) -> Value {
        let (kind, severity) = if self.is_error { ("error", Some("recoverable")) } else { ("warning", None) };
        without_nulls(
            json!({"type": kind, "code": self.code, "path": self.path, "content": self.content, "severity": severity}),
        )
    }
}

/// UCP's code for a refusal that it answers with 200. `None` is a protocol error, which keeps its HTTP status.
fn business_code(code: Code) -> Option<&'static str> {
    use Code::*;
    Some(match code {
        IssuerUntrusted => "agent_missing_key",
        MandateInvalid | AuthorizationDenied => "mandate_invalid_signature",
        MandateExpired | MandateNotYetValid => "mandate_expired",
        MandateQuoteMismatch | AmountExceedsCap | CurrencyMismatch | ConstraintViolated
        | ConstraintUnresolved | BudgetExhausted | RecurrenceExceeded => "mandate_scope_mismatch",
        PaymentDeclined | InstrumentNotAccepted => "payment_failed",
        AuthorizationMissing => "unauthorized",
        MandateRequired
        | MerchantAuthorizationMissing
        | MerchantAuthorizationInvalid
        | MandateConsumed
        | MandateRevoked
        | ConfirmationRequired
        | PriceChanged
        | CheckoutIncomplete
        | CheckoutInProgress
        | PaymentAmbiguous
        | OutOfStock
        | ItemUnavailable
        | NotFound
        | CapabilitiesIncompatible => code.rule().name,
        _ => return None,
    })
}

/// The message keeps the whole refusal, with its check and its ledger entry, as the member `refusal`.
pub(super) fn of_refusal(refused: &Refused, has_checkout: bool) -> Option<Value> {
    let severity = match refused.code {
        _ if !has_checkout => "unrecoverable",
        Code::ConstraintUnresolved | Code::ConfirmationRequired => "requires_buyer_review",
        _ => "recoverable",
    };
    Some(without_nulls(json!({
        "type": "error",
        "code": business_code(refused.code)?,
        "severity": severity,
        "path": refused.body["error"]["path"],
        "content": refused.in_words(),
        "refusal": refused.body,
    })))
}

pub(super) fn is_business(code: Code) -> bool {
    business_code(code).is_some()
}
