//! `POST /webhooks/stripe`. A genuine event has its object read again, and is acknowledged only once that is done.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;

use super::reply;
use super::request::{RequestBody, RequestMeta};
use super::services::{Routes, Services};
use crate::model::{Call, Code, Refusal};
use crate::rail::RailEvent;

pub(super) fn routes(services: &Services) -> Routes {
    if services.stripe_events.is_some() {
        Routes::new().route("/webhooks/stripe", post(receive))
    } else {
        Routes::new()
    }
}

async fn receive(
    State(services): State<Arc<Services>>,
    Extension(meta): Extension<RequestMeta>,
    Extension(RequestBody(body)): Extension<RequestBody>,
    headers: HeaderMap,
) -> Response {
    let signature = headers.get("stripe-signature").and_then(|value| value.to_str().ok()).unwrap_or_default();
    let event = body.and_then(|body| {
        let read =
            services.stripe_events.as_ref().map(|events| events.read(signature, &body, services.clock.now()));
        read.unwrap_or(Ok(None)).map_err(|why| {
            let refusal = Code::RequestInvalid.because(format!("The event is refused: {why}."));
            refusal.remedied(
                "Set STRIPE_WEBHOOK_SECRET to this endpoint's signing secret, and check the server's clock.",
            )
        })
    });
    let event = match event {
        Ok(Some(event)) => event,
        other => return reply::answer(&meta, other.map(|_| StatusCode::OK)),
    };
    let (ours, call) =
        (services.clone(), Call::new(&services.clock, meta.request_id.clone(), "event", "stripe"));
    let work = async move { ours.read_again(event, &call).await.map_err(|refusal| refusal.answering(&call)) };
    services.detach(meta.request_id, work).await.into_response()
}

impl Services {
    pub(crate) async fn read_again(&self, event: RailEvent, call: &Call) -> Result<(), Refusal> {
        match event {
            RailEvent::Page(id) => match self.shop.handoff(id).await? {
                Some(handoff) => self.shop.follow(handoff, self, call).await.map(drop),
                None => Ok(()),
            },
            RailEvent::Reversals(payment) => {
                self.payments.refresh_reversals(payment, call).await.map_err(|why| {
                    tracing::warn!(%why, "an event's refunds and disputes could not be read");
                    Code::RailUnavailable.because("The event's payment could not be read again.")
                })
            }
        }
    }
}
