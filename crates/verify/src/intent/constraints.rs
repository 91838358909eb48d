//! The `constraints` of a KATA intent, which limit the goods.

use rust_decimal::Decimal;
use serde_json::Value;

use super::action::Facts;
use super::finding::{Code, Findings};
use super::merchant::ItemFacts;
use super::reading::{Exact, same};
use crate::jose::json::Object;
use crate::text::quoted;

pub(super) fn judge(constraints: &Object, action: &Facts, findings: &mut Findings) {
    let mut unknown = Vec::new();
    for (name, limit) in constraints {
        let is_understood = match name.as_str() {
            "max_items" => Exact::of(limit).map(|most| judge_quantity(most, action, findings)),
            "min_rating" => Exact::of(limit).map(|least| judge_rating(least, action, findings)),
            "brand" => names(limit)
                .map(|allowed| judge_name("brand", &allowed, |item| &item.brand, action, findings)),
            "shipping_class" => names(limit).map(|allowed| {
                judge_name("shipping class", &allowed, |item| &item.shipping_class, action, findings)
            }),
            _ => None,
        };
        if is_understood.is_none() && unknown.len() < 8 {
            unknown.push(quoted(name));
        }
    }
    if !unknown.is_empty() {
        findings.add(
            Code::EvidenceMissing,
            format!("These constraints cannot be evaluated: {}.", unknown.join(", ")),
        );
    }
}

/// Reads one name, or a list of them.
fn names(limit: &Value) -> Option<Vec<&str>> {
    limit.as_array().map_or(std::slice::from_ref(limit), Vec::as_slice).iter().map(Value::as_str).collect()
}

fn judge_quantity(most: Decimal, action: &Facts, findings: &mut Findings) {
    match Exact::of(&action.parameters["quantity"]) {
        None => findings.lacks("quantity"),
        Some(quantity) if quantity > most => {
            findings.add(
                Code::ConstraintViolated,
                format!("The quantity is {quantity}, and the intent allows {most}."),
            );
        }
        Some(_) => {}
    }
}

fn judge_rating(least: Decimal, action: &Facts, findings: &mut Findings) {
    let ratings = || action.goods.iter().map(|item| item.rating.as_ref()?.parse::<Decimal>().ok());
    match ratings().flatten().min() {
        Some(lowest) if lowest < least => {
            findings.add(
                Code::ConstraintViolated,
                format!("An item is rated {lowest}, and the intent wants {least}."),
            );
        }
        Some(_) if ratings().all(|rating| rating.is_some()) => {}
        _ => findings.lacks("rating"),
    }
}

fn judge_name(
    what: &str,
    allowed: &[&str],
    of: fn(&ItemFacts) -> &Option<String>,
    action: &Facts,
    findings: &mut Findings,
) {
    let mut given: Vec<_> = action.goods.iter().map(of).collect();
    given.sort();
    given.dedup();
    if let Some(other) =
        given.iter().copied().flatten().find(|name| !allowed.iter().any(|entry| same(entry, name)))
    {
        findings.add(
            Code::ConstraintViolated,
            format!("The intent does not allow the {what} {}.", quoted(other)),
        );
    } else if given.first().is_none_or(|name| name.is_none()) {
        findings.lacks(what);
    }
}
