//! The flight operations over Agent2Agent (A2A) JSON-RPC, versions 0.3 and 1.0. Every reply is an A2A message; no tasks
//! are created.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Extension, Json};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Operation, Output, answer};
use crate::api::common::input::read_json;
use crate::api::common::reply;
use crate::api::common::request::RequestBody;
use crate::api::{RequestMeta, Routes, Services};
use crate::flights::Quote;
use crate::model::{Code, Refusal};

const PROTOCOL: &str = "a2a";
/// The number of nesting levels that JSON-RPC and an A2A message add around an operation's input.
const WRAPPING: usize = 6;
const REFUSED: i32 = -32000;

pub(in crate::api) fn routes() -> Routes {
    Routes::new().route("/a2a", post(receive)).route("/a2a/", post(receive))
}

#[derive(Clone, Copy)]
enum Version {
    V03,
    V1,
}

async fn receive(
    State(services): State<Arc<Services>>,
    Extension(meta): Extension<RequestMeta>,
    headers: HeaderMap,
    uri: Uri,
    Extension(RequestBody(body)): Extension<RequestBody>,
) -> Response {
    let request = match body.and_then(|body| read_json(&body, WRAPPING)) {
        Ok(request) => request,
        Err(refusal) => {
            let is_text =
                headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/"));
            let refused = services.unreadable(PROTOCOL, None, &meta, refusal).await;
            return reply::with_refusal_headers(
                refused.refusal.code,
                Json(reply::rpc_refusal(&Value::Null, if is_text { -32005 } else { -32700 }, &refused)),
            );
        }
    };
    let id = &request["id"];
    let message = &request["params"]["message"];
    if request["method"] == "ListTasks" && !id.is_null() {
        let none = json!({"tasks": [], "nextPageToken": "", "pageSize": 0, "totalSize": 0});
        return Json(json!({"jsonrpc": "2.0", "id": id, "result": none})).into_response();
    }
    let version = match version(&request, &stated_version(&headers, &uri)) {
        Ok(version) => version,
        Err((code, why)) => {
            if !message.is_null() {
                services.unreadable(PROTOCOL, None, &meta, Code::RequestInvalid.because(why)).await;
            }
            return Json(protocol_error(&request, code, why)).into_response();
        }
    };
    let outcome = match read_call(&services, message) {
        Ok((operation, input)) => answer(&services, PROTOCOL, operation, meta, input).await,
        Err(refusal) => Err(services.unreadable(PROTOCOL, None, &meta, refusal).await),
    };
    let result = match (outcome, version) {
        (Ok(output), _) => agent_message(version, &summary(&output), json!(output), &message["contextId"]),
        // The A2A 1.0 SDK drops an error's `data`, so in 1.0 a refusal is sent as an ordinary message.
        (Err(refused), Version::V1) => {
            let text = format!("{}: {}", refused.refusal.code.name(), refused.in_words());
            agent_message(version, &text, json!(refused.body()), &message["contextId"])
        }
        (Err(refused), Version::V03) => {
            return Json(reply::rpc_refusal(id, REFUSED, &refused)).into_response();
        }
    };
    Json(json!({"jsonrpc": "2.0", "id": id, "result": result})).into_response()
}

/// Returns the A2A version that the request declares in its `A2A-Version` header, or else in its query string. Empty if
/// it declares none.
fn stated_version(headers: &HeaderMap, uri: &Uri) -> String {
    let mut query = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let in_query =
        query.find(|(name, _)| name.eq_ignore_ascii_case("a2a-version")).map(|(_, version)| version);
    headers
        .get("a2a-version")
        .map(|version| String::from_utf8_lossy(version.as_bytes()))
        .or(in_query)
        .unwrap_or_default()
        .into()
}

/// Builds the JSON-RPC response for an Agent2Agent (A2A) protocol error. Callers of A2A 1.0, recognized by their
/// capitalized method names, also get an `ErrorInfo` with the reason.
fn protocol_error(request: &Value, code: i32, why: &str) -> Value {
    let mut reply = reply::rpc_error(&request["id"], code, why);
    let reason = match code {
        -32001 => "TASK_NOT_FOUND",
        -32003 => "PUSH_NOTIFICATION_NOT_SUPPORTED",
        -32004 => "UNSUPPORTED_OPERATION",
        -32009 => "VERSION_NOT_SUPPORTED",
        _ => return reply,
    };
    if request["method"].as_str().is_some_and(|method| method.starts_with(char::is_uppercase)) {
        reply["error"]["data"] = json!([{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason, "domain": "a2a-protocol.org"}]);
    }
    reply
}

