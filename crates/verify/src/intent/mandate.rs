//! AP2 v0.1's Intent Mandate.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use serde_json::Value;

use super::action::Facts;
use super::finding::{Code, Findings};
use super::merchant::Question;
use super::reading::{Error, When, read_without_nulls, same};
use crate::text::quoted;

#[derive(Clone, Deserialize)]
pub(super) struct IntentMandate {
    pub natural_language_description: String,
    pub intent_expiry: When,
    merchants: Option<Vec<String>>,
    skus: Option<HashSet<String>>,
    requires_refundability: Option<bool>,
    user_cart_confirmation_required: Option<bool>,
    /// The person's answers to a merchant's questions, by each question's id.
    #[serde(default)]
    pub answers: BTreeMap<String, String>,
    /// The names of the first few other members. The person may have meant any of them as a limit.
    #[serde(skip)]
    unknown: Vec<String>,
}

const MEMBERS: [&str; 7] = [
    "answers",
    "intent_expiry",
    "merchants",
    "natural_language_description",
    "requires_refundability",
    "skus",
    "user_cart_confirmation_required",
];

impl IntentMandate {
    pub fn read(document: &Value) -> Result<Self, Error> {
        let given = document.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let unknown = given.filter(|(name, _)| !MEMBERS.contains(&name.as_str())).take(8);
        Ok(Self { unknown: unknown.map(|(name, _)| quoted(name)).collect(), ..read_without_nulls(document)? })
    }

    pub fn answers(&self, question: &Question) -> bool {
        self.answers.get(&question.id).is_some_and(|answer| question.takes(answer))
    }

    pub fn judge(&self, action: &Facts, findings: &mut Findings) {
        if self.intent_expiry.last < action.proposed_at.first {
            findings.add(Code::IntentExpired, format!("The intent ran out at {}.", self.intent_expiry.last));
        }
        let names = action.merchant_names();
        if let Some(listed) = self.merchants.as_ref().filter(|listed| !listed.is_empty())
            && !listed.iter().any(|entry| names.iter().any(|name| same(entry, name)))
        {
            findings.add(
                Code::MerchantNotAllowed,
                "The intent's merchants do not list this one's id, name or host.",
            );
        }
        if let Some(listed) = self.skus.as_ref().filter(|listed| !listed.is_empty()) {
            let unlisted = action.items.iter().find(|ids| !ids.iter().any(|id| listed.contains(id)));
            match unlisted.map(|ids| ids.first()) {
                Some(Some(id)) => findings
                    .add(Code::SkuNotAllowed, format!("The intent's skus do not list {}.", quoted(id))),
                None if !action.items.is_empty() => {}
                _ => findings.add(Code::SkuNotAllowed, "The intent lists skus, and the action names none."),
            }
        }
        let is_refundable = action.stated("refundable").map(|stated| *stated == true).min() == Some(true);
        if self.requires_refundability == Some(true) && !is_refundable {
            findings.add(Code::NotRefundable, "The intent needs a refundable offer, and this one is not.");
        }
        if !self.unknown.is_empty() {
            let names = self.unknown.join(", ");
            findings.add(
                Code::UnknownLimit,
                format!("An Intent Mandate has no {names}, so that cannot be checked."),
            );
        }
        if let Some(id) =
            self.answers.keys().find(|id| !action.questions.iter().any(|question| question.id == **id))
        {
            findings.add(
                Code::UnknownLimit,
                format!("The merchant asks no question {}, so that answer cannot be checked.", quoted(id)),
            );
        }
        for question in action.questions.iter().filter(|question| !self.answers(question)) {
            findings.add(
                Code::QuestionUnanswered,
                format!("The intent's answers lack a usable {}.", quoted(&question.id)),
            );
        }
        if action.needs_sku && self.skus.as_ref().is_none_or(HashSet::is_empty) {
            findings.add(
                Code::SkuChoiceRequired,
                "The intent lists no skus, and this merchant wants the person to choose.",
            );
        }
        if self.user_cart_confirmation_required != Some(false) {
            findings.add(
                Code::ConfirmationRequired,
                "The intent does not waive the person's confirmation of the cart.",
            );
        }
    }
}
