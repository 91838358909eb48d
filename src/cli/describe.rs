//! Formats the seller's quotes, sales and refusals as text for a terminal.

use serde_json::Value;

use super::plain;
use crate::testkit::Quote;

pub(super) fn text(value: &Value) -> String {
    plain(&value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

pub(super) fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub(super) fn describe_quote(quote: &Quote) -> String {
    let claims = &quote.claims;
    let flights: Vec<_> =
        list(&claims["itinerary"]["segments"]).map(|segment| text(&segment["flight_number"])).collect();
    let basis: Vec<_> = list(&claims["basis"]).map(text).collect();
    let title = text(&claims["line_items"][0]["item"]["title"]);
    format!("{title}, on {}, for {} ({}).", flights.join(" and "), quote.total(), basis.join(" and "))
}

pub(super) fn describe_sale(reply: &Value, quote: &Quote) -> String {
    let rail = text(&reply["settlement"]["rail"]);
    let payment = text(&reply["payment_intent"]["id"]);
    format!("Bought for {} on the {rail} rail, as {payment}.", quote.total())
}

pub(super) fn describe_refusal(refusal: &Value) -> String {
    let error = &refusal["error"];
    let at = error["step"].as_u64().map(|step| format!(" at check {step}")).unwrap_or_default();
    let mut findings = describe_findings(&error["findings"]);
    for question in list(&error["questions"]) {
        findings += &format!("\nQuestion {}: {}", text(&question["id"]), text(&question["text"]));
    }
    for choice in list(&error["choices"]) {
        findings += &format!(
            "\nChoice {}: {}, for {} minor units",
            text(&choice["sku"]),
            text(&choice["title"]),
            choice["amount"]
        );
    }
    format!(
        "Refused{at}: {}\n{}{findings}\n{}",
        text(&error["code"]),
        text(&error["message"]),
        text(&error["remedy"])
    )
}

/// Formats the findings from checking a purchase against the buyer's spending rules (intent), one bullet each.
pub(super) fn describe_findings(findings: &Value) -> String {
    let line = |finding: &Value| {
        let [decision, code, message] =
            ["decision", "code", "message"].map(|name| finding[name].as_str().unwrap_or_default());
        plain(&format!("\n- {code} ({decision}): {message}"))
    };
    list(findings).map(line).collect()
}
