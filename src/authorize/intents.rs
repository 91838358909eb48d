//! What a person's intents are checked against, and how the result is reported to the ledger and to a refused buyer.

use std::collections::HashSet;

use counterfoil_verify::intent::{self, Decision, Intent, Judgment, MerchantFacts, Question};

use super::offer_source::OfferSource;
use crate::model::{Code, Finding, IntentFacts, Offer, Refusal};

/// The most violations of the buyer's spending rules (intents) that one refusal lists. A request can carry a thousand
/// rules, and a refusal must stay small.
const MAX_FINDINGS: usize = 64;

const MAX_CHOICES: usize = 20;

/// Returns the facts that `intents` are checked against. They are stored with the purchase, so those that no intent
/// reads are left out.
pub(super) async fn merchant_facts(
    configured: &MerchantFacts,
    intents: &[&Intent],
    wanted: &impl OfferSource,
) -> Result<MerchantFacts, Refusal> {
    let mut facts = configured.clone();
    if intents.iter().all(|intent| intent.is_kata()) {
        (facts.needs_sku, facts.questions) = (false, Vec::new());
    }
    if intents.iter().any(|intent| intent.is_kata()) {
        facts.items = wanted.item_facts().await?;
        facts.items.sort();
        facts.items.dedup();
    }
    Ok(facts)
}

pub(super) fn open_questions(merchant: &MerchantFacts, intents: &[&Intent]) -> Vec<Question> {
    let is_open = |question: &&Question| intents.iter().any(|intent| intent.leaves_open(question));
    merchant.questions.iter().filter(is_open).cloned().collect()
}

/// Adds the merchant's questions and its choice of SKUs to a refusal whose findings call for them.
pub(super) async fn with_questions(
    mut refusal: Refusal,
    open: Vec<Question>,
    wanted: &impl OfferSource,
    offer: &Offer,
) -> Result<Refusal, Refusal> {
    let has = |code: intent::Code| {
        refusal.details.findings.iter().flatten().any(|found| found.code == code.as_str())
    };
    let (asks, offers) = (has(intent::Code::QuestionUnanswered), has(intent::Code::SkuChoiceRequired));
    if refusal.code != Code::ConfirmationRequired || !(asks || offers) {
        return Ok(refusal);
    }
    refusal.details.questions = open;
    if offers {
        refusal.details.choices = wanted.choices(offer).await?;
        refusal.details.choices.truncate(MAX_CHOICES);
    }
    Ok(refusal.remedied(
        "Put the questions and choices to the person. Return with an Intent Mandate that has their answers and skus.",
    ))
}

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
    // A finding's message can reveal the person's own words, so the cause has only the meaning of its code.
    let meaning = findings.first().and_then(|finding| intent::Code::meaning(finding.code.as_str()));
    let cause = [&*refusal.details.cause.sentence, meaning.unwrap_or_default()].join(" ");
    refusal.caused(cause.trim_end().to_owned()).with(|details| {
        details.cause.constraint = Some("counterfoil.intent");
        details.findings = Some(shown.collect());
    })
}
