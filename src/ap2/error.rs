use std::fmt;

use crate::jose::Untimely;

/// Why a pair of mandates was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What went wrong, in more detail than AP2's own three error codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The format, a signature, a disclosure or a link between hops is wrong.
    Unsound,
    /// No trusted issuer signed the root, or none is trusted for a credential of its type.
    UntrustedIssuer,
    /// The last hop is addressed to someone else.
    WrongAudience,
    /// The last hop answers another nonce.
    WrongNonce,
    /// The mandates are for another checkout, amount or payee, or do not belong together.
    WrongPurchase,
    /// A mandate has expired, or its last hop is stale.
    Expired,
    /// A mandate is not valid yet.
    NotYetValid,
    /// The amount is above the maximum of a `payment.amount_range`.
    AmountAboveCap,
    /// Another constraint, or a preset claim, does not hold.
    ConstraintViolated,
    /// A constraint is unknown or withheld, or needs history that was not given.
    ConstraintUnresolved,
    /// The mandate buys once, and has.
    Spent,
    /// This purchase would pass a `payment.budget`.
    BudgetExhausted,
    /// It is too soon, or too often, for a `payment.agent_recurrence`.
    RecurrenceExceeded,
}

impl ErrorKind {
    pub(super) fn of(untimely: Untimely) -> Self {
        match untimely {
            Untimely::Expired(_) => Self::Expired,
            Untimely::Early(_) => Self::NotYetValid,
        }
    }

    pub(crate) fn because(self, message: impl Into<String>) -> Error {
        Error { kind: self, message: message.into() }
    }
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The code that AP2 puts in an error receipt.
    pub fn code(&self) -> &'static str {
        use ErrorKind::*;
        match self.kind {
            Unsound | UntrustedIssuer | WrongAudience | WrongNonce | Expired | NotYetValid => {
                "invalid_credential"
            }
            WrongPurchase | AmountAboveCap | ConstraintViolated | Spent | BudgetExhausted
            | RecurrenceExceeded => "invalid_mandate",
            ConstraintUnresolved => "unresolved_constraint",
        }
    }

    /// Says where in the pair the trouble is.
    pub(super) fn within(self, place: impl fmt::Display) -> Self {
        Self { kind: self.kind, message: format!("{place}: {}", self.message) }
    }
}

pub(super) fn unsound(why: impl fmt::Display) -> Error {
    ErrorKind::Unsound.because(why.to_string())
}

impl From<crate::jose::Error> for Error {
    fn from(error: crate::jose::Error) -> Self {
        unsound(error)
    }
}
