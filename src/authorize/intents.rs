//! Reporting how a purchase was judged against a person's intents, to the ledger and to a refused buyer.

use std::collections::HashSet;

use counterfoil_verify::intent::{Decision, Judgment};

use crate::model::{Code, Finding, IntentFacts, Refusal};

/// The most violations of the buyer's spending rules (intents) that one refusal lists. A request can carry a thousand
/// rules, and a refusal must stay small.
const MAX_FINDINGS: usize = 64;

pub(super) fn facts(judgment: &Judgment) -> IntentFacts {
    let mut seen = HashSet::new();
    let codes = judgment.evaluation.findings.iter().map(|finding| finding.code.as_str());
    IntentFacts {
        intent_codes: codes.filter(|code| seen.insert(*code)).map(str::to_owned).collect(),
        intent_decision: judgment.evaluation.decision.to_string(),
        intent_hash: judgment.hash,
        intent_confirmed: judgment.is_confirmed,
    }
}

/// Returns the refusal for a purchase that the buyer's spending rules (intents) block, or allow only once the person
/// confirms it.
pub(super) fn refusal(judgment: &Judgment) -> Refusal {
    let findings = &judgment.evaluation.findings;
    let gravest = findings.first().map_or("", |finding| &finding.message);
    let refusal = match judgment.evaluation.decision {
        Decision::StepUp => Code::ConfirmationRequired
            .because(format!("The person must confirm this purchase. {gravest}"))
            .with(|details| details.ap2_error = Some("unresolved_constraint")),
        _ if judgment.has_lapsed => {
            Code::MandateExpired.because("The intent_mandate is past its intent_expiry.")
        }
        _ => Code::ConstraintViolated.because(format!("The purchase is outside the intent. {gravest}")),
    };
    let shown = findings.iter().take(MAX_FINDINGS).map(|finding| Finding {
        code: finding.code.as_str().into(),
        decision: finding.decision.to_string(),
        message: finding.message.clone(),
    });
    refusal.with(|details| details.findings = Some(shown.collect()))
}
