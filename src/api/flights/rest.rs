//! The flight operations over REST: `POST /v1/<operation>`, with JSON request and response bodies.

use std::sync::Arc;

use axum::extract::State;
use axum::routing::post;
use axum::{Extension, Json};

use super::{Operation, Output, answer};
use crate::api::common::input::read_json;
use crate::api::common::request::RequestBody;
use crate::api::{RequestMeta, Routes, Services};
use crate::model::RefusalReply;

const PROTOCOL: &str = "rest";

pub(in crate::api) fn routes() -> Routes {
    Operation::ALL.into_iter().fold(Routes::new(), |routes, operation| {
        let handler =
            move |State(services), Extension(meta), Extension(body)| call(services, operation, meta, body);
        routes.route(&format!("/v1/{}", operation.name()), post(handler))
    })
}

async fn call(
    services: Arc<Services>,
    operation: Operation,
    meta: RequestMeta,
    RequestBody(body): RequestBody,
) -> Result<Json<Output>, RefusalReply> {
    match body.and_then(|body| read_json(&body, 0)) {
        Ok(input) => answer(&services, PROTOCOL, operation, meta, input).await.map(Json),
        Err(refusal) => Err(services.unreadable(PROTOCOL, Some(operation.name()), &meta, refusal).await),
    }
}
