//! An action in the KATA format: what an agent proposes to do, such as a purchase.

use rust_decimal::Decimal;
use serde::Deserialize;
use serde_json::Value;

use super::merchant::{ItemFacts, Question};
use super::reading::{self, Error, Exact, When};

/// What an agent proposes to do, such as a purchase, in the KATA JSON format. It is checked against the buyer's
/// spending rules (an intent).
#[derive(Clone, Debug)]
pub struct Action(pub(super) Facts);

impl Action {
    /// Reads an agent's proposed action, such as a purchase, from JSON. Its amounts are in major units, such as euros.
    pub fn from_json(document: &Value) -> Result<Self, Error> {
        reading::read::<Labels>(document)?;
        let mut facts: Facts = reading::read(document)?;
        facts.items =
            facts.stated("sku").map(|sku| sku.as_str().map(str::to_owned).into_iter().collect()).collect();
        let goods = [&facts.context, &facts.parameters].map(|stated| ItemFacts {
            brand: stated["brand"].as_str().map(str::to_owned),
            rating: Exact::of(&stated["rating"]).map(|rating| rating.to_string()),
            shipping_class: stated["shipping_class"].as_str().map(str::to_owned),
        });
        // Each of the two is checked, and what one leaves out is taken from the other.
        let filled = |one: &ItemFacts, other: &ItemFacts| ItemFacts {
            brand: one.brand.clone().or(other.brand.clone()),
            rating: one.rating.clone().or(other.rating.clone()),
            shipping_class: one.shipping_class.clone().or(other.shipping_class.clone()),
        };
        facts.goods = vec![filled(&goods[0], &goods[1]), filled(&goods[1], &goods[0])];
        Ok(Self(facts))
    }
}

/// The descriptive members of an agent's proposed action. They are parsed only to validate the document.
#[derive(Deserialize)]
#[expect(dead_code, reason = "reading them checks their presence and types")]
struct Labels {
    action_id: String,
    session_id: Option<String>,
    item: Option<String>,
}

/// The details of an agent's proposed action that are checked against the buyer's spending rules. Members whose names
/// start with `_` are read only to check their types.
#[derive(Clone, Debug, Deserialize)]
pub(super) struct Facts {
    pub action_type: String,
    pub proposed_at: When,
    pub amount: Option<Exact>,
    #[serde(default, deserialize_with = "reading::currency_code")]
    pub currency: Option<String>,
    #[serde(default, deserialize_with = "reading::free_form")]
    pub context: Value,
    #[serde(default, deserialize_with = "reading::free_form")]
    pub parameters: Value,
    #[serde(default)]
    pub counterparty: Counterparty,
    #[serde(default)]
    pub price: Price,
    #[serde(default)]
    pub service: Service,
    #[serde(default)]
    pub settlement: Settlement,
    #[serde(default)]
    pub agent_spend_baseline: Baseline,
    /// The items being bought. Each inner list has every id that one item is known by, such as its SKU and its offer
    /// id.
    #[serde(skip)]
    pub items: Vec<Vec<String>>,
    #[serde(skip)]
    pub goods: Vec<ItemFacts>,
    #[serde(skip)]
    pub needs_sku: bool,
    #[serde(skip)]
    pub questions: Vec<Question>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Counterparty {
    pub merchant_id: Option<String>,
    pub name: Option<String>,
    pub domain: Option<String>,
    pub settlement_address: Option<String>,
    pub registered_settlement_address: Option<String>,
    pub reputation: Reputation,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub(super) struct Reputation {
    pub risk: Option<Risk>,
    #[serde(default, rename = "score", deserialize_with = "reading::score")]
    _score: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Risk {
    Low,
    Medium,
    High,
    Unknown,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Price {
    #[serde(default, deserialize_with = "reading::currency_code")]
    pub currency: Option<String>,
    pub charged_amount: Option<Exact>,
    pub quoted_price: Option<Exact>,
    pub listed_price: Option<Exact>,
    pub peer_price: Option<Exact>,
    pub expected_price: Option<Exact>,
    pub fee_breakdown: Vec<Fee>,
}

#[derive(Clone, Debug, Deserialize)]
pub(super) struct Fee {
    pub code: String,
    pub amount: Exact,
    pub disclosed: bool,
    #[serde(rename = "description")]
    _description: Option<String>,
}

impl Fee {
    pub fn disclosed(code: &str, amount: Decimal) -> Self {
        Self { code: code.into(), amount: Exact(amount), disclosed: true, _description: None }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
pub(super) struct Service {
    pub quoted_tier: Option<String>,
    pub delivered_tier: Option<String>,
    #[serde(rename = "description")]
    _description: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub(super) struct Settlement {
    pub idempotency_key: Option<String>,
    pub prior_idempotency_key: Option<String>,
    pub prior_attempt_status: Option<Prior>,
    #[serde(rename = "status")]
    _status: Option<Status>,
    #[serde(default, rename = "attempt", deserialize_with = "reading::counting_number")]
    _attempt: Option<f64>,
    #[serde(rename = "failure_reason")]
    _failure_reason: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Pending,
    Authorized,
    Settled,
    Failed,
    Unknown,
}

/// The status of the previous payment attempt.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Prior {
    Authorized,
    Settled,
    Failed,
    Unknown,
}

/// What the agent typically spends.
#[derive(Clone, Debug, Default, Deserialize)]
pub(super) struct Baseline {
    pub typical_amount: Option<Exact>,
    #[serde(rename = "basis")]
    _basis: Option<String>,
    #[serde(default, deserialize_with = "reading::currency_code")]
    pub currency: Option<String>,
}

impl Facts {
    pub fn charge(&self) -> Option<Decimal> {
        self.price.charged_amount.or(self.amount).map(|Exact(charge)| charge)
    }

    /// Returns the values of the member `name` in the proposed action's free-form `context` and `parameters` objects,
    /// in that order. If both have it, callers must check both values.
    pub fn stated(&self, name: &str) -> impl Iterator<Item = &Value> {
        [&self.context, &self.parameters].into_iter().filter_map(move |object| object.get(name))
    }

    /// Returns whichever of the payee's id, name and domain are given, in that order. Only if all are missing does it
    /// use the free-form `merchant` member, which could otherwise disguise the real payee.
    pub fn merchant_names(&self) -> Vec<&str> {
        let Counterparty { merchant_id, name, domain, .. } = &self.counterparty;
        let names: Vec<_> = [merchant_id, name, domain].into_iter().filter_map(Option::as_deref).collect();
        if names.is_empty() { self.stated("merchant").filter_map(Value::as_str).collect() } else { names }
    }
}
