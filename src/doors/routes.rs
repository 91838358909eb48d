use std::sync::Arc;

use axum::middleware::from_fn_with_state;
use axum::{Extension, Router};

use super::{
    RequestMeta, Routes, Services, console, feed, flights, home, ledger, middleware, monitoring, page, reply,
    shop, stripe_events, ucp, well_known,
};
use crate::model::Code;
use axum::extract::State;
use axum::http::Uri;

pub(super) fn public(services: &Arc<Services>, has_metrics: bool) -> Router {
    let routes = Routes::new()
        .merge(flights::rest::routes())
        .merge(flights::tools::routes(services))
        .merge(flights::a2a::routes())
        .merge(ucp::routes(services))
        .merge(shop::routes(&services.site))
        .merge(stripe_events::routes(services))
        .merge(feed::routes(&services.site))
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
    let refusing = |code: Code, why: &'static str| {
        async move |State(services): State<Arc<Services>>,
                    Extension(meta): Extension<RequestMeta>,
                    uri: Uri| {
            match shop::is_page(uri.path()) {
                true => shop::sorry(&services.site, &code.because(why)),
                false => reply::refuse(&meta, code.because(why)),
            }
        }
    };
    routes
        .fallback(refusing(Code::NotFound, "There is no such route."))
        .method_not_allowed_fallback(refusing(
            Code::MethodNotAllowed,
            "This route does not take that method.",
        ))
        .layer(from_fn_with_state(services.clone(), middleware::receive))
        .with_state(services.clone())
}
