//! The answer to a request.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::ops::Not;

use jiff::Timestamp;
use serde::Serialize;

use crate::ap2::{self, Instrument, StatusReference, Usage};
use crate::dispute::DisputeSummary;
use crate::id::{MandateId, QuoteHash};
use crate::intent::Evaluation;
use crate::jose::Digest;
use crate::ledger::Audit;
use crate::money::Money;
use crate::receipt::Receipt;
use crate::report::{Missing, Report};

/// Whether a mandate or a document verified, and what it showed.
#[derive(Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// Accepted or refused.
    pub verdict: Outcome,
    /// For a refused mandate, the code that AP2 puts in an error receipt.
    pub ap2_error: Option<&'static str>,
    /// One sentence for people. Its wording may change.
    pub message: String,
    /// What was verified. In JSON, its members are beside the others.
    #[serde(flatten)]
    pub details: Option<Details>,
    /// The inputs that an `any` request lacked. Each one made a check be skipped.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub missing: BTreeSet<Missing>,
    /// Whether the request is refused only because it lacked an input.
    #[serde(skip_serializing_if = "Not::not")]
    pub is_incomplete: bool,
    /// Whether the keys came from the document that they verify. It is then consistent, but anyone could have made it.
    #[serde(skip_serializing_if = "Not::not")]
    pub has_own_keys: bool,
    /// Each token and check, if the request set `explain`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<Report>,
    /// The report as text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explanation: Option<String>,
}

/// Whether a request verified.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// Every check passed.
    Accept,
    /// A check failed.
    Refuse,
}

/// What each kind of request returns.
#[derive(Serialize)]
#[serde(untagged)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's comment describes its fields")]
pub enum Details {
    /// What an accepted mandate authorizes.
    Purchase(Box<Purchase>),
    /// The domain that an envelope's `iss` claims, and the thumbprint of the key that signed it.
    Envelope { domain: String, agent_key: Digest },
    /// The URL of the seller that signed a quote, its total, and the hashes by which mandates cite it.
    Quote { seller: String, amount: Money, quote_hash: QuoteHash, checkout_hash: Digest },
    /// The claims of a verified receipt.
    Receipt { receipt: Receipt },
    /// An intent's decision and findings, whether or not it allows the action.
    Intent(Evaluation),
    /// What the audit of a ledger export covered.
    Ledger(Audit),
    /// What a dispute file proves.
    Dispute { account: DisputeSummary },
}

/// The purchase that an accepted mandate authorizes.
#[derive(Serialize)]
#[non_exhaustive]
pub struct Purchase {
    /// The amount that may be charged.
    pub amount: Money,
    /// The means of payment. Its id can be a credential, so keep it out of logs.
    pub instrument: Option<Instrument>,
    /// The thumbprint of the agent's key that the mandate names, if any. For an AP2 pair, it is the checkout mandate's.
    pub agent_key: Option<Digest>,
    /// The payment's `execution_date`, if it has one. Charge nothing before it.
    pub execution_date: Option<Timestamp>,
    /// The ids to record this purchase under, so that a replay can be refused.
    pub mandates: Vec<MandateId>,
    /// The usage to store under each of those ids and under one for the checkout, with this purchase counted.
    pub spends: BTreeMap<String, Usage>,
    /// The status list entries to look up before charging.
    pub statuses: Vec<StatusReference>,
    /// For an AP2 checkout and payment mandate, the hashes by which mandates and receipts cite them and the checkout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub derived: Option<Derived>,
}

/// The hashes that are worked out from an AP2 pair and its checkout, under the names that the test vectors use.
#[derive(Serialize)]
pub struct Derived {
    pub(super) checkout_hash: Digest,
    pub(super) quote_hash: QuoteHash,
    pub(super) open_checkout_hash: Option<Digest>,
    pub(super) checkout_receipt_reference: Digest,
    pub(super) payment_receipt_reference: Digest,
    pub(super) checkout_receipt_reference_sdk: Digest,
    pub(super) payment_receipt_reference_sdk: Digest,
}

impl Verdict {
    pub(super) fn accept(message: impl Display, details: impl Into<Option<Details>>) -> Self {
        Self { verdict: Outcome::Accept, details: details.into(), ..Self::refuse(message) }
    }

    pub(super) fn refuse(why: impl Display) -> Self {
        Self {
            verdict: Outcome::Refuse,
            ap2_error: None,
            message: why.to_string(),
            details: None,
            missing: BTreeSet::new(),
            is_incomplete: false,
            has_own_keys: false,
            report: None,
            explanation: None,
        }
    }

    /// Adds `caveat` to the message of an acceptance.
    pub(super) fn if_accepted(mut self, caveat: &str) -> Self {
        self.message += if self.verdict == Outcome::Accept { caveat } else { "" };
        self
    }

    /// Returns `found`, unless `report` has a check that failed or was skipped. `found` is `None` if the checks did
    /// not reach a verdict of their own.
    pub(super) fn of(report: &Report, found: Option<Self>) -> Self {
        let missing = report.missing();
        let verdict = match (found, report.first_failure()) {
            (Some(found), None) if missing.is_empty() => found,
            (Some(found), _) if missing.is_empty() && found.verdict == Outcome::Refuse => found,
            (_, Some((why, ap2_error))) => Self { ap2_error, ..Self::refuse(why) },
            (_, None) => {
                let needs = missing.iter().map(Missing::to_string).collect::<Vec<_>>().join(" and ");
                let why = format!("no check failed, but it cannot be verified without {needs}");
                Self { is_incomplete: true, ..Self::refuse(why) }
            }
        };
        Self { missing, ..verdict }
    }
}

impl From<ap2::Error> for Verdict {
    fn from(error: ap2::Error) -> Self {
        Self { ap2_error: Some(error.code()), ..Self::refuse(error) }
    }
}
