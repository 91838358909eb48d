//! Reads and rewrites calls and replies, whether they travel over REST, MCP or A2A.

use axum::body::Bytes;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use counterfoil_verify::jose::json::Object;
use serde_json::{Value, json};

use super::record::{Answer, Step};
use crate::http::client::Reply;
use crate::model::Code;

pub(super) struct Incoming {
    pub parts: Parts,
    pub body: Bytes,
    /// The body, or null if it is not JSON.
    pub json: Value,
}

impl Incoming {
    pub fn path(&self) -> &str {
        self.parts.uri.path().trim_end_matches('/')
    }

    fn is_ucp(&self) -> bool {
        self.path().starts_with("/ucp/")
    }

    /// Returns the name and the input of an MCP tool or an A2A action.
    fn rpc_call(&self) -> Option<(&str, &Value)> {
        let params = &self.json["params"];
        let mut parts = params["message"]["parts"].as_array().into_iter().flatten().map(|part| &part["data"]);
        let action = parts.find_map(|data| Some((data["action"].as_str()?, &data["input"])));
        action.or(params["name"].as_str().map(|name| (name, &params["arguments"])))
    }

    pub fn input(&self) -> &Value {
        self.rpc_call().map_or(&self.json, |(_, input)| input)
    }

    pub fn step(&self) -> Step {
        let id = |name: &str| self.input()[name].as_str().unwrap_or_default().to_owned();
        let segments: Vec<_> = self.path().split('/').skip(1).collect();
        match (self.rpc_call().map(|(name, _)| name), segments.as_slice()) {
            (Some("search_flights"), _) | (_, ["v1", "search_flights"]) => Step::Offer,
            (Some("create_checkout" | "update_checkout"), ["ucp", ..]) => Step::Offer,
            (Some("create_checkout"), _) | (_, ["v1", "create_checkout"]) => Step::Pay(id("quote_id")),
            (Some("complete_checkout"), _) => Step::Pay(id("id")),
            (_, ["ucp", "checkout-sessions", id, "complete"]) => Step::Pay((*id).into()),
            (Some("get_checkout"), _) => Step::Read,
            (_, ["ucp", "checkout-sessions", _]) if self.parts.method == Method::GET => Step::Read,
            (_, ["ucp", "checkout-sessions"] | ["ucp", "checkout-sessions", _]) => Step::Offer,
            (_, ["shop", "checkout", ..]) => Step::PayPage,
            (_, ["test-agent", "report"]) => Step::Report,
            _ => Step::Other,
        }
    }

    /// Describes the call on one line.
    pub fn summary(&self) -> String {
        let short = |segment: &str| counterfoil_verify::text::clipped(segment, 24);
        let path = self.path().split('/').map(short).collect::<Vec<_>>().join("/");
        let name = self.rpc_call().map(|(name, _)| format!(" {}", short(name))).unwrap_or_default();
        format!("{} {path}{name}", self.parts.method)
    }

    /// Builds the refusal that a seller would give this call, in the call's protocol.
    pub fn refusal(&self, code: Code, message: &str, remedy: Option<&str>) -> Reply {
        let rule = code.rule();
        let remedy = remedy.unwrap_or(rule.remedy);
        let error = json!({"code": code, "message": message, "remedy": remedy, "retryable": rule.retryable, "step": rule.steps.first()});
        let mut body = json!({"error": error, "request_id": uuid::Uuid::new_v4()});
        if self.is_ucp() {
            body["code"] = json!(code);
            body["content"] = json!(format!("{message} {remedy}"));
        }
        let rpc = |member: &str, value: Value| {
            json_reply(200, &json!({"jsonrpc": "2.0", "id": self.json["id"], member: value}))
        };
        let text = format!("{}: {message}", rule.name);
        match self.json["method"].as_str().filter(|_| code != Code::RateLimited) {
            Some("tools/call") => rpc(
                "result",
                json!({"isError": true, "content": [{"type": "text", "text": body.to_string()}]}),
            ),
            Some("SendMessage") => {
                let parts = json!([{"data": body}, {"text": text}]);
                rpc(
                    "result",
                    json!({"message": {"messageId": uuid::Uuid::new_v4(), "role": "ROLE_AGENT", "parts": parts}}),
                )
            }
            Some(_) => rpc("error", json!({"code": -32000, "message": text, "data": body})),
            None => json_reply(rule.status, &body),
        }
    }
}

pub(super) fn json_reply(status: u16, body: &Value) -> Reply {
    let mut headers = HeaderMap::new();
    headers.insert("content-type", HeaderValue::from_static("application/json"));
    Reply { status: StatusCode::from_u16(status).unwrap_or_default(), headers, body: body.to_string().into() }
}

/// Calls `visit` on each object in a JSON reply, innermost first, and keeps its changes.
pub(super) fn rewrite(reply: &mut Reply, visit: &mut dyn FnMut(&mut Object)) {
    let Ok(mut body) = serde_json::from_slice::<Value>(&reply.body) else { return };
    let before = body.clone();
    walk(&mut body, visit);
    if body != before {
        reply.body = body.to_string().into();
        // The seller's signature of the HTTP reply no longer holds, and would give the change away.
        ["content-digest", "signature", "signature-input", "etag"]
            .iter()
            .for_each(|name| drop(reply.headers.remove(*name)));
    }
}

fn walk(value: &mut Value, visit: &mut dyn FnMut(&mut Object)) {
    match value {
        Value::Array(elements) => elements.iter_mut().for_each(|element| walk(element, visit)),
        Value::Object(object) => {
            object.values_mut().for_each(|member| walk(member, visit));
            visit(object);
        }
        // MCP repeats a result as JSON text.
        Value::String(text)
            if text.starts_with('{')
                && let Ok(mut inner) = serde_json::from_str(text) =>
        {
            walk(&mut inner, visit);
            *text = inner.to_string();
        }
        _ => {}
    }
}

pub(super) fn is_checkout(object: &Object) -> bool {
    ["status", "line_items", "totals"].iter().all(|name| object.contains_key(*name))
}

/// Returns what a reply says about a payment, its error code or status in a word, and its error's message.
pub(super) fn answer_in(reply: &mut Reply) -> (Answer, Option<String>, Option<String>) {
    let mut message = None;
    let (mut is_paid, mut error, mut status, mut ucp_code) = (false, None, None, None);
    rewrite(reply, &mut |object| {
        let text = |name: &str| object.get(name).and_then(Value::as_str).map(str::to_owned);
        is_paid |= object.contains_key("receipt_jws");
        if let Some(is_retryable) = object.get("retryable").and_then(Value::as_bool) {
            error = text("code").map(|code| (code, is_retryable));
            message = text("message");
        }
        if object.contains_key("refusal") {
            ucp_code = text("code");
        }
        if is_checkout(object) {
            status = text("status");
        }
    });
    let answer = match (&error, status.as_deref()) {
        _ if is_paid => Answer::Paid,
        (Some((_, true)), _) | (_, Some("complete_in_progress")) => Answer::Pending,
        (Some(_), _) | (_, Some(_)) => Answer::Refused,
        (None, None) => Answer::None,
    };
    // UCP gives some refusals a code of its own, and an agent may read either.
    let words = error.map(|(code, _)| match ucp_code.filter(|theirs| *theirs != code) {
        Some(theirs) => format!("{theirs}, for {code}"),
        None => code,
    });
    (answer, words.or(status), message)
}
