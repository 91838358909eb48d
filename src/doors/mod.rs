//! The ways in. A door translates its protocol into the seller's operations, and decides nothing.

mod a2a;
mod console;
mod flight_tools;
mod home;
mod ledger;
mod listener;
mod mcp;
mod page;
mod reply;
mod rest;
mod ucp;
mod well_known;

use std::sync::Arc;

use axum::extract::Request;
use axum::http::{HeaderValue, header};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::{Extension, Router};
use tracing::Instrument as _;

pub(crate) use listener::Server;

use crate::id::RequestId;
use crate::seller::{Arrival, Code, Seller};

type Routes = Router<Arc<Seller>>;

fn router(seller: &Arc<Seller>) -> Router {
    let unknown = async |Extension(arrival): Extension<Arrival>| {
        reply::refuse(&arrival, Code::NotFound.because("There is no such route."))
    };
    let wrong_method = async |Extension(arrival): Extension<Arrival>| {
        reply::refuse(&arrival, Code::MethodNotAllowed.because("This route does not take that method."))
    };
    Router::new()
        .merge(rest::routes())
        .merge(flight_tools::routes(seller))
        .merge(a2a::routes())
        .merge(ucp::routes(seller))
        .merge(home::routes())
        .merge(page::routes())
        .merge(well_known::routes())
        .merge(ledger::routes())
        .merge(console::routes())
        .fallback(unknown)
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::from_fn(receive))
        .with_state(seller.clone())
}

/// Gives every request its id.
async fn receive(mut request: Request, next: Next) -> Response {
    let request_id = RequestId::fresh();
    // Two headers join into one value that is no bearer, so they are refused rather than chosen between.
    let values = request
        .headers()
        .get_all(header::AUTHORIZATION)
        .iter()
        .map(|value| String::from_utf8_lossy(value.as_bytes()));
    let authorization =
        Some(values.collect::<Vec<_>>()).filter(|values| !values.is_empty()).map(|values| values.join(", "));
    request.extensions_mut().insert(Arrival { request_id: request_id.clone(), authorization });

    let mut response = next.run(request).instrument(tracing::info_span!("request", %request_id)).await;
    if let Ok(id) = HeaderValue::from_str(request_id.as_str()) {
        response.headers_mut().insert("x-request-id", id);
    }
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
