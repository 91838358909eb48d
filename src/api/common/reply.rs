//! Helpers that all the APIs use to parse query strings and build responses.

use axum::Json;
use axum::extract::Query;
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use counterfoil_verify::jose::Digest;
use counterfoil_verify::text::clipped;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::api::RequestMeta;
use crate::model::{Code, Refusal, RefusalReply};

pub(in crate::api) fn query<T: DeserializeOwned>(uri: &Uri) -> Result<T, Refusal> {
    let parsed = Query::try_from_uri(uri).map(|Query(query)| query);
    parsed.map_err(|error| {
        let why = error
            .body_text()
            .replace("Failed to deserialize query string", "The address has a wrong parameter");
        Code::RequestInvalid.because(clipped(&why, 300))
    })
}

/// Converts a handler's result to an HTTP response. An error becomes a JSON error response, and is not recorded in the
/// audit ledger.
pub(in crate::api) fn answer(meta: &RequestMeta, outcome: Result<impl IntoResponse, Refusal>) -> Response {
    outcome.map_or_else(|refusal| refuse(meta, refusal), IntoResponse::into_response)
}

/// Responds with a JSON document that anyone may cache for a minute, or with 304 if the request has its ETag.
pub(in crate::api) fn cacheable(document: String, request: &HeaderMap) -> Response {
    let tag = format!("\"{}\"", Digest::of(&document));
    let is_known = request.get(header::IF_NONE_MATCH).is_some_and(|known| *known == tag);
    let headers = [(header::CACHE_CONTROL, "public, max-age=60".into()), (header::ETAG, tag)];
    if is_known {
        return (StatusCode::NOT_MODIFIED, headers).into_response();
    }
    (headers, [(header::CONTENT_TYPE, "application/json")], document).into_response()
}

pub(in crate::api) fn refuse(meta: &RequestMeta, refusal: Refusal) -> Response {
    refusal.unrecorded(&meta.request_id).into_response()
}

impl IntoResponse for RefusalReply {
    fn into_response(self) -> Response {
        with_refusal_headers(self.refusal.code, Json(self.body()))
    }
}

pub(in crate::api) fn with_refusal_headers(code: Code, body: impl IntoResponse) -> Response {
    let status = StatusCode::from_u16(code.rule().status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let mut response = (status, body).into_response();
    let mut add = |name, value| response.headers_mut().append(name, HeaderValue::from_static(value));
    match code {
        Code::SearchBudgetExhausted => add(header::RETRY_AFTER, "3600"),
        _ if code.is_retryable() => add(header::RETRY_AFTER, "1"),
        _ if status == StatusCode::UNAUTHORIZED => add(header::WWW_AUTHENTICATE, "Bearer"),
        _ => false,
    };
    response
}

pub(in crate::api) fn rpc_error(id: &Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

/// Builds the JSON-RPC error response for a refused call. Some clients show only the message, so the message starts
/// with the reason code and ends with advice on what to do.
pub(in crate::api) fn rpc_refusal(id: &Value, code: i32, refused: &RefusalReply) -> Value {
    let mut reply = rpc_error(id, code, &format!("{}: {}", refused.refusal.code.name(), refused.in_words()));
    reply["error"]["data"] = json!(refused.body());
    reply
}
