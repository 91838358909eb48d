//! The UCP door: the profile, REST, MCP, and the pages that a platform sends a person to.

mod pages;
mod rest;
mod tools;

use std::sync::Arc;

use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json};
use serde_json::{Value, json};

use super::{Routes, mcp, reply};
use crate::jose::Digest;
use crate::seller::shop::{UcpCall, UcpOperation};
use crate::seller::{Arrival, Code, Refusal, Refused, Seller};
use crate::ucp::Release;

pub(super) fn routes(seller: &Arc<Seller>) -> Routes {
    if !seller.config.has_shop() {
        return Routes::new();
    }
    let routes = Release::ALL.into_iter().fold(Routes::new(), |routes, release| {
        let suffix =
            if release == Release::LATEST { String::new() } else { format!("/{}", release.version()) };
        let handler = async move |State(seller): State<Arc<Seller>>,
                                  Extension(arrival): Extension<Arrival>,
                                  headers: HeaderMap| {
            reply::answer(&arrival, profile(&seller, release, &headers).await)
        };
        routes.route(&format!("/.well-known/ucp{suffix}"), get(handler))
    });
    routes
        .merge(rest::routes())
        .merge(pages::routes())
        .route("/ucp/mcp", mcp::endpoint(seller, tools::ShopTools(seller.clone())))
}

async fn profile(seller: &Seller, release: Release, request: &HeaderMap) -> Result<Response, Refusal> {
    let profile = seller.ucp_profile(release).await?;
    let tag = format!("\"{}\"", Digest::of(profile.to_string()));
    let is_known = request.get(header::IF_NONE_MATCH).is_some_and(|known| *known == tag);
    let headers = [(header::CACHE_CONTROL, "public, max-age=60".into()), (header::ETAG, tag)];
    Ok(if is_known {
        (StatusCode::NOT_MODIFIED, headers).into_response()
    } else {
        (headers, Json(profile)).into_response()
    })
}

/// A call with no arguments yet.
fn call(door: &'static str, operation: UcpOperation, arrival: Arrival, http: &Parts, body: &[u8]) -> UcpCall {
    UcpCall {
        id: String::new(),
        input: Value::Null,
        meta: Value::Null,
        method: http.method.to_string(),
        target: http.uri.path_and_query().map(ToString::to_string).unwrap_or_default(),
        headers: http.headers.clone(),
        body: body.into(),
        arrival,
        door,
        operation,
    }
}

/// UCP's `{code, content}`, beside the members of our own refusal.
pub(super) fn protocol_error(refused: &Refused) -> Value {
    let mut body = refused.body.clone();
    (body["code"], body["content"]) = (json!(refused.code.rule().name), json!(refused.in_words()));
    body
}

/// UCP answers a lookup of too many ids with 400.
fn status_of(refused: &Refused, operation: UcpOperation) -> Code {
    if refused.code == Code::RequestTooLarge && operation == UcpOperation::Lookup {
        Code::RequestInvalid
    } else {
        refused.code
    }
}
