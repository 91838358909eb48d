//! Reading queries and writing replies, as every door does.

use axum::Json;
use axum::extract::Query;
use axum::http::{HeaderValue, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::seller::{Arrival, Code, Refusal, Refused};
use crate::text::clipped;

pub(super) fn query<T: DeserializeOwned>(uri: &Uri) -> Result<T, Refusal> {
    let parsed = Query::try_from_uri(uri).map(|Query(query)| query);
    parsed.map_err(|error| Code::RequestInvalid.because(clipped(&error.body_text(), 300)))
}

/// For a plain read, which leaves no entry in the ledger.
pub(super) fn answer(arrival: &Arrival, outcome: Result<impl IntoResponse, Refusal>) -> Response {
    outcome.map_or_else(|refusal| refuse(arrival, refusal), IntoResponse::into_response)
}

pub(super) fn refuse(arrival: &Arrival, refusal: Refusal) -> Response {
    Refused::unrecorded(&refusal, &arrival.request_id).into_response()
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        with_refusal_headers(self.code, Json(self.body))
    }
}

pub(super) fn with_refusal_headers(code: Code, body: impl IntoResponse) -> Response {
    let status = StatusCode::from_u16(code.rule().status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let mut response = (status, body).into_response();
    let mut add = |name, value| response.headers_mut().append(name, HeaderValue::from_static(value));
    match code {
        Code::SearchBudgetExhausted => add(header::RETRY_AFTER, "3600"),
        // Basic is what makes a browser ask for the token.
        Code::LedgerClosed => {
            add(header::WWW_AUTHENTICATE, r#"Basic realm="Ledger: give the token as the password""#)
        }
        _ if code.rule().retryable => add(header::RETRY_AFTER, "1"),
        _ if status == StatusCode::UNAUTHORIZED => add(header::WWW_AUTHENTICATE, "Bearer"),
        _ => false,
    };
    response
}

pub(super) fn rpc_error(id: &Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

/// Some clients show only the message, so it starts with the reason code and ends with the remedy.
pub(super) fn rpc_refusal(id: &Value, code: i32, refused: &Refused) -> Value {
    let mut reply = rpc_error(id, code, &format!("{}: {}", refused.code.rule().name, refused.in_words()));
    reply["error"]["data"] = refused.body.clone();
    reply
}
