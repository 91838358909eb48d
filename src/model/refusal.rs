//! Refusals: the errors that are returned to callers, and the conversions that produce them.

use std::borrow::Cow;

use counterfoil_verify::ap2::{self, ErrorKind};
use counterfoil_verify::id::EntryHash;
use counterfoil_verify::jose;
use counterfoil_verify::ledger::timestamp;
use serde::{Deserialize, Serialize};

use super::diagnosis::sentence;
use super::id::{CorrelationId, RequestId};
use super::{Attempt, Call, Cause, Code, Decline, Field, PayResult, Sale};
use counterfoil_verify::money::Money;

/// An error returned to a caller, with its reason code and message. Any stage of a request can produce one.
#[derive(Clone, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Refusal {
    pub code: Code,
    pub step: Option<u8>,
    pub message: String,
    pub details: Box<Details>,
}

/// The optional details of an error that is returned to a caller (a refusal).
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Details {
    /// The hash of the ledger entry that records this refusal, once that has been written.
    pub audit_hash: Option<EntryHash>,
    /// Advice to the caller on how to fix this error. If set, it replaces the error code's default advice.
    pub remedy: Option<String>,
    pub field: Option<Field>,
    pub first_use: Option<FirstUse>,
    pub findings: Option<Vec<Finding>>,
    /// The merchant's questions that an Intent Mandate has left open.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<counterfoil_verify::intent::Question>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<SkuChoice>,
    pub decline: Option<Decline>,
    pub checkout_receipt: Option<String>,
    /// Whether the purchase can go ahead only if the human buyer pays for it directly, rather than through the agent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_buyer: bool,
    /// The earlier sale, if the request was refused because it repeats a completed purchase.
    #[serde(skip)]
    pub original: Option<Sale>,
    /// The error code to put in the signed rejection receipt of the Agent Payments Protocol (AP2), if verifying the
    /// buyer's authorization produced one.
    #[serde(skip)]
    pub ap2_error: Option<&'static str>,
    #[serde(skip)]
    pub cause: Cause,
}

/// An item that a person may put in an Intent Mandate's `skus`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SkuChoice {
    pub sku: String,
    pub title: String,
    /// The price, in minor units.
    pub amount: u64,
}

/// The time and request id of the earlier payment attempt that already used a quote or a mandate (a
/// signed spending permission).
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FirstUse {
    at: String,
    request_id: RequestId,
}

/// One result of checking a purchase against the buyer's signed spending rules (intent).
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub code: String,
    pub decision: String,
    pub message: String,
}

/// An error to return to a caller, with the ids of the request that it answers.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RefusalReply {
    pub refusal: Refusal,
    pub request_id: RequestId,
    pub correlation_id: Option<CorrelationId>,
}

/// Prints only the reason code, because the message and details can contain buyer data that must stay out of logs.
impl std::fmt::Debug for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.code.name())
    }
}

impl Code {
    /// Creates a refusal. A string literal is also the cause that the ledger records. A formatted message may repeat
    /// the caller's text, so it gets this code's general cause, which [`Refusal::caused`] can replace.
    pub fn because(self, message: impl Into<Cow<'static, str>>) -> Refusal {
        let message = message.into();
        let sentence = if let Cow::Borrowed(fixed) = message { fixed } else { self.general_cause() };
        let step = self.rule().steps.first().copied().flatten();
        Refusal { code: self, step, message: message.into(), details: Box::default() }.caused(sentence)
    }

    /// Creates a refusal whose message has only figures and the seller's own values, so that the ledger records it whole.
    pub fn stating(self, message: String) -> Refusal {
        self.because(message.clone()).caused(message)
    }
}

impl Refusal {
    /// Sets the sentence that the ledger records. It must have none of the caller's text.
    pub fn caused(self, sentence: impl Into<Cow<'static, str>>) -> Self {
        self.with(|details| details.cause.sentence = sentence.into())
    }

    /// Records that the purchase would pass `limit`, of which earlier purchases have used `spent`.
    pub fn over(self, constraint: &'static str, limit: Money, spent: Option<Money>) -> Self {
        self.with(|details| {
            let cause = &mut details.cause;
            (cause.constraint, cause.limit, cause.spent) = (Some(constraint), Some(limit), spent);
        })
    }

    pub fn invalid(why: impl std::fmt::Display) -> Self {
        Code::RequestInvalid.because(format!("The request is not usable: {why}."))
    }

    pub fn crashed() -> Self {
        Code::InternalError.because("The seller failed while answering.")
    }

    pub fn paid_at_the_shop() -> Self {
        Code::MandateRequired
            .because("This shop takes payments only at its own checkout.")
            .remedied("Send the buyer to the checkout's continue_url.")
    }

    pub fn being_paid() -> Self {
        Code::CheckoutInProgress.because("This purchase is being paid right now.")
    }

    pub fn key_conflict() -> Self {
        Code::IdempotencyConflict.because("This idempotency key was used for another request.")
    }

    /// Records which of the numbered purchase authorization checks (1 to 10) raised this error, for error codes that
    /// more than one check can produce.
    pub fn at_step(self, step: u8) -> Self {
        Self { step: Some(step), ..self }
    }

    pub fn outside_checks(self) -> Self {
        Self { step: None, ..self }
    }

    pub fn with(mut self, detail: impl FnOnce(&mut Details)) -> Self {
        detail(&mut self.details);
        self
    }

