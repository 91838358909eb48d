//! The JSON schemas, OpenAPI document and agent card, which are embedded in the binary and filled in from the
//! configuration.

use std::collections::BTreeMap;

use anyhow::Context as _;
use counterfoil_verify::id::DocumentHash;
use counterfoil_verify::money::Currency;
use jsonschema::Validator;
use serde_json::{Value, json};

pub(crate) struct Placeholders<'a> {
    pub public_url: &'a str,
    pub merchant_id: &'a str,
    pub merchant_name: &'a str,
    pub currency: Currency,
}

macro_rules! embedded {
    ($folder:literal: $($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("../../../", $folder, "/", $name)))),*] };
}

const SCHEMAS: &[(&str, &str)] = &embedded!("schemas":
    "quote.schema.json",
    "search.schema.json",
    "search-result.schema.json",
    "checkout.schema.json",
    "checkout-result.schema.json",
    "refusal.schema.json",
    "ucp-tools.schema.json",
    "admin.schema.json",
    "intent-mandate.schema.json",
    "kata-intent.schema.json",
    "kata-action.schema.json",
);

pub(crate) struct Documents {
    /// The JSON schemas, by file name. Every `$ref` is inlined, because MCP clients do not follow references.
    pub schemas: BTreeMap<&'static str, Value>,
    pub search_input: Validator,
    pub checkout_input: Validator,
    /// The checkout schema without its patterns for the two AP2 chains, which are slow to match.
    pub checkout_outline: Validator,
    pub openapi: Value,
    pub agent_card: String,
    pub agent_card_hash: DocumentHash,
}

impl Documents {
    pub fn new(with: &Placeholders, sells_flights: bool) -> anyhow::Result<Self> {
        let mut sources = BTreeMap::new();
        for (name, text) in SCHEMAS {
            sources.insert(*name, fill(text, with)?);
        }
        let schemas: BTreeMap<_, _> =
            sources.iter().map(|(name, schema)| (*name, inline(schema, name, &sources))).collect();
        let schema = |name: &str| schemas.get(name).context("a schema is missing");
        let validator = |schema: &Value| {
            // The patterns have no lookaround or backreference, so they match in linear time on any input.
            let built = jsonschema::validator_for(schema);
            built.map_err(|error| anyhow::anyhow!("{}: {error}", schema["title"]))
        };
        let mut outline = schema("checkout.schema.json")?.clone();
        outline["properties"]["mandate_ap2"]["properties"] =
            json!({"checkout": {"type": "string"}, "payment": {"type": "string"}});
        let mut card = fill(include_str!("../../../.well-known/agent-card.json"), with)?;
        if !sells_flights {
            let why = format!("It sells nothing over A2A. A shop is at {}/.well-known/ucp.", with.public_url);
            card["description"] = why.into();
            card["skills"] = Value::Array(Vec::new());
        }
        let agent_card = card.to_string();
        Ok(Self {
            search_input: validator(schema("search.schema.json")?)?,
            checkout_input: validator(schema("checkout.schema.json")?)?,
            checkout_outline: validator(&outline)?,
            openapi: fill(include_str!("../../../.well-known/openapi.json"), with)?,
            agent_card_hash: DocumentHash::of(&agent_card),
            agent_card,
            schemas,
        })
    }
}

/// Parses a JSON template, after replacing each `{{name}}` placeholder in its strings.
fn fill(template: &str, with: &Placeholders) -> anyhow::Result<Value> {
    let values = [
        ("{{public_url}}", with.public_url),
        ("{{merchant_id}}", with.merchant_id),
        ("{{currency}}", with.currency.code()),
        ("{{version}}", env!("CARGO_PKG_VERSION")),
        ("{{merchant_name}}", with.merchant_name),
    ];
    let mut text = template.to_owned();
    for (placeholder, value) in values {
        let escaped = serde_json::to_string(value)?;
        text = text.replace(placeholder, escaped.get(1..escaped.len() - 1).unwrap_or_default());
    }
    Ok(serde_json::from_str(&text)?)
}

/// Returns a JSON schema with every `$ref` replaced by its target. The embedded schemas have no cycles.
fn inline(schema: &Value, file: &str, sources: &BTreeMap<&str, Value>) -> Value {
    let target = schema["$ref"].as_str().and_then(|reference| {
        let (other, pointer) = reference.split_once('#')?;
        let file = if other.is_empty() { file } else { other };
        Some((file, sources.get(file)?.pointer(pointer)?))
    });
    match (target, schema) {
        (Some((file, target)), _) => inline(target, file, sources),
        (None, Value::Object(members)) => {
            let kept = members.iter().filter(|(name, _)| *name != "$defs");
            kept.map(|(name, member)| (name.clone(), inline(member, file, sources))).collect()
        }
        (None, other) => other.clone(),
    }
}