/// Returns the A2A version to reply in, or a JSON-RPC error code and message if the request is not supported. The
/// method name decides the version, because 0.3 and 1.0 name their methods differently.
fn version(request: &Value, stated: &str) -> Result<Version, (i32, &'static str)> {
    // The version's patch number is ignored.
    if !matches!(stated.splitn(3, '.').collect::<Vec<_>>()[..], [""] | ["0", "3", ..] | ["1", "0", ..]) {
        return Err((-32009, "This agent speaks A2A 0.3 and 1.0."));
    }
    let message = &request["params"]["message"];
    match request["method"].as_str().filter(|_| request["jsonrpc"] == "2.0" && !request["id"].is_null()) {
        Some("message/send" | "SendMessage")
            if message["taskId"].as_str().is_some_and(|task| !task.is_empty()) =>
        {
            Err((-32001, "This agent keeps no tasks, so leave taskId out."))
        }
        Some("SendMessage") if message["parts"].as_array().is_none_or(Vec::is_empty) => {
            Err((-32602, "params.message needs at least one part."))
        }
        Some("GetExtendedAgentCard" | "agent/getAuthenticatedExtendedCard") => {
            Err((-32004, "This agent has only its public card."))
        }
        Some("message/send") => Ok(Version::V03),
        Some("SendMessage") => Ok(Version::V1),
        Some("tasks/get" | "tasks/cancel" | "GetTask" | "CancelTask") => {
            Err((-32001, "This agent answers at once, and keeps no tasks."))
        }
        Some("message/stream" | "tasks/resubscribe" | "SendStreamingMessage" | "SubscribeToTask") => {
            Err((-32004, "This agent neither streams nor keeps tasks."))
        }
        Some(method) if method.contains("ushNotification") => {
            Err((-32003, "This agent sends no push notifications."))
        }
        Some(_) => Err((-32601, "Use the method SendMessage, or message/send.")),
        None => Err((-32600, "The body is not one JSON-RPC 2.0 request with an id.")),
    }
}

fn read_call(services: &Services, message: &Value) -> Result<(Operation, Value), Refusal> {
    let parts = message["parts"].as_array().map_or(&[][..], Vec::as_slice);
    let mut actions = parts.iter().map(|part| &part["data"]).filter(|data| data.get("action").is_some());
    let words: Vec<_> = parts
        .iter()
        .filter_map(|part| part["text"].as_str())
        .flat_map(str::split_whitespace)
        .take(5)
        .collect();
    let merchant = &services.site.seller;
    let call = match (actions.next(), actions.next(), words.as_slice()) {
        (Some(data), None, _) => data["action"]
            .as_str()
            .and_then(Operation::named)
            .map(|operation| (operation, data["input"].clone())),
        (None, _, ["search_flights", origin, destination, date]) => Some((
            Operation::Search,
            json!({"origin": origin, "destination": destination, "departure_date": date}),
        )),
        (None, _, ["create_checkout", quote_id]) => Some((
            Operation::Checkout,
            json!({"quote_id": quote_id, "merchant_id": merchant.id, "currency": merchant.currency}),
        )),
        _ => None,
    };
    call.ok_or_else(|| {
        Code::RequestInvalid.because(
            "Send one data part {action, input}, whose action is search_flights or create_checkout; \
             or the text \"search_flights MAD LHR 2027-01-20\" or \"create_checkout <quote_id>\".",
        )
    })
}

fn agent_message(version: Version, text: &str, output: Value, context: &Value) -> Value {
    let id = Uuid::new_v4();
    let context = context.as_str().or(output["correlation_id"].as_str()).map(str::to_owned);
    match version {
        Version::V03 => {
            let parts = json!([{"kind": "data", "data": output}, {"kind": "text", "text": text}]);
            json!({"kind": "message", "messageId": id, "contextId": context, "role": "agent", "parts": parts})
        }
        Version::V1 => {
            json!({"message": {"messageId": id, "contextId": context, "role": "ROLE_AGENT", "parts": [{"data": output}, {"text": text}]}})
        }
    }
}

fn summary(output: &Output) -> String {
    match output {
        Output::Quotes(found) => {
            let quote = |Quote { facts, .. }: &Quote| format!("{} for {}", facts.id, facts.total);
            format!("Quoted {}.", found.0.quotes.iter().map(quote).collect::<Vec<_>>().join(", and "))
        }
        Output::Sale(sale) => {
            format!(
                "Bought for {} on the {} rail. No ticket is issued by this agent.",
                sale.amount(),
                sale.attempt.details.rail
            )
        }
    }
}
