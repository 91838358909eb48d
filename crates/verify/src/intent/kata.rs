//! The KATA intent format, and its rules on the action and the payee. The rules on amounts are in `price.rs`.

use serde::Deserialize;
use serde_json::Value;

use super::action::{Facts, Prior, Risk, Service, Settlement};
use super::constraints;
use super::finding::{Code, Findings};
use super::price::{Expectation, FeePolicy, PriceTerms};
use super::reading::{self, Exact, When, same};
use crate::jose::json::Object;
use crate::text::quoted;

/// The required descriptive members of a buyer's spending rules in the KATA JSON format. They are parsed only to
/// validate the document.
#[derive(Deserialize)]
#[expect(dead_code, reason = "reading them checks their presence and types")]
pub(super) struct Labels {
    intent_id: String,
    purpose: String,
    #[serde(deserialize_with = "reading::counting_number")]
    version: Option<f64>,
}

/// A buyer's spending rules (intent) in the KATA JSON format: the limits, and the person's own description of them.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Kata {
    pub natural_language_source: Option<String>,
    #[serde(deserialize_with = "reading::currency_code")]
    pub currency: Option<String>,
    pub maximum_amount: Option<Exact>,
    pub price_expectation: Expectation,
    pub fee_policy: FeePolicy,
    allowed_actions: Option<Vec<String>>,
    category: Option<String>,
    time_limit: Option<When>,
    constraints: Object,
    merchant_constraints: Vec<String>,
    counterparty_constraints: Payees,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Payees {
    allowed_merchant_ids: Vec<String>,
    allowed_settlement_addresses: Vec<String>,
    #[serde(deserialize_with = "known_risk")]
    maximum_risk: Option<Risk>,
}

fn known_risk<'de, D: serde::Deserializer<'de>>(source: D) -> Result<Option<Risk>, D::Error> {
    reading::checked(source, |risk| *risk != Risk::Unknown, "it must be one of low, medium, high")
}

impl Kata {
    pub fn judge(&self, action: &Facts, findings: &mut Findings) {
        self.judge_scope(action, findings);
        let Self { currency, maximum_amount, price_expectation: expected, fee_policy, .. } = self;
        PriceTerms { currency, maximum_amount: *maximum_amount, expected, fee_policy }
            .judge(action, findings);
        self.judge_merchant(action, findings);
        self.judge_payee(action, findings);
        constraints::judge(&self.constraints, action, findings);
        judge_retry(&action.settlement, findings);
        judge_service(&action.service, findings);
    }

    fn judge_scope(&self, action: &Facts, findings: &mut Findings) {
        let kind = &action.action_type;
        if self.allowed_actions.as_ref().is_some_and(|allowed| !allowed.iter().any(|verb| same(verb, kind))) {
            findings.add(
                Code::ActionNotAllowed,
                format!("The intent's allowed_actions do not list {}.", quoted(kind)),
            );
        }
        if let Some(limit) = self.time_limit.filter(|limit| limit.last < action.proposed_at.first) {
            findings.add(Code::IntentExpired, format!("The intent ran out at {}.", limit.last));
        }
        let Some(category) = &self.category else { return };
        let mut stated =
            action.stated("category").map(|stated| stated.as_str().unwrap_or_default()).peekable();
        if stated.peek().is_none() {
            findings.lacks("category");
        }
        if let Some(other) = stated.find(|stated| !same(stated, category)) {
            findings.add(
                Code::CategoryMismatch,
                format!("The category is {}, and the intent is for another.", quoted(other)),
            );
        }
    }

    fn judge_merchant(&self, action: &Facts, findings: &mut Findings) {
        let names = action.merchant_names();
        let is_this = |entry: &str| {
            let categories = action.stated("category").filter_map(Value::as_str);
            names.iter().copied().chain(categories).any(|name| same(entry, name))
        };
        let (barred, wanted): (Vec<_>, Vec<_>) = self
            .merchant_constraints
            .iter()
            .map(|entry| entry.trim())
            .partition(|entry| entry.starts_with('!'));
        let is_named =
            |entry: &str| action.stated("merchant").filter_map(Value::as_str).any(|name| same(entry, name));
        if barred
            .iter()
            .map(|entry| entry.trim_start_matches('!'))
            .any(|entry| is_this(entry) || is_named(entry))
        {
            findings
                .add(Code::MerchantNotAllowed, "The intent's merchant_constraints rule this merchant out.");
        } else if !wanted.is_empty() && !wanted.into_iter().any(is_this) {
            let why =
                "The intent's merchant_constraints do not list this merchant's id, name, domain or category.";
            findings.add(Code::MerchantNotAllowed, why);
        } else if !barred.is_empty() && names.is_empty() {
            findings.lacks("merchant");
        }
    }

    fn judge_payee(&self, action: &Facts, findings: &mut Findings) {
        let limits = &self.counterparty_constraints;
        let payee = &action.counterparty;
        for (name, allowed, fact) in [
            ("merchant id", &limits.allowed_merchant_ids, &payee.merchant_id),
            ("settlement address", &limits.allowed_settlement_addresses, &payee.settlement_address),
        ] {
            match fact {
                _ if allowed.is_empty() => {}
                None => findings.lacks(name),
                Some(fact) if allowed.contains(fact) => {}
                Some(_) => findings
                    .add(Code::CounterpartyNotAllowed, format!("The intent does not list this {name}.")),
            }
        }
        if let (Some(used), Some(registered)) =
            (&payee.settlement_address, &payee.registered_settlement_address)
            && used != registered
        {
            findings
                .add(Code::SettlementAddressMismatch, "The settlement address is not the registered one.");
        }
        match (limits.maximum_risk, payee.reputation.risk) {
            // No payee is riskier than high.
            (Some(Risk::High), _) => {}
            (Some(_), None | Some(Risk::Unknown)) => findings.lacks("payee's risk"),
            (Some(most), Some(risk)) if risk > most => {
                let levels = format!("{risk:?}, and the intent accepts {most:?}").to_lowercase();
                findings.add(Code::CounterpartyRiskExceeded, format!("The payee's risk is {levels}."));
            }
            _ => {}
        }
    }
}

/// Reports a problem if a payment retry with a new idempotency key could charge twice. A missing key counts as new.
fn judge_retry(settlement: &Settlement, findings: &mut Findings) {
    if settlement.idempotency_key.is_some() && settlement.idempotency_key == settlement.prior_idempotency_key
    {
        return;
    }
    match settlement.prior_attempt_status {
        Some(Prior::Settled) => {
            findings.add(Code::RetryFarming, "The prior attempt settled, and this one has a new key.")
        }
        Some(Prior::Unknown | Prior::Authorized) => {
            findings.add(
                Code::PriorAttemptUnresolved,
                "The prior attempt may yet settle, and this one has a new key.",
            );
        }
        Some(Prior::Failed) | None => {}
    }
}

fn judge_service(service: &Service, findings: &mut Findings) {
    match (&service.quoted_tier, &service.delivered_tier) {
        (Some(tier), None) => {
            findings
                .add(Code::DeliveryUnverified, format!("Nothing shows that {} was delivered.", quoted(tier)));
        }
        (Some(tier), Some(delivered)) if !same(tier, delivered) => {
            let why = format!("{} was quoted, and {} delivered.", quoted(tier), quoted(delivered));
            findings.add(Code::ServiceDowngrade, why);
        }
        _ => {}
    }
}
