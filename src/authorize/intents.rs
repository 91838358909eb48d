//! The last part of check 8: holding a purchase to what the person allowed in advance.

use jiff::Timestamp;

use super::mandate::Mandate;
use crate::ap2::Checkout;
use crate::id::DocumentHash;
use crate::intent::{Decision, Evaluation, Intent, Policy};
use crate::model::{Code, Finding, IntentFacts, Refusal};

/// A pair can carry a thousand intents, and a refusal stays small.
const MAX_FINDINGS: usize = 64;

pub(crate) struct IntentResult {
    pub evaluation: Evaluation,
    hash: DocumentHash,
    has_lapsed: bool,
    is_confirmed: bool,
}

impl IntentResult {
    /// `None` if the mandate carries no intent.
    pub fn of(
        mandate: &dyn Mandate,
        checkout: &Checkout,
        policy: &Policy,
        now: Timestamp,
    ) -> Result<Option<Self>, Refusal> {
        let intents = mandate.intents();
        let hash = match intents.as_slice() {
            [] => return Ok(None),
            [only] => only.hash(),
            several => {
                DocumentHash::of(several.iter().map(|intent| intent.hash().to_string()).collect::<String>())
            }
        };
        Ok(Some(Self {
            has_lapsed: intents.iter().any(|intent| intent.has_lapsed(now)),
            is_confirmed: mandate.is_confirmed(),
            evaluation: Intent::evaluate_all(intents, &checkout.as_action(policy, now)?),
            hash,
        }))
    }

    pub(super) fn facts(&self) -> IntentFacts {
        let mut seen = std::collections::HashSet::new();
        let codes = self.evaluation.findings.iter().map(|finding| finding.code.as_str());
        IntentFacts {
            intent_codes: codes.filter(|code| seen.insert(*code)).map(str::to_owned).collect(),
            intent_decision: self.evaluation.decision.to_string(),
            intent_hash: self.hash,
            intent_confirmed: self.is_confirmed,
        }
    }

    pub fn check(&self) -> Result<(), Refusal> {
        let findings = &self.evaluation.findings;
        let gravest = findings.first().map_or("", |finding| &finding.message);
        let refusal = match self.evaluation.decision {
            Decision::Block if self.has_lapsed => {
                Code::MandateExpired.because("The intent_mandate is past its intent_expiry.")
            }
            Decision::Block => {
                Code::ConstraintViolated.because(format!("The purchase is outside the intent. {gravest}"))
            }
            Decision::StepUp if !self.is_confirmed => Code::ConfirmationRequired
                .because(format!("The person must confirm this purchase. {gravest}"))
                .with(|details| details.ap2_error = Some("unresolved_constraint")),
            Decision::StepUp | Decision::AllowWithMonitoring | Decision::Allow => return Ok(()),
        };
        let told = findings.iter().take(MAX_FINDINGS).map(|finding| Finding {
            code: finding.code.as_str().into(),
            decision: finding.decision.to_string(),
            message: finding.message.clone(),
        });
        Err(refusal.with(|details| details.findings = Some(told.collect())))
    }
}
