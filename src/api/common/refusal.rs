//! The JSON body of a refusal (an error response). Fields are in alphabetical order, as in every reply.

use counterfoil_verify::id::EntryHash;
use serde::Serialize;

use crate::api::flights::SaleReply;
use crate::model::id::{CorrelationId, RequestId};
use crate::model::{Code, Field, Finding, FirstUse, RefusalReply};

#[derive(Serialize)]
pub(crate) struct RefusalBody<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    audit_hash: Option<EntryHash>,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<Code>,
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    correlation_id: Option<&'a CorrelationId>,
    error: Error<'a>,
    request_id: &'a RequestId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<u32>,
}

#[derive(Serialize)]
struct Error<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    checkout_receipt: Option<&'a String>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    choices: &'a [crate::model::SkuChoice],
    code: Code,
    #[serde(skip_serializing_if = "Option::is_none")]
    decline_code: Option<&'a String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    findings: Option<&'a Vec<Finding>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    first_use: Option<&'a FirstUse>,
    message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    original: Option<SaleReply<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<&'a Field>,
    #[serde(skip_serializing_if = "Option::is_none")]
    payment_receipt: Option<&'a String>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    questions: &'a [counterfoil_verify::intent::Question],
    remedy: &'a str,
    retryable: bool,
    step: Option<u8>,
}

impl RefusalReply {
    pub(in crate::api) fn body(&self) -> RefusalBody<'_> {
        let refusal = &self.refusal;
        let details = &self.refusal.details;
        let error = Error {
            checkout_receipt: details.checkout_receipt.as_ref(),
            choices: &details.choices,
            questions: &details.questions,
            code: refusal.code,
            decline_code: details.decline.as_ref().map(|decline| &decline.code),
            findings: details.findings.as_ref(),
            first_use: details.first_use.as_ref(),
            message: &refusal.message,
            original: details.original.as_ref().map(SaleReply::of),
            path: details.field.as_ref(),
            payment_receipt: details.decline.as_ref().and_then(|decline| decline.payment_receipt.as_ref()),
            remedy: refusal.remedy(),
            retryable: refusal.code.is_retryable(),
            step: refusal.step,
        };
        let audit_hash = details.audit_hash;
        let correlation_id = self.correlation_id.as_ref();
        RefusalBody {
            audit_hash,
            code: None,
            content: None,
            correlation_id,
            error,
            request_id: &self.request_id,
            retry_after: None,
        }
    }

    /// Returns the JSON error body for the shopping (UCP) API: the usual body, plus the top-level `code` and `content`
    /// fields that UCP uses for an error's code and text.
    pub(in crate::api) fn ucp_body(&self) -> RefusalBody<'_> {
        RefusalBody { code: Some(self.refusal.code), content: Some(self.in_words()), ..self.body() }
    }

    /// Returns the error's message and its advice on what to do (remedy) as one string, for clients that show a single
    /// line.
    pub(in crate::api) fn in_words(&self) -> String {
        format!("{} {}", self.refusal.message, self.refusal.remedy())
    }
}
