//! Tolerates the mistakes that language models make in JSON input, such as objects sent as strings. Tokens are treated
//! as plain text, so nothing signed is altered.

use serde_json::Value;

use crate::api::common::input::read_json;

/// The names of the input fields whose value should be a JSON object or array.
const STRUCTURED: [&str; 24] = [
    "ap2",
    "billing_address",
    "buyer",
    "categories",
    "codes",
    "context",
    "credential",
    "destinations",
    "discounts",
    "filters",
    "fulfillment",
    "groups",
    "ids",
    "instruments",
    "item",
    "line_items",
    "methods",
    "pagination",
    "payment",
    "preferences",
    "price",
    "quantity_unit",
    "ucp-agent",
    "meta",
];
const OF_TEXTS: [&str; 4] = ["categories", "codes", "ids", "preferences"];
const UNQUOTED: [&str; 5] = ["limit", "max", "min", "quantity", "selected"];

/// Normalizes a UCP input in place: parses fields that were sent as JSON-encoded strings, and drops null or empty
/// fields.
pub(super) fn tidy(value: &mut Value) {
    unquote(value);
    let Value::Object(members) = value else { return };
    members.retain(|name, member| {
        let name = name.as_str();
        if name == "postal_code" && member.is_u64() {
            *member = member.to_string().into();
        } else if let ("email", Value::String(email)) = (name, &mut *member) {
            *email = email.trim().into();
        } else if UNQUOTED.contains(&name) {
            unquote(member);
        } else if STRUCTURED.contains(&name) {
            tidy(member);
        }
        if let Value::Array(elements) = member {
            elements
                .iter_mut()
                .filter(|_| STRUCTURED.contains(&name) && !OF_TEXTS.contains(&name))
                .for_each(tidy);
            elements.retain(|element| !is_blank(element));
        }
        // A blank query or filter is kept, because it means "match everything".
        !is_blank(member)
            || matches!((name, &member), ("query", Value::String(_)) | ("filters", Value::Object(_)))
    });
}

/// Replaces a string that contains JSON with the parsed value. Any other string is left for later validation, which
/// names the field if it is wrong.
pub(super) fn unquote(value: &mut Value) {
    if let Some(Ok(read)) = value.as_str().map(|text| read_json(text.as_bytes(), 0)) {
        *value = read;
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == "" || value.as_object().is_some_and(|members| members.is_empty())
}
