//! The `messages` of a UCP reply, and the conversion of a refusal to such a message.

use std::borrow::Cow;

use serde::Serialize;

use crate::api::common::refusal::RefusalBody;
use crate::locale::Words;
use crate::model::{self, Code, Decline, Field, PricedCart, RefusalReply, ShopOrder};

pub(super) const REQUIRES_REVIEW: &str = "requires_buyer_review";
pub(super) const REQUIRES_INPUT: &str = "requires_buyer_input";

#[derive(Serialize)]
pub(super) struct Message<'a> {
    code: &'a str,
    content: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    image_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<Field>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
}

impl<'a> Message<'a> {
    pub fn warning(code: &'a str, content: impl Into<Cow<'a, str>>) -> Self {
        Self {
            code,
            content: content.into(),
            image_url: None,
            url: None,
            path: None,
            presentation: None,
            refusal: None,
            severity: None,
            kind: "warning",
        }
    }

    pub fn info(code: &'a str, content: String) -> Self {
        Self { kind: "info", ..Self::warning(code, content) }
    }

    pub fn error(code: &'a str, severity: &'a str, content: impl Into<Cow<'a, str>>) -> Self {
        Self { severity: Some(severity), kind: "error", ..Self::warning(code, content) }
    }

    /// Returns a warning that a platform must show to the buyer.
    pub fn disclosure(
        code: &'a str,
        content: String,
        url: Option<String>,
        image_url: Option<String>,
    ) -> Self {
        Self { presentation: Some("disclosure"), url, image_url, ..Self::warning(code, content) }
    }

    pub fn about(self, field: Field) -> Self {
        Self { path: Some(field), ..self }
    }

    /// Converts one of the messages of `priced`. With `t`, it is worded for a person who speaks that language.
    pub fn of_terms(message: &'a model::Message, priced: &PricedCart, t: Option<&Words>) -> Self {
        let model::Message { is_error, code, field, content, .. } = message;
        if code == model::Message::CHECKOUT_EXISTS {
            return Self::info(code, content.clone());
        }
        let content = t.map_or(Cow::from(content), |t| t.problem(message, priced).into());
        let severity = if *field == Field::CONSENT { REQUIRES_REVIEW } else { "recoverable" };
        Self {
            presentation: (code == model::Message::CONSUMER_NOTICE).then_some("disclosure"),
            ..if *is_error { Self::error(code, severity, content) } else { Self::warning(code, content) }
        }
        .about(field.clone())
    }

    /// Puts a refusal or an obstacle in the buyer's language, if it is one that an agent would show them.
    pub fn translated(self, t: Option<&Words>, has_page: bool) -> Self {
        let Some(t) = t else { return self };
        let mut content = match self.code {
            "requires_3ds" => t.say("agent-confirm-card").to_string(),
            "payment_failed" => format!("{}. {}", t.say("pay-declined"), t.text_of("pay-declined")),
            "price_changed" => t.say("agent-changed").into(),
            "out_of_stock" | "item_unavailable" => t.say("problem-short").into(),
            "checkout_in_progress" | "payment_ambiguous" => t.text_of("order-paying").into(),
            _ if self.needs_a_person() => t.say("agent-review").into(),
            _ => return self,
        };
        if has_page && self.needs_a_person() {
            content = format!("{content} {}", t.say("agent-finish"));
        }
        Self { content: content.into(), ..self }
    }

    /// Tells the agent of the order that its buyer placed at the shop's own checkout. `priced` is the agent's checkout.
    pub fn of_shop_order(ShopOrder { number, total, is_paid }: &ShopOrder, priced: &PricedCart) -> Self {
        let (code, state) =
            if *is_paid { ("paid_at_shop", "has paid") } else { ("ordered_at_shop", "has yet to pay") };
        let mut content = format!(
            "The buyer placed order {number} at the shop's own checkout, with no mandate, and {state} {total}."
        );
        if (total.minor(), total.currency()) != (priced.total(), priced.currency) {
            content += " That order's terms differ from this checkout's.";
        }
        Self::info(code, content)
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
        Some(Self { path: refused.refusal.details.field.clone(), refusal: Some(refused.body()), ..message })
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
