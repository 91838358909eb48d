//! Converts a seller's signed checkout into the action that intents are evaluated against.

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde_json::{Value, json};

use super::action::{Action, Counterparty, Facts, Fee, Price};
use super::merchant::MerchantFacts;
use super::reading::{Exact, When};
use crate::money::Money;

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

/// Returns the host of a URL, without the port. The parsing is naive, so use it only on URLs that the seller wrote.
fn host(url: &str) -> Option<String> {
    let authority = url.split('/').nth(2)?;
    let without_port = authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    Some(without_port.map_or(authority, |(host, _)| host).into())
}

/// Converts a checkout's totals into item, shipping, tax and fee lines. A zero line, such as free shipping, is left
/// out.
fn fee_lines(totals: &Value, places: u32) -> Vec<Fee> {
    let sum = |kinds: &[&str]| {
        let amounts = each(totals).filter(|total| kinds.iter().any(|kind| total["type"] == *kind));
        amounts
            .filter_map(|total| total["amount"].as_i64())
            .map(|minor| Decimal::new(minor, places).abs())
            .sum::<Decimal>()
    };
    let item = sum(&["subtotal"]) - sum(&["discount", "items_discount", "rounding"]);
    [("item", item), ("shipping", sum(&["fulfillment"])), ("tax", sum(&["tax"])), ("fee", sum(&["fee"]))]
        .into_iter()
        .filter(|(_, amount)| !amount.is_zero())
        .map(|(code, amount)| Fee::disclosed(code, amount))
        .collect()
}

impl Action {
    pub(crate) fn of_checkout(claims: &Value, total: Money, facts: &MerchantFacts, now: Timestamp) -> Self {
        let merchant = &claims["merchant"];
        let lines = || each(&claims["line_items"]);
        let units = claims["route"]["adults"]
            .as_u64()
            .unwrap_or_else(|| lines().filter_map(|line| line["quantity"].as_u64()).sum());
        let ids =
            |line: &Value| [&line["item"]["id"], &claims["offer_id"]].into_iter().filter_map(text).collect();
        Self(Facts {
            action_type: "purchase".into(),
            proposed_at: When { first: now, last: now },
            amount: Some(Exact(total.major())),
            currency: Some(total.currency().to_string()),
            context: facts.category.as_ref().map_or(Value::Null, |category| json!({"category": category})),
            parameters: json!({"quantity": units, "refundable": facts.refundable}),
            counterparty: Counterparty {
                merchant_id: text(&merchant["id"]),
                name: text(&merchant["name"]),
                domain: merchant["website"].as_str().and_then(host),
                ..Counterparty::default()
            },
            price: Price {
                fee_breakdown: fee_lines(&claims["totals"], total.currency().exponent()),
                ..Price::default()
            },
            items: lines().map(ids).collect(),
            goods: facts.items.clone(),
            needs_sku: facts.needs_sku,
            questions: facts.questions.clone(),
            service: Default::default(),
            settlement: Default::default(),
            agent_spend_baseline: Default::default(),
        })
    }
}
