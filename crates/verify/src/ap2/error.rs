//! The error that is returned when a mandate is refused, and its mapping to AP2's error codes.

use std::fmt;

use crate::intent::Judgment;
use crate::jose::Untimely;

/// Why a mandate was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    judgment: Option<Box<Judgment>>,
}

/// What went wrong, in more detail than AP2's own three error codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The mandate is malformed, or a signature, an SD-JWT disclosure or the hash that links two of its tokens is
    /// invalid.
    Unsound,
    /// The mandate, or the user's credential behind it, has no trusted issuer. A credential's issuer must be trusted
    /// for that type of credential.
    UntrustedIssuer,
    /// The mandate's `aud` does not name the expected recipient.
    WrongAudience,
    /// The mandate is bound to a different agent key than the one that presents it.
    WrongAgent,
    /// The nonce that the agent signed when presenting the mandate is not the expected one.
    WrongNonce,
    /// The mandates are for another checkout, amount or payee, or do not belong together.
    WrongPurchase,
    /// A single-JWS mandate (`mandate_jws`) was signed for another quote: its `quote_hash` does not match.
    WrongQuoteHash,
    /// The spending limit and the checkout are in different currencies. The limit is that of a single-JWS mandate
    /// (`mandate_jws`), an operator token or an agent platform.
    WrongCurrency,
    /// An operator token (a spending token that the seller issued) has expired.
    TokenExpired,
    /// A mandate has expired, or the last signature in its chain is too old.
    Expired,
    /// A mandate is not valid yet.
    NotYetValid,
    /// The total is above the mandate's maximum amount, such as that of a `payment.amount_range`.
    AmountAboveCap,
    /// The purchase violates a mandate's constraint, or differs from a value that the mandate fixed in advance. Used
    /// when no more specific kind applies.
    ConstraintViolated,
    /// A mandate's constraint cannot be evaluated: it is unknown, was hidden by the agent, or needs a purchase history
    /// that was not supplied.
    ConstraintUnresolved,
    /// The mandate is single-use, and has already been used.
    Spent,
    /// This purchase would take the mandate's total spending above its budget (`payment.budget`).
    BudgetExhausted,
    /// The purchase comes too soon after the last one, or exceeds the number that a `payment.agent_recurrence` allows.
    RecurrenceExceeded,
}

impl ErrorKind {
    pub(crate) fn of(untimely: Untimely) -> Self {
        match untimely {
            Untimely::Expired(_) => Self::Expired,
            Untimely::Early(_) => Self::NotYetValid,
        }
    }

    pub(crate) fn because(self, message: impl Into<String>) -> Error {
        Error { kind: self, message: message.into(), judgment: None }
    }
}

impl Error {
    /// Returns the category of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Returns the AP2 error code that reports this failure in a receipt, such as `invalid_mandate`.
    pub fn code(&self) -> &'static str {
        use ErrorKind::*;
        match self.kind {
            Unsound | UntrustedIssuer | WrongAudience | WrongAgent | WrongNonce | Expired | TokenExpired
            | NotYetValid => "invalid_credential",
            WrongPurchase | WrongQuoteHash | WrongCurrency | AmountAboveCap | ConstraintViolated | Spent
            | BudgetExhausted | RecurrenceExceeded => "invalid_mandate",
            ConstraintUnresolved => "unresolved_constraint",
        }
    }

    /// Returns the result of checking the buyer's spending rules (intents), if those rules caused the refusal.
    pub fn judgment(&self) -> Option<&Judgment> {
        self.judgment.as_deref()
    }

    pub(crate) fn with_judgment(self, judgment: Judgment) -> Self {
        Self { judgment: Some(judgment.into()), ..self }
    }

    /// Prefixes the message with `place`, the part of the mandate chains that the error is about.
    pub(super) fn within(self, place: impl fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }
}

pub(crate) fn unsound(why: impl fmt::Display) -> Error {
    ErrorKind::Unsound.because(why.to_string())
}

impl From<crate::jose::Error> for Error {
    fn from(error: crate::jose::Error) -> Self {
        unsound(error)
    }
}

impl crate::report::Failure for Error {
    fn ap2_error(&self) -> Option<&'static str> {
        Some(self.code())
    }
}
