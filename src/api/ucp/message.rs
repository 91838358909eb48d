//! The `messages` of a UCP reply, and the conversion of a refusal to such a message.

use std::borrow::Cow;

use serde::Serialize;

use crate::api::common::refusal::RefusalBody;
use crate::model::{self, Code, Decline, Field, RefusalReply};

pub(super) const REQUIRES_REVIEW: &str = "requires_buyer_review";
pub(super) const REQUIRES_INPUT: &str = "requires_buyer_input";

#[derive(Serialize)]
pub(super) struct Message<'a> {
    code: &'a str,
    content: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<&'a Field>,
    /// How the agent platform must display the message: `disclosure` for a notice that the buyer must see.
    #[serde(skip_serializing_if = "Option::is_none")]
    presentation: Option<&'a str>,
    /// The full error body behind this message, including the authorization check that failed and the hash of the
    /// error's entry in the audit ledger.
    #[serde(skip_serializing_if = "Option::is_none")]
    refusal: Option<RefusalBody<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    severity: Option<&'a str>,
    #[serde(rename = "type")]
    kind: &'a str,
}

impl<'a> Message<'a> {
    pub fn warning(code: &'a str, content: impl Into<Cow<'a, str>>) -> Self {
        Self {
            code,
            content: content.into(),
            path: None,
            presentation: None,
            refusal: None,
            severity: None,
            kind: "warning",
        }
    }

    pub fn error(code: &'a str, severity: &'a str, content: impl Into<Cow<'a, str>>) -> Self {
        Self { severity: Some(severity), kind: "error", ..Self::warning(code, content) }
    }

    pub fn of_terms(model::Message { is_error, code, field, content }: &'a model::Message) -> Self {
        Self {
            path: Some(field),
            presentation: (code == model::Message::CONSUMER_NOTICE).then_some("disclosure"),
            ..if *is_error { Self::error(code, "recoverable", content) } else { Self::warning(code, content) }
        }
    }

    pub fn of_challenge() -> Self {
        Self::error(
            "requires_3ds",
            REQUIRES_INPUT,
            "The card's bank wants the buyer to confirm this payment. Nothing was charged.",
        )
    }

    pub fn needs_a_person(&self) -> bool {
        matches!(self.severity, Some(REQUIRES_REVIEW | REQUIRES_INPUT))
    }

    /// If only the buyer can resolve this error, appends that they can finish in the browser at `continue_url`. If
    /// `refused` is a decline that needs cardholder authentication, the message is first replaced by a 3-D Secure one.
    /// Call this only if the shop lets buyers pay on its checkout page.
    pub fn or_by_a_person(mut self, refused: Option<&RefusalReply>) -> Self {
        let decline = refused.and_then(|refused| refused.refusal.details.decline.as_ref());
        if decline.is_some_and(Decline::needs_authentication) {
            self = Self { refusal: self.refusal, ..Self::of_challenge() };
        }
        if self.needs_a_person() {
            self.content += " The buyer can finish the purchase at continue_url.";
        }
        self
    }

    /// Converts a business failure, such as a declined card, to an entry for a UCP reply's `messages`. Returns `None`
    /// for a protocol error, such as a malformed request, which is sent as an error response instead.
    pub fn of_refusal(refused: &'a RefusalReply, has_checkout: bool) -> Option<Self> {
        let severity = match refused.refusal.code {
            _ if !has_checkout => "unrecoverable",
            Code::ConstraintUnresolved | Code::ConfirmationRequired => REQUIRES_REVIEW,
            Code::BudgetExhausted if refused.refusal.details.needs_buyer => REQUIRES_REVIEW,
            _ => "recoverable",
        };
        let code = match &refused.refusal.details.decline {
            Some(decline) if decline.code == Decline::TOTAL_NOT_PAYABLE => Decline::TOTAL_NOT_PAYABLE,
            _ => business_code(refused.refusal.code)?,
        };
        let message = Self::error(code, severity, refused.in_words());
        Some(Self { path: refused.refusal.details.field.as_ref(), refusal: Some(refused.body()), ..message })
    }
}

/// Returns the UCP message code for a business failure, which UCP answers with HTTP 200. Returns `None` for a protocol
/// error, which keeps its own HTTP status.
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
        | CapabilitiesIncompatible => code.name(),
        _ => return None,
    })
}
