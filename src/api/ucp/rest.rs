//! The UCP operations over REST.

use std::sync::Arc;

use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on};
use axum::{Extension, Json};
use serde_json::Value;

use super::operation::{UcpCall, UcpOperation};
use super::{dispatch, signature};
use crate::api::common::input::read_json;
use crate::api::common::reply;
use crate::api::common::request::RequestBody;
use crate::api::{RequestMeta, Routes, Services};
use crate::model::Message;

const PROTOCOL: &str = "ucp";

pub(super) fn routes() -> Routes {
    UcpOperation::ALL.into_iter().fold(Routes::new(), |routes, operation| {
        let (method, path) = operation.route();
        let handler = move |State(services), Extension(meta), Extension(body), parts| {
            answer(services, operation, meta, parts, body)
        };
        routes.route(
            &format!("/ucp{path}"),
            on(MethodFilter::try_from(method).unwrap_or(MethodFilter::POST), handler),
        )
    })
}

async fn answer(
    services: Arc<Services>,
    operation: UcpOperation,
    meta: RequestMeta,
    parts: Parts,
    RequestBody(body): RequestBody,
) -> Response {
    let has_input = operation.input_name().is_some();
    let read = body.and_then(|body| Ok((if has_input { read_json(&body, 0)? } else { Value::Null }, body)));
    let outcome = match read {
        Ok((input, body)) => {
            let id = parts.uri.path().split('/').nth(3).unwrap_or_default().into();
            dispatch::answer(
                &services,
                UcpCall {
                    request: meta,
                    protocol: PROTOCOL,
                    operation,
                    id,
                    input,
                    meta: Value::Null,
                    http: parts,
                    body,
                },
            )
            .await
        }
        Err(refusal) => {
            let mut inbound = services.inbound(&meta, operation.recorded_name(), PROTOCOL);
            inbound.note_request_id(&parts.headers);
            Err(dispatch::turn_down(&services, operation, &mut inbound, refusal, None).await)
        }
    };
    let mut response = match outcome {
        Ok(reply) if operation.is_creation() && is_created(&reply) => {
            (StatusCode::CREATED, json(reply)).into_response()
        }
        Ok(reply) if operation == UcpOperation::Complete => signed(&services, reply),
        Ok(reply) => json(reply),
        Err(refused) => {
            reply::with_refusal_headers(operation.status_of(refused.refusal.code), Json(refused.ucp_body()))
        }
    };
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// Whether the JSON reply to a create call holds a new checkout or cart. Fields are in alphabetical order, so only a
/// reply with nothing but an error starts with `messages`. The text decides, so that a replay has the same status.
fn is_created(reply: &str) -> bool {
    !reply.starts_with(r#"{"messages""#)
        && !reply.contains(&format!(r#""code":"{}""#, Message::CHECKOUT_EXISTS))
}

fn json(body: String) -> Response {
    ([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], body).into_response()
}

/// Builds a JSON response with an HTTP message signature. If signing fails the response is sent unsigned, because the
/// purchase has already been made.
fn signed(services: &Services, body: String) -> Response {
    let fields = signature::sign(
        vec![("@status", "200".into())],
        body.as_bytes(),
        &services.keyring.instance().key,
        services.clock.now(),
    );
    let mut response = json(body);
    for (name, value) in fields.into_iter().flatten() {
        value.parse().into_iter().for_each(|value| drop(response.headers_mut().insert(name, value)));
    }
    response
}
