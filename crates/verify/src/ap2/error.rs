//! The error that is returned when a mandate is refused, and its mapping to AP2's error codes.

use std::borrow::Cow;
use std::fmt;

use crate::intent::Judgment;
use crate::jose::Untimely;
use crate::money::Money;

/// Why a mandate was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    cause: Box<Cause>,
    judgment: Option<Box<Judgment>>,
}

/// Why a mandate was refused, in a form that is safe to publish. Unlike the error's message, it repeats no text from
/// the mandate.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cause {
    /// A fixed sentence, filled in with amounts, times and the seller's own values.
    pub sentence: String,
    /// The constraint that was broken, such as `payment.amount_range`.
    pub constraint: Option<&'static str>,
    /// The most that the constraint allows.
    pub limit: Option<Money>,
    /// What earlier purchases have spent of `limit`, if it is a budget.
    pub spent: Option<Money>,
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

    /// Creates an error. A string literal is its own cause. A formatted message may repeat the mandate's text, so it
    /// gets this kind's general cause, which [`Error::caused`] can replace.
    pub(crate) fn because(self, message: impl Into<Cow<'static, str>>) -> Error {
        match message.into() {
            Cow::Borrowed(fixed) => self.stating(fixed.into()),
            Cow::Owned(message) => self.stating(message).caused(self.general_cause()),
        }
    }

    /// Creates an error whose message has only numbers, times and the verifier's own words, and so is its own cause.
    pub(crate) fn stating(self, message: String) -> Error {
        let cause = Box::new(Cause { sentence: message.clone(), ..Cause::default() });
        Error { kind: self, message, cause, judgment: None }
    }

    fn general_cause(self) -> &'static str {
        match self {
            Self::Unsound => "it is malformed, or a signature or a hash in it is wrong",
            Self::UntrustedIssuer => "its issuer is not trusted",
            Self::WrongAudience => "it is addressed to another seller",
            Self::WrongAgent => "it is for another agent's key",
            Self::WrongNonce => "its nonce is not this checkout's id",
            Self::WrongPurchase => "it is for another purchase",
            Self::WrongQuoteHash => "its quote_hash is not this quote's",
            Self::WrongCurrency => "it is in another currency",
            Self::TokenExpired | Self::Expired => "it has expired",
            Self::NotYetValid => "it is not valid yet",
            Self::AmountAboveCap | Self::BudgetExhausted => "the total is above its limit",
            Self::ConstraintViolated => "the purchase is not one that it allows",
            Self::ConstraintUnresolved => "it has a limit that cannot be evaluated",
            Self::Spent | Self::RecurrenceExceeded => "it has been used as often as it allows",
        }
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

    /// Returns the reason in a form that is safe to publish.
    pub fn cause(&self) -> &Cause {
        &self.cause
    }

    pub(crate) fn caused(mut self, sentence: impl Into<String>) -> Self {
        self.cause.sentence = sentence.into();
        self
    }

    pub(crate) fn of_constraint(mut self, name: &'static str) -> Self {
        self.cause.constraint = Some(name);
        self
    }

    pub(crate) fn over(mut self, limit: Money, spent: Option<Money>) -> Self {
        (self.cause.limit, self.cause.spent) = (Some(limit), spent);
        self
    }

    pub(crate) fn with_judgment(self, judgment: Judgment) -> Self {
        Self { judgment: Some(judgment.into()), ..self }
    }

    /// Prefixes the message with `place`, the part of the mandate chains that the error is about.
    pub(super) fn within(mut self, place: impl fmt::Display) -> Self {
        self.cause.sentence = format!("{place}: {}", self.cause.sentence);
        Self { message: format!("{place}: {}", self.message), ..self }
    }
}

pub(crate) fn unsound(why: impl Into<Cow<'static, str>>) -> Error {
    ErrorKind::Unsound.because(why)
}

/// Returns the error for a mandate that is unsound for another error's reason.
pub(crate) fn unreadable(error: impl fmt::Display) -> Error {
    unsound(error.to_string())
}

pub(crate) fn bad_signature(error: impl fmt::Display) -> Error {
    unreadable(error).caused("its signature does not verify")
}

impl From<crate::jose::Error> for Error {
    fn from(error: crate::jose::Error) -> Self {
        unreadable(error)
    }
}

impl crate::report::Failure for Error {
    fn ap2_error(&self) -> Option<&'static str> {
        Some(self.code())
    }
}
