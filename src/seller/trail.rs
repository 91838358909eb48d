use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::id::{CorrelationId, RequestId};
use crate::jose::json::{Object, members};

/// What is known about a call so far. Every entry that the call writes starts from these facts.
///
/// The ledger may be public, so nothing secret or personal goes in, and no text of a stranger's choosing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Trail {
    pub request_id: RequestId,
    pub correlation_id: CorrelationId,
    /// Whether it has been taken from the allowance for anonymous calls.
    #[serde(skip)]
    pub is_admitted: bool,
    facts: Object,
}

impl Trail {
    pub fn new(request_id: RequestId, operation: &str, door: &str) -> Self {
        let facts = members(json!({
            "request_id": request_id,
            "operation": operation,
            "door": door,
            "correlation_source": "seller",
            "actor": null,
        }));
        Self { request_id, correlation_id: CorrelationId::fresh(), is_admitted: false, facts }
    }

    /// For work that no caller asked for: a command, or a background task.
    pub fn internal(operation: &str, door: &str) -> Self {
        Self::new(RequestId::fresh(), operation, door)
    }

    pub fn note(&mut self, name: &str, value: impl Serialize) {
        self.facts.insert(name.into(), json!(value));
    }

    pub fn fact(&self, name: &str) -> Option<&str> {
        self.facts.get(name).and_then(Value::as_str)
    }

    pub fn has_actor(&self) -> bool {
        self.facts.get("actor").is_some_and(Value::is_object)
    }

    pub fn correlate_as_told(&mut self, id: CorrelationId) {
        self.correlation_id = id;
        self.note("correlation_source", "buyer");
    }

    /// Joins the transaction of an earlier call, unless the buyer named one.
    pub fn correlate_with(&mut self, id: &CorrelationId) {
        if self.fact("correlation_source") == Some("seller") {
            self.correlation_id = id.clone();
        }
    }

    /// The facts of one entry: the call's, and those of `more` that are not null.
    pub fn facts(&self, more: Value) -> Object {
        let mut facts = self.facts.clone();
        facts.extend(members(more).into_iter().filter(|(_, value)| !value.is_null()));
        facts
    }
}
