//! The routes of the buyer's pages, under `/shop`.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::header;
use axum::http::request::Parts;
use axum::response::Response;
use axum::routing::{MethodFilter, MethodRouter, get, on};

use super::visit::Visit;
use super::{checkout, download, layout, order, payment, withdrawal};
use crate::api::common::request::{RequestBody, RequestMeta};
use crate::api::common::services::{Routes, Services, Site};
use crate::model::{RailMode, Refusal};

pub(in crate::api) fn routes(site: &Site) -> Routes {
    const GET: MethodFilter = MethodFilter::GET;
    const POST: MethodFilter = MethodFilter::POST;
    let style = (
        [(header::CONTENT_TYPE, "text/css; charset=utf-8")],
        include_str!("../templates/checkout_page/style.css"),
    );
    let script = (
        [(header::CONTENT_TYPE, "text/javascript; charset=utf-8")],
        include_str!("../templates/checkout_page/checkout.js"),
    );
    // A payment that is under way can be finished even after the pay page is turned off.
    let routes = Routes::new()
        .route("/shop/style.css", get(async move || style))
        .route("/shop/checkout/{token}", page(GET, checkout::show))
        .route("/shop/order/{token}", page(GET, order::show))
        .route("/shop/order/{token}/download", page(GET, download::send))
        .route(
            "/shop/order/{token}/withdraw",
            page(GET, withdrawal::show).merge(page(POST, withdrawal::confirm)),
        )
        .route("/shop/withdrawal", page(GET, withdrawal::explain))
        .route("/shop/payment/{token}", page(GET, payment::come_back));
    if !site.pay_page {
        return routes;
    }
    let routes = match site.rail {
        RailMode::Simulation => {
            routes.route("/shop/checkout/{token}/test", page(POST, payment::answer_as_the_person))
        }
        _ => routes,
    };
    routes
        .route("/shop/checkout.js", get(async move || script))
        .route("/shop/checkout/{token}", page(POST, checkout::update))
        .route("/shop/checkout/{token}/pay", page(POST, checkout::pay).merge(page(GET, checkout::show)))
        .route(
            "/shop/payment/{token}/test",
            page(GET, payment::test_page).merge(page(POST, payment::answer_test_page)),
        )
}

fn page<F>(method: MethodFilter, answer: fn(Visit) -> F) -> MethodRouter<Arc<Services>>
where
    F: Future<Output = Result<Response, Refusal>> + Send + 'static,
{
    let handler = async move |State(services): State<Arc<Services>>,
                              Extension(meta): Extension<RequestMeta>,
                              Extension(body): Extension<RequestBody>,
                              parts: Parts| {
        let request_id = meta.request_id.clone();
        let visit = Visit::read(services.clone(), meta, &parts, body);
        services.detach_visit(request_id, async move { answer(visit?).await }).await.unwrap_or_else(
            |refusal| {
                services.count_if_shed(refusal.code);
                layout::sorry(&services.site, &refusal, &parts.headers)
            },
        )
    };
    on(method, handler)
}
