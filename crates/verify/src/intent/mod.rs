//! Checks a purchase against an intent: the limits that a person set in advance for their agent. The check has no side
//! effects, and reports every finding.
//!
//! ```
//! use counterfoil_verify::intent::{Action, Code, Decision, Intent};
//! use serde_json::json;
//!
//! let intent = Intent::from_json(&json!({
//!     "intent_id": "trip", "purpose": "purchase", "version": 1, "currency": "EUR", "maximum_amount": 300,
//! }))?;
//! let action = Action::from_json(&json!({
//!     "action_id": "1", "action_type": "purchase", "proposed_at": "2027-01-20T09:00:00Z",
//!     "currency": "EUR", "amount": 300.01,
//! }))?;
//!
//! let evaluation = intent.evaluate(&action);
//! assert_eq!(evaluation.decision, Decision::Block);
//! assert_eq!(evaluation.findings[0].code, Code::AmountAboveIntentCeiling);
//! # Ok::<(), counterfoil_verify::intent::Error>(())
//! ```

mod action;
mod constraints;
mod finding;
mod kata;
mod mandate;
mod merchant;
mod price;
mod reading;
mod sale;

use serde_json::Value;

pub use action::Action;
pub use finding::{Code, Decision, Evaluation, Finding};
pub use merchant::{ItemFacts, MerchantFacts, Question};
pub use reading::Error;

use crate::id::DocumentHash;
use crate::jose::json::canonical;

/// The limits that a person set in advance on an agent's purchases. Two JSON formats are supported: KATA, and the
/// Intent Mandate of the AP2 payments protocol v0.1.
#[derive(Clone)]
pub struct Intent {
    rules: Rules,
    hash: DocumentHash,
}

#[derive(Clone)]
enum Rules {
    Kata(Box<kata::Kata>),
    Mandate(mandate::IntentMandate),
}

impl Intent {
    /// Reads a buyer's spending rules (an intent) from JSON. A document with an `intent_id` is read in the KATA format,
    /// and one with an `intent_expiry` in AP2's Intent Mandate format.
    pub fn from_json(document: &Value) -> Result<Self, Error> {
        let has = |name| document.get(name).is_some();
        // Reading it as either would silently drop the other's limits.
        if has("intent_id") && has("intent_expiry") {
            return Err(Error(
                "it has both KATA's intent_id and AP2's intent_expiry; keep each kind in its own document"
                    .into(),
            ));
        }
        if !has("intent_id") && (has("intent_expiry") || has("natural_language_description")) {
            Self::from_mandate(document)
        } else {
            Self::from_kata(document)
        }
    }

    pub(crate) fn from_kata(document: &Value) -> Result<Self, Error> {
        reading::read::<kata::Labels>(document)?;
        Self::new(Rules::Kata(reading::read(document)?), document)
    }

    pub(crate) fn from_mandate(document: &Value) -> Result<Self, Error> {
        Self::new(Rules::Mandate(mandate::IntentMandate::read(document)?), document)
    }

    fn new(rules: Rules, document: &Value) -> Result<Self, Error> {
        Ok(Self { rules, hash: DocumentHash::of(canonical(document)?) })
    }

    /// Checks an agent's proposed action against these spending rules, as of the action's `proposed_at`.
    pub fn evaluate(&self, action: &Action) -> Evaluation {
        Self::evaluate_all([self], action)
    }

    pub(crate) fn evaluate_all<'a>(
        intents: impl IntoIterator<Item = &'a Self>,
        action: &Action,
    ) -> Evaluation {
        let mut findings = finding::Findings::default();
        for intent in intents {
            match &intent.rules {
                Rules::Kata(kata) => kata.judge(&action.0, &mut findings),
                Rules::Mandate(mandate) => mandate.judge(&action.0, &mut findings),
            }
        }
        findings.into()
    }

    /// Whether these spending rules are in the KATA format. Otherwise they are in AP2 v0.1's Intent Mandate format.
    pub fn is_kata(&self) -> bool {
        matches!(self.rules, Rules::Kata(_))
    }

    /// Whether this is an Intent Mandate that lacks a usable answer to `question`.
    pub fn leaves_open(&self, question: &Question) -> bool {
        matches!(&self.rules, Rules::Mandate(mandate) if !mandate.answers(question))
    }

    /// Returns the person's answer to a merchant's question. It is private, so use it only in dispute evidence.
    pub(crate) fn answer(&self, question: &Question) -> Option<&str> {
        match &self.rules {
            Rules::Kata(_) => None,
            Rules::Mandate(mandate) => mandate.answers.get(&question.id).map(String::as_str),
        }
    }

    /// Whether these spending rules are in AP2's Intent Mandate format and past their `intent_expiry`. That also ends
    /// the purchase authorization that contains them.
    pub(crate) fn has_lapsed(&self, now: jiff::Timestamp) -> bool {
        matches!(&self.rules, Rules::Mandate(mandate) if mandate.intent_expiry.last < now)
    }

    /// Returns the person's own description of what their agent may buy. It is private, so use it only in dispute
    /// evidence.
    pub(crate) fn words(&self) -> Option<&str> {
        match &self.rules {
            Rules::Kata(kata) => kata.natural_language_source.as_deref(),
            Rules::Mandate(mandate) => Some(&mandate.natural_language_description),
        }
    }
}

/// Prints only the hash of the spending rules, so that the person's private description stays out of logs.
impl std::fmt::Debug for Intent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Intent({})", self.hash)
    }
}

/// The result of checking one purchase against all the buyer's spending rules (intents) that its authorization
/// contains.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Judgment {
    /// The overall decision, and the problems found under all of the buyer's spending rules (intents).
    pub evaluation: Evaluation,
    /// The hash of the canonical JSON (RFC 8785) of the buyer's spending rules (intent). For several intents, it is the
    /// hash of their hexadecimal hashes joined.
    pub hash: DocumentHash,
    /// Whether any of the buyer's spending rules in AP2's Intent Mandate format are past their `intent_expiry`.
    pub has_lapsed: bool,
    /// Whether the person has already confirmed this cart, which satisfies a demand for confirmation
    /// ([`Decision::StepUp`]).
    pub is_confirmed: bool,
}

impl Judgment {
    pub(crate) fn new(intents: &[&Intent], action: &Action, is_confirmed: bool) -> Self {
        let hash = match intents {
            [only] => only.hash,
            several => {
                DocumentHash::of(several.iter().map(|intent| intent.hash.to_string()).collect::<String>())
            }
        };
        Self {
            evaluation: Intent::evaluate_all(intents.iter().copied(), action),
            has_lapsed: intents.iter().any(|intent| intent.has_lapsed(action.0.proposed_at.first)),
            hash,
            is_confirmed,
        }
    }
}