    pub fn remedied(self, remedy: &str) -> Self {
        self.with(|details| details.remedy = Some(remedy.into()))
    }

    pub fn about(self, field: Field) -> Self {
        self.with(|details| details.field = Some(field))
    }

    /// Returns the error code for the signed rejection receipt of the Agent Payments Protocol (AP2). Unless the
    /// verifier supplied one, it is `invalid_mandate` for the checks of the purchase's terms (7 and later), and
    /// otherwise `invalid_credential`.
    pub fn ap2_error(&self) -> &'static str {
        self.details.ap2_error.unwrap_or(if self.step < Some(7) {
            "invalid_credential"
        } else {
            "invalid_mandate"
        })
    }

    pub fn remedy(&self) -> &str {
        self.details.remedy.as_deref().unwrap_or(self.code.rule().remedy)
    }

    /// Whether this error still has to be recorded in the ledger. False if it is already recorded,
    /// for load shedding and database outages, and for an unknown payment outcome, which must reach
    /// the caller even if the ledger is unwritable.
    pub fn needs_entry(&self) -> bool {
        use Code::*;
        self.details.audit_hash.is_none()
            && !matches!(self.code, RateLimited | Overloaded | StoreUnavailable | PaymentAmbiguous)
    }

    pub fn answering(self, call: &Call) -> RefusalReply {
        RefusalReply {
            refusal: self,
            request_id: call.request_id.clone(),
            correlation_id: Some(call.correlation_id.clone()),
        }
    }

    /// Wraps the refusal in a reply with no correlation id, for a request that is not part of a purchase.
    pub fn unrecorded(self, request_id: &RequestId) -> RefusalReply {
        RefusalReply { refusal: self, request_id: request_id.clone(), correlation_id: None }
    }
}

impl From<&Attempt> for FirstUse {
    fn from(attempt: &Attempt) -> Self {
        Self { at: timestamp(attempt.at), request_id: attempt.details.call.request_id.clone() }
    }
}

impl PayResult {
    /// Returns the sale if this request made it, and converts every other outcome into the refusal
    /// to send to the buyer.
    pub fn or_refusal(self) -> Result<Sale, Refusal> {
        let (refusal, entry) = match self {
            Self::Paid(sale) => return Ok(sale),
            Self::AlreadyPaid(sale) => {
                let refusal = Code::MandateConsumed.because("This purchase has been made already.");
                let first_use = (&sale.attempt).into();
                (
                    refusal.with(|details| {
                        (details.first_use, details.original) = (Some(first_use), Some(sale))
                    }),
                    None,
                )
            }
            Self::Declined(decline, entry) => (decline.into(), entry),
            Self::NotTaken(entry) => (
                Code::RailUnavailable
                    .because("The payment processor did not take the request. It is not your card."),
                entry,
            ),
            Self::Pending(entry) => {
                (Code::PaymentAmbiguous.because("It is not yet known whether the payment was made."), entry)
            }
        };
        Err(refusal.with(|details| details.audit_hash = entry))
    }
}

impl From<Decline> for Refusal {
    fn from(decline: Decline) -> Self {
        let refusal = Code::PaymentDeclined.because(format!("The payment was declined: {}.", decline.code));
        let refusal = match decline.code.as_str() {
            Decline::SAVED_CARD => refusal.remedied("A card that is saved at this merchant is never charged. Pay with a shared payment token (spt_…)."),
            Decline::TOTAL_NOT_PAYABLE => refusal.remedied("The payment processor takes no payment of this size, with any card. Change the order's total."),
            code if code.starts_with(Decline::SHARED_TOKEN) => refusal.remedied("Get a new shared payment token that covers the total, in its currency."),
            _ => refusal,
        };
        refusal.with(|details| details.decline = Some(decline))
    }
}

impl From<ap2::Error> for Refusal {
    fn from(error: ap2::Error) -> Self {
        let code = match error.kind() {
            ErrorKind::UntrustedIssuer => Code::IssuerUntrusted,
            ErrorKind::WrongAudience | ErrorKind::WrongAgent => Code::AuthorizationDenied,
            ErrorKind::WrongNonce | ErrorKind::WrongPurchase => Code::MandateQuoteMismatch,
            ErrorKind::WrongQuoteHash => Code::QuoteHashMismatch,
            ErrorKind::WrongCurrency => Code::CurrencyMismatch,
            ErrorKind::TokenExpired => Code::TokenInvalid,
            ErrorKind::Expired => Code::MandateExpired,
            ErrorKind::NotYetValid => Code::MandateNotYetValid,
            ErrorKind::AmountAboveCap => Code::AmountExceedsCap,
            ErrorKind::ConstraintViolated => Code::ConstraintViolated,
            ErrorKind::ConstraintUnresolved => Code::ConstraintUnresolved,
            ErrorKind::Spent => Code::MandateConsumed,
            ErrorKind::BudgetExhausted => Code::BudgetExhausted,
            ErrorKind::RecurrenceExceeded => Code::RecurrenceExceeded,
            _ => Code::MandateInvalid,
        };
        code.because(sentence(&error)).with(|details| {
            (details.ap2_error, details.cause) = (Some(error.code()), error.cause().into());
        })
    }
}

impl From<jose::Error> for Refusal {
    fn from(error: jose::Error) -> Self {
        tracing::error!(%error, "signing failed");
        Code::InternalError.because("The seller could not sign its answer.")
    }
}
