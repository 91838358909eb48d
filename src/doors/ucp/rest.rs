use std::sync::Arc;

use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on};
use axum::{Extension, Json};
use serde_json::Value;

use crate::doors::reception::Payload;
use crate::doors::{Routes, reply};
use crate::seller::shop::{UcpCall, UcpOperation};
use crate::seller::{Arrival, Seller, read_json};
use crate::ucp::signature;

const DOOR: &str = "ucp";

pub(super) fn routes() -> Routes {
    use UcpOperation::*;
    let table = [
        (MethodFilter::POST, "/ucp/checkout-sessions", Create),
        (MethodFilter::GET, "/ucp/checkout-sessions/{id}", Get),
        (MethodFilter::PUT, "/ucp/checkout-sessions/{id}", Update),
        (MethodFilter::POST, "/ucp/checkout-sessions/{id}/complete", Complete),
        (MethodFilter::POST, "/ucp/checkout-sessions/{id}/cancel", Cancel),
        (MethodFilter::GET, "/ucp/orders/{id}", GetOrder),
        (MethodFilter::POST, "/ucp/catalog/search", Search),
        (MethodFilter::POST, "/ucp/catalog/lookup", Lookup),
        (MethodFilter::POST, "/ucp/catalog/product", GetProduct),
    ];
    table.into_iter().fold(Routes::new(), |routes, (method, path, operation)| {
        routes.route(
            path,
            on(method, move |State(seller), Extension(arrival), Extension(body), parts| {
                answer(seller, operation, arrival, parts, body)
            }),
        )
    })
}

async fn answer(
    seller: Arc<Seller>,
    operation: UcpOperation,
    arrival: Arrival,
    parts: Parts,
    Payload(body): Payload,
) -> Response {
    let has_input = !matches!(operation, UcpOperation::Get | UcpOperation::GetOrder | UcpOperation::Cancel);
    let read = body.and_then(|body| Ok((if has_input { read_json(&body, 0)? } else { Value::Null }, body)));
    let outcome = match read {
        Ok((input, body)) => {
            let id = parts.uri.path().split('/').nth(3).unwrap_or_default().into();
            seller.ucp(UcpCall { id, input, ..super::call(DOOR, operation, arrival, &parts, &body) }).await
        }
        Err(refusal) => Err(seller.ucp_unreadable(DOOR, operation, arrival.request_id, refusal).await),
    };
    let mut response = match outcome {
        Ok(reply) if operation == UcpOperation::Create && reply.get("id").is_some() => {
            (StatusCode::CREATED, Json(reply)).into_response()
        }
        Ok(reply) if operation == UcpOperation::Complete => signed(&seller, reply.to_string()),
        Ok(reply) => Json(reply).into_response(),
        Err(refused) => reply::with_refusal_headers(
            super::status_of(&refused, operation),
            Json(super::protocol_error(&refused)),
        ),
    };
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// The purchase is made by now, so a signature that fails must not lose the reply.
fn signed(seller: &Seller, body: String) -> Response {
    let fields = signature::sign(
        vec![("@status", "200".into())],
        body.as_bytes(),
        &seller.instance().key,
        seller.clock.now(),
    );
    let mut response = ([(header::CONTENT_TYPE, "application/json")], body).into_response();
    for (name, value) in fields.into_iter().flatten() {
        value.parse().into_iter().for_each(|value| drop(response.headers_mut().insert(name, value)));
    }
    response
}
