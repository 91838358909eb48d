use std::sync::Arc;

use axum::middleware::from_fn_with_state;
use axum::{Extension, Router};

use super::{
    RequestMeta, Routes, Services, console, flights, home, ledger, middleware, monitoring, page, reply, ucp,
    well_known,
};
use crate::model::Code;

pub(super) fn public(services: &Arc<Services>, has_metrics: bool) -> Router {
    let routes = Routes::new()
        .merge(flights::rest::routes())
        .merge(flights::tools::routes(services))
        .merge(flights::a2a::routes())
        .merge(ucp::routes(services))
        .merge(home::routes())
        .merge(page::routes())
        .merge(well_known::routes())
        .merge(ledger::routes())
        .merge(console::routes())
        .merge(monitoring::health())
        .merge(if has_metrics { monitoring::metrics() } else { Routes::new() });
    finish(routes, services)
}

pub(super) fn private(services: &Arc<Services>) -> Router {
    finish(monitoring::metrics().merge(monitoring::health()), services)
}

fn finish(routes: Routes, services: &Arc<Services>) -> Router {
    let unknown = async |Extension(meta): Extension<RequestMeta>| {
        reply::refuse(&meta, Code::NotFound.because("There is no such route."))
    };
    let wrong_method = async |Extension(meta): Extension<RequestMeta>| {
        reply::refuse(&meta, Code::MethodNotAllowed.because("This route does not take that method."))
    };
    routes
        .fallback(unknown)
        .method_not_allowed_fallback(wrong_method)
        .layer(from_fn_with_state(services.clone(), middleware::receive))
        .with_state(services.clone())
}
