use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::Code;
use crate::ap2::{self, ErrorKind};
use crate::id::{CorrelationId, EntryHash, RequestId};
use crate::jose;
use crate::store;

/// A "no", at any point in a call.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub code: Code,
    pub step: Option<u8>,
    pub message: String,
    /// Further members of `error`.
    pub details: BTreeMap<String, Value>,
    /// The code for AP2's error receipt, where the verifier gave one.
    pub ap2_error: Option<&'static str>,
    /// Set once the ledger has an entry for it.
    pub audit_hash: Option<EntryHash>,
}

impl Code {
    pub fn because(self, message: impl Into<String>) -> Refusal {
        let step = self.rule().steps.first().copied().flatten();
        Refusal {
            code: self,
            step,
            message: message.into(),
            details: BTreeMap::new(),
            ap2_error: None,
            audit_hash: None,
        }
    }
}

impl Refusal {
    /// For the codes that two checks share.
    pub fn at_step(self, step: u8) -> Self {
        Self { step: Some(step), ..self }
    }

    pub fn outside_checks(self) -> Self {
        Self { step: None, ..self }
    }

    /// For a door at which the code's usual remedy does not apply.
    pub fn remedied(self, remedy: &str) -> Self {
        self.with("remedy", remedy)
    }

    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.details.insert(name.into(), json!(value));
        self
    }

    pub fn body(&self, request_id: &RequestId, correlation_id: Option<&CorrelationId>) -> Value {
        let rule = self.code.rule();
        let mut error = jose::json::members(json!({
            "code": rule.name,
            "step": self.step,
            "retryable": rule.retryable,
            "message": self.message,
            "remedy": rule.remedy,
        }));
        error.extend(self.details.clone());
        jose::json::without_nulls(json!({
            "error": error,
            "request_id": request_id,
            "correlation_id": correlation_id,
            "audit_hash": self.audit_hash,
        }))
    }
}

impl From<ap2::Error> for Refusal {
    fn from(error: ap2::Error) -> Self {
        let code = match error.kind() {
            ErrorKind::Unsound => Code::MandateInvalid,
            ErrorKind::UntrustedIssuer => Code::IssuerUntrusted,
            ErrorKind::WrongAudience => Code::AuthorizationDenied,
            ErrorKind::WrongNonce | ErrorKind::WrongPurchase => Code::MandateQuoteMismatch,
            ErrorKind::Expired => Code::MandateExpired,
            ErrorKind::NotYetValid => Code::MandateNotYetValid,
            ErrorKind::AmountAboveCap => Code::AmountExceedsCap,
            ErrorKind::ConstraintViolated => Code::ConstraintViolated,
            ErrorKind::ConstraintUnresolved => Code::ConstraintUnresolved,
            ErrorKind::Spent => Code::MandateConsumed,
            ErrorKind::BudgetExhausted => Code::BudgetExhausted,
            ErrorKind::RecurrenceExceeded => Code::RecurrenceExceeded,
        };
        Self { ap2_error: Some(error.code()), ..code.because(sentence(&error.to_string())) }
    }
}

fn sentence(clause: &str) -> String {
    let mut chars = clause.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).chain(['.']).collect()
}

impl From<store::Error> for Refusal {
    fn from(error: store::Error) -> Self {
        match error {
            store::Error::Overloaded => {
                Code::Overloaded.because("The seller has more work waiting than it can take.")
            }
            store::Error::Lost(why) => {
                Code::StoreUnavailable.because(format!("The seller has stopped selling: {why}."))
            }
            store::Error::Failed(why) => {
                tracing::error!(error = why, "the store is unavailable");
                Code::StoreUnavailable.because("The seller cannot use its database just now.")
            }
        }
    }
}

impl From<jose::Error> for Refusal {
    fn from(error: jose::Error) -> Self {
        tracing::error!(%error, "signing failed");
        Code::InternalError.because("The seller could not sign its answer.")
    }
}
