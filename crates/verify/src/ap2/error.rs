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
    /// The format, a signature, a disclosure or a link between hops is wrong.
    Unsound,
    /// No trusted issuer signed the root, or none is trusted for a credential of its type.
    UntrustedIssuer,
    /// The mandate's `aud` does not name the expected recipient.
    WrongAudience,
    /// The mandate is bound to a different agent key than the one that presents it.
    WrongAgent,
    /// The nonce in the chain's last hop is not the expected one.
    WrongNonce,
    /// The mandates are for another checkout, amount or payee, or do not belong together.
    WrongPurchase,
    /// The `quote_hash` of a `mandate_jws` is that of another quote.
    WrongQuoteHash,
    /// The spending limit of a `mandate_jws`, an operator token or a platform is in another currency than the checkout.
    WrongCurrency,
    /// An operator token has expired.
    TokenExpired,
    /// A mandate has expired, or its last hop is stale.
    Expired,
    /// A mandate is not valid yet.
    NotYetValid,
    /// The total is above the mandate's maximum amount, such as that of a `payment.amount_range`.
    AmountAboveCap,
    /// The purchase violates a constraint or a preset claim, and no more specific kind applies.
    ConstraintViolated,
    /// A constraint is unknown or withheld, or needs history that was not given.
    ConstraintUnresolved,
    /// The mandate is single-use, and has already been used.
    Spent,
    /// This purchase would exceed a `payment.budget`.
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

    /// The code that AP2 puts in an error receipt.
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

    /// Returns the findings of the person's intents, if they are why the mandate was refused.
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
