//! Receives Stripe's webhooks at `POST /webhooks/stripe`. After verifying an event's signature, the handler fetches the
//! event's object from Stripe, and only then acknowledges the event.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;

use crate::api::common::reply;
use crate::api::common::request::{RequestBody, RequestMeta};
use crate::api::common::services::{Routes, Services};
use crate::model::{Call, Code, Refusal};
use crate::rail::{Priority, RailEvent, RailEvents};

pub(in crate::api) fn routes(services: &Services) -> Routes {
    if services.rail_events.is_some() {
        Routes::new().route(RailEvents::PATH, post(receive))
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
    let signature =
        headers.get(RailEvents::SIGNATURE_HEADER).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let event = body.and_then(|body| {
        let read =
            services.rail_events.as_ref().map(|events| events.read(signature, &body, services.clock.now()));
        read.unwrap_or(Ok(None)).map_err(|why| {
            let refusal = Code::RequestInvalid.because(format!("The event is refused: {why}."));
            refusal.remedied(RailEvents::REMEDY)
        })
    });
    let event = match event {
        Ok(Some(event)) => event,
        other => return reply::answer(&meta, other.map(|_| StatusCode::OK)),
    };
    let ours = services.clone();
    let call = Call::new(&services.clock, meta.request_id.clone(), "event", "stripe");
    let work = async move { ours.read_again(event, &call).await.map_err(|refusal| refusal.answering(&call)) };
    services.detach(meta.request_id, work).await.into_response()
}

impl Services {
    pub(crate) async fn read_again(&self, event: RailEvent, call: &Call) -> Result<(), Refusal> {
        let unread = |why: String| {
            tracing::warn!(why, "an event's object could not be read");
            Code::RailUnavailable.because("The event's payment could not be read again.")
        };
        let event = match event {
            RailEvent::Thin(path) => self.payments.expand_event(&path).await.map_err(unread)?,
            event => Some(event),
        };
        match event {
            Some(RailEvent::Payment(attempt, payment)) => {
                match (self.shop.hosted_payment(attempt.clone()).await?, payment) {
                    (Some(hosted_payment), _) => {
                        self.shop.follow(hosted_payment, Priority::Background, self, call).await.map(drop)
                    }
                    (None, Some(payment)) => Ok(self.payments.follow_event(attempt, payment).await?),
                    (None, None) => Ok(()),
                }
            }
            Some(RailEvent::Adjustments(payment)) => {
                self.payments.refresh_adjustments(payment, call).await.map_err(|why| unread(why.to_string()))
            }
            Some(RailEvent::Thin(_)) | None => Ok(()),
        }
    }
}
