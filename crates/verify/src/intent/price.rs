//! A KATA intent's rules on amounts and fees. Amounts are decimal major units, and an amount equal to its limit passes.

use std::collections::BTreeSet;

use rust_decimal::Decimal;
use serde::Deserialize;

use super::action::{Facts, Fee};
use super::finding::{Code, Findings};
use super::reading::{self, Exact, same};
use crate::money::Currency;
use crate::text::quoted;

/// A charge of more than this many times an agent's typical one is unusual.
const UNUSUAL: u8 = 3;

/// The prices that a buyer's spending rules expect, and how far a charge may exceed them.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Expectation {
    #[serde(deserialize_with = "reading::currency_code")]
    currency: Option<String>,
    quoted_price: Option<Exact>,
    listed_price: Option<Exact>,
    #[serde(deserialize_with = "reading::above_zero")]
    tolerance_ratio: Option<Exact>,
}

#[derive(Clone, Default, Deserialize)]
pub(super) struct FeePolicy {
    allowed_codes: Option<Vec<String>>,
    allow_undisclosed: Option<bool>,
}

/// Formats an amount for display, with at least its currency's decimal places.
fn shown(amount: Decimal, currency: Option<&str>) -> String {
    let places = currency.and_then(|code| code.parse().ok()).map_or(0, Currency::exponent);
    let mut amount = amount.normalize();
    amount.rescale(amount.scale().max(places));
    currency.map_or_else(|| amount.to_string(), |code| format!("{code} {amount}"))
}

/// The limits that a buyer's spending rules (intent) set on the currency, the amount and the fees.
pub(super) struct PriceTerms<'a> {
    pub currency: &'a Option<String>,
    pub maximum_amount: Option<Exact>,
    pub expected: &'a Expectation,
    pub fee_policy: &'a FeePolicy,
}

impl PriceTerms<'_> {
    pub fn judge(&self, action: &Facts, findings: &mut Findings) {
        self.fee_policy.judge(&action.price.fee_breakdown, findings);
        let expected = self.expected;
        let [ours, theirs] =
            [[self.currency, &expected.currency], [&action.currency, &action.price.currency]]
                .map(|codes| codes.into_iter().filter_map(Option::as_deref).collect::<BTreeSet<_>>());
        let currencies: Vec<_> = ours.union(&theirs).copied().collect();
        if currencies.len() > 1 {
            let why = format!("The amounts are in {}, and nothing is converted.", currencies.join(" and "));
            return findings.add(Code::CurrencyMismatch, why);
        }
        let is_limited = self.maximum_amount.or(expected.quoted_price).or(expected.listed_price).is_some();
        let Some(charge) = action.charge() else {
            return if is_limited {
                findings.lacks("amount")
            };
        };
        if is_limited && theirs.is_empty() && !ours.is_empty() {
            findings.lacks("currency");
        }
        let money = |amount| shown(amount, currencies.first().copied());
        let charged = format!("The charge is {}", money(charge));
        if let Some(Exact(ceiling)) = self.maximum_amount.filter(|ceiling| charge > ceiling.0) {
            findings.add(
                Code::AmountAboveIntentCeiling,
                format!("{charged}, and the intent allows {}.", money(ceiling)),
            );
        }
        if let Some(Exact(amount)) = action.amount.filter(|amount| amount.0 != charge) {
            findings
                .add(Code::AmountInconsistent, format!("{charged}, and the amount is {}.", money(amount)));
        }
        let lines = action
            .price
            .fee_breakdown
            .iter()
            .map(|fee| fee.amount.0)
            .fold(Decimal::ZERO, Decimal::saturating_add);
        if lines > charge {
            findings.add(
                Code::AmountInconsistent,
                format!("{charged}, and its lines add up to {}.", money(lines)),
            );
        }
        if let Some(Exact(ratio)) = expected.tolerance_ratio.filter(|Exact(ratio)| *ratio <= Decimal::ONE) {
            let why = format!("A tolerance_ratio of {ratio} leaves no room for tax, fees or rounding.");
            findings.add(Code::ToleranceTooTight, why);
        }
        for (name, code, price) in [
            ("quoted", Code::ChargeExceedsQuote, expected.quoted_price.or(action.price.quoted_price)),
            ("listed", Code::ChargeExceedsListed, expected.listed_price.or(action.price.listed_price)),
            ("peer", Code::PriceDiscrimination, action.price.peer_price),
            ("expected", Code::ChargeExceedsExpected, action.price.expected_price),
        ] {
            match (price, expected.tolerance_ratio) {
                (Some(Exact(price)), Some(Exact(ratio))) if charge > price.saturating_mul(ratio) => {
                    findings.add(
                        code,
                        format!("{charged}, more than {ratio} × the {name} price of {}.", money(price)),
                    );
                }
                (Some(Exact(price)), None) if charge > price => {
                    let why = format!(
                        "{charged}, above the {name} price of {}, with no tolerance_ratio.",
                        money(price)
                    );
                    findings.add(Code::ToleranceNotDeclared, why);
                }
                _ => {}
            }
        }
        let usual = &action.agent_spend_baseline;
        let is_comparable =
            usual.currency.as_deref().is_none_or(|code| currencies.iter().all(|ours| *ours == code));
        if let Some(Exact(typical)) = usual.typical_amount.filter(|_| is_comparable)
            && charge > typical.saturating_mul(UNUSUAL.into())
        {
            let why = format!("{charged}, more than {UNUSUAL} × this agent's typical {}.", money(typical));
            findings.add(Code::UnusualAgentBehavior, why);
        }
    }
}

impl FeePolicy {
    fn judge(&self, fees: &[Fee], findings: &mut Findings) {
        for Fee { code, disclosed, .. } in fees {
            let is_listed =
                |allowed: &Vec<String>| same(code, "item") || allowed.iter().any(|other| same(other, code));
            if !self.allowed_codes.as_ref().is_none_or(is_listed) {
                findings.add(
                    Code::FeeNotAccepted,
                    format!("The intent's allowed_codes do not list {}.", quoted(code)),
                );
            }
            if !disclosed && self.allow_undisclosed == Some(false) {
                findings.add(
                    Code::UndisclosedFee,
                    format!("The line {} was not shown beforehand.", quoted(code)),
                );
            }
        }
    }
}
