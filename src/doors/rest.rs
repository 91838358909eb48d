//! `POST /v1/<operation>`: the input is the body, and the output is the reply.

use std::sync::Arc;

use axum::extract::State;
use axum::routing::post;
use axum::{Extension, Json};
use serde_json::Value;

use super::Routes;
use super::reception::Payload;
use crate::seller::{Arrival, Operation, Refused, Seller, read_json};

const DOOR: &str = "rest";

pub(super) fn routes() -> Routes {
    Operation::ALL.into_iter().fold(Routes::new(), |routes, operation| {
        let handler =
            move |State(seller), Extension(arrival), Extension(body)| call(seller, operation, arrival, body);
        routes.route(&format!("/v1/{}", operation.name()), post(handler))
    })
}

async fn call(
    seller: Arc<Seller>,
    operation: Operation,
    arrival: Arrival,
    Payload(body): Payload,
) -> Result<Json<Value>, Refused> {
    match body.and_then(|body| read_json(&body, 0)) {
        Ok(input) => seller.call(DOOR, operation, arrival, input).await.map(Json),
        Err(refusal) => Err(seller.unreadable(DOOR, Some(operation), arrival.request_id, refusal).await),
    }
}
