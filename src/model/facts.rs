//! Serializes a ledger entry's `facts` object directly into canonical JSON (RFC 8785).

use std::ops::Range;

use serde::Serialize;

use super::{Call, Who};

/// A builder for a ledger entry's details (its `facts` object) as canonical JSON. Each value must already serialize
/// canonically: numbers must be integers below 2^53, and struct fields must be declared in sorted order.
pub(super) struct Facts {
    values: Vec<u8>,
    members: Vec<(&'static str, Range<usize>)>,
    error: Option<serde_json::Error>,
}

impl Facts {
    pub fn of(call: &Call, who: Who) -> Self {
        let mut all = Self { values: Vec::with_capacity(1024), members: Vec::with_capacity(32), error: None };
        let facts = &call.facts;
        all.put("request_id", &call.request_id)
            .put("operation", &facts.operation)
            .put("door", &facts.protocol);
        all.put("correlation_source", facts.correlation_source).put("actor", &facts.actor);
        all.put_some("claimed_exercise", facts.claimed_exercise.as_ref())
            .put_some("operator", facts.operator.as_ref());
        all.put_some("quote_id", facts.quote_id.as_ref()).put_some("quote_hash", facts.quote_hash);
        all.put_some("amount", facts.amount).put_some("currency", facts.currency);
        all.put_some("mandate_format", facts.mandate_format.as_ref());
        all.put_some("buyer", who.buyer).put_some("agent_key", who.agent_key);
        all.put_some("mandate_issuer", who.issuer).put_some("issuer_asked", facts.issuer_asked);
        all.put_some("caller_request_id", facts.caller_request_id.as_ref());
        all.put_some("wallet", facts.wallet.as_ref()).flag("no_mandate", facts.no_mandate);
        all.flag("guest", facts.guest).flag("repeat", facts.repeat).flag("recovered", facts.recovered);
        if let Some(intent) = &facts.intent {
            all.put("intent_codes", &intent.intent_codes).put("intent_decision", &intent.intent_decision);
            all.put("intent_hash", intent.intent_hash).put("intent_confirmed", intent.intent_confirmed);
        }
        all
    }

    /// Sets the member `name` of the JSON object being built, replacing any earlier value.
    pub fn put(&mut self, name: &'static str, value: impl Serialize) -> &mut Self {
        let start = self.values.len();
        self.error = serde_json::to_writer(&mut self.values, &value).err().or(self.error.take());
        let member = (name, start..self.values.len());
        match self.members.binary_search_by_key(&name, |(known, _)| known) {
            Ok(at) => self.members[at] = member,
            Err(at) => self.members.insert(at, member),
        }
        self
    }

    pub fn put_some(&mut self, name: &'static str, value: Option<impl Serialize>) -> &mut Self {
        if let Some(value) = value { self.put(name, value) } else { self }
    }

    pub fn flag(&mut self, name: &'static str, is_so: bool) -> &mut Self {
        self.put_some(name, is_so.then_some(true))
    }

    pub fn finish(self) -> serde_json::Result<String> {
        let values = str::from_utf8(&self.values).map_err(serde::ser::Error::custom)?;
        let mut text = String::with_capacity(values.len() + 24 * self.members.len());
        for (name, value) in self.members {
            text.extend([
                if text.is_empty() { "{\"" } else { ",\"" },
                name,
                "\":",
                values.get(value).unwrap_or_default(),
            ]);
        }
        self.error.map_or(Ok(text + "}"), Err)
    }
}
