//! The results of diagnostic checks on the seller's configuration and environment, as
//! `counterfoil doctor` reports them.

use std::fmt::Display;

use serde::Serialize;

/// The result of one diagnostic check.
#[derive(Serialize)]
pub(crate) struct Finding {
    pub check: Check,
    pub severity: Severity,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Severity {
    Ok,
    Warning,
    /// A problem that would prevent a sale or make one go wrong.
    Fault,
}

/// The subject of a diagnostic check.
#[derive(Clone, Copy, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Check {
    Url,
    Tls,
    Profile,
    Health,
    Catalog,
    Tax,
    Settings,
    Samples,
    Links,
    Law,
    Payers,
    Stripe,
    Events,
    Clock,
    Mail,
    Backend,
    Witnesses,
    Rehearsal,
}

impl Check {
    pub fn ok(self, message: impl Display) -> Finding {
        Finding { check: self, severity: Severity::Ok, message: sentence(message), remedy: None }
    }

    pub fn warning(self, message: impl Display, remedy: impl Display) -> Finding {
        Finding { severity: Severity::Warning, remedy: Some(sentence(remedy)), ..self.ok(message) }
    }

    pub fn fault(self, message: impl Display, remedy: impl Display) -> Finding {
        Finding { severity: Severity::Fault, ..self.warning(message, remedy) }
    }

    /// Returns `findings`, or a single OK finding with `message` if there are none.
    pub fn or_ok(self, findings: Vec<Finding>, message: impl Display) -> Vec<Finding> {
        if findings.is_empty() { vec![self.ok(message)] } else { findings }
    }
}

/// Turns an error message into a sentence, with a capital letter and a full stop. If the first word looks like the name
/// of a setting or a member, it keeps its case.
pub(super) fn sentence(text: impl Display) -> String {
    let mut text = format!("{text:#}").trim_end_matches('.').to_owned() + ".";
    let is_word = text.split(' ').next().is_some_and(|first| !first.contains(['.', '_', ':']));
    if let Some(first) = text.get_mut(..1).filter(|_| is_word) {
        first.make_ascii_uppercase();
    }
    text
}
