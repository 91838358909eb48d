//! Requests to verify an intent, a ledger export or a dispute file.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::verdict::{Details, Outcome, Verdict};
use crate::dispute;
use crate::intent::{Action, Decision, Intent};
use crate::jose::{Error, json};
use crate::ledger::{Auditor, Policy};
use crate::report::Report;
use crate::text::without_bom;

#[derive(Deserialize)]
pub(super) struct IntentRequest {
    intent: Value,
    action: Value,
}

#[derive(Deserialize)]
pub(super) struct LedgerRequest<'a> {
    pub export: &'a str,
    pub bundle: Option<Value>,
}

#[derive(Deserialize)]
pub(super) struct DisputeRequest {
    /// The file's JSON, or its text.
    pub file: Value,
    pub bundle: Option<Value>,
    pub policy: Option<String>,
}

pub(super) fn intent(request: &IntentRequest, report: &mut Report) -> Result<Verdict, Error> {
    let intent = Intent::from_json(&request.intent).map_err(|why| Error(format!("intent: {why}")))?;
    let action = Action::from_json(&request.action).map_err(|why| Error(format!("action: {why}")))?;
    let evaluation = intent.evaluate(&action);
    report.open("What the intent finds");
    evaluation.findings.iter().for_each(|finding| report.say(&finding.message));
    let verdict = match evaluation.decision {
        Decision::Allow | Decision::AllowWithMonitoring => Outcome::Accept,
        Decision::StepUp | Decision::Block => Outcome::Refuse,
    };
    let reason =
        evaluation.findings.first().map(|finding| format!(": {}", finding.message)).unwrap_or_default();
    let message = format!("the intent's decision is {}{reason}", evaluation.decision);
    Ok(Verdict { verdict, ..Verdict::accept(message, Details::Intent(evaluation)) })
}

impl LedgerRequest<'_> {
    pub fn verify(&self, report: &mut Report) -> Verdict {
        let audit = || {
            let mut lines = without_bom(self.export).lines().filter(|line| !line.trim().is_empty());
            let mut auditor = Auditor::new(lines.next().unwrap_or_default(), self.bundle.as_ref())?;
            lines.try_for_each(|line| auditor.accept(auditor.examine(line)))?;
            auditor.finish()
        };
        let audit = match audit() {
            Ok(audit) => audit,
            Err(finding) => return Verdict::refuse(finding),
        };
        report.open("What this ledger export shows");
        report.say(format!(
            "The seller signed each of its {} entries, and signed how many there are.",
            audit.entries
        ));
        report.say("No entry has been changed, removed, added or moved since the seller made the export.");
        report.say("It does not show that what the seller recorded was true, or that the seller has no later entries.");
        report.open("What this rests on");
        report.say(format!(
            "The entries verify under the seller's trust-domain key {}.",
            audit.trust_domain_keys.join(", ")
        ));
        accept(format!("{} entries verify", audit.entries), self.bundle.as_ref(), Details::Ledger(audit))
    }
}

impl DisputeRequest {
    pub fn verify(self, now: Timestamp, report: &mut Report) -> Result<Verdict, Error> {
        let policy = self.policy.as_deref().map(Policy::parse).transpose();
        let policy = policy.map_err(|why| Error(format!("policy: {why}")))?;
        let file = match self.file {
            Value::String(text) => {
                json::parse(without_bom(&text).as_bytes()).map_err(|why| Error(format!("file: {why}")))?
            }
            file => file,
        };
        let account = match dispute::review(&file, self.bundle.as_ref(), policy.as_ref(), now) {
            Ok(account) => account,
            Err(why) => return Ok(Verdict::refuse(why)),
        };
        for section in &account.sections {
            report.open(section.title);
            section.sentences.iter().for_each(|sentence| report.say(sentence));
        }
        let subject = format!("the evidence for the order {} verifies", account.order_id);
        Ok(accept(subject, self.bundle.as_ref(), Details::Dispute { account }))
    }
}

fn accept(subject: String, pinned: Option<&Value>, details: Details) -> Verdict {
    let keys = match pinned {
        Some(_) => "under the given bundle",
        None => "under the file's own keys; give a bundle that you saved to prove whose they are",
    };
    Verdict { has_own_keys: pinned.is_none(), ..Verdict::accept(format!("{subject} {keys}"), details) }
}
