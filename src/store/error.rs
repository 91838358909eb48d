//! The store's error type, and its conversion to a refusal for callers.

use crate::model::{Code, Refusal};

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("too many writes are waiting")]
    Overloaded,
    /// The database or the connection failed. A commit that fails with this error may still have succeeded.
    #[error("the store failed: {0}")]
    Failed(String),
    /// The database refused one statement, so its transaction did not commit.
    #[error("the store refused a statement: {0}")]
    Statement(String),
    /// The database has lost committed data, so a buyer's used payment authorization (mandate) could be accepted again.
    /// The text is safe to show to callers.
    #[error("{0}")]
    Lost(String),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

pub(crate) fn failed(why: impl std::fmt::Display) -> Error {
    Error::Failed(why.to_string())
}

impl From<counterfoil_verify::jose::Error> for Error {
    fn from(error: counterfoil_verify::jose::Error) -> Self {
        failed(error)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Overloaded => {
                Code::Overloaded.because("The seller has more work waiting than it can take.")
            }
            Error::Lost(why) => {
                Code::StoreUnavailable.because(format!("The seller has stopped selling: {why}."))
            }
            Error::Failed(why) | Error::Statement(why) => {
                tracing::error!(error = why, "the store is unavailable");
                Code::StoreUnavailable.because("The seller cannot use its database just now.")
            }
        }
    }
}
