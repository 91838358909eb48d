use std::sync::Arc;

use axum::middleware::from_fn_with_state;
use axum::{Extension, Router};

use super::{
    RequestMeta, Routes, Services, admin, console, feed, flights, home, ledger, middleware, monitoring, page,
    reply, shop, stripe_events, ucp, well_known,
};
use crate::model::Code;
use axum::extract::State;
use axum::http::{HeaderMap, Uri};

/// Which of the routes that can be moved one listener has.
#[derive(Clone, Copy)]
pub(super) struct Serves {
    pub metrics: bool,
    pub desk: bool,
}

fn movable(Serves { metrics, desk }: Serves) -> Routes {
    monitoring::health()
        .merge(page::routes())
        .merge(if metrics { monitoring::metrics() } else { Routes::new() })
        .merge(if desk { console::routes().merge(admin::routes()) } else { Routes::new() })
}

pub(super) fn public(services: &Arc<Services>, serves: Serves) -> Router {
    let routes = movable(serves)
        .merge(flights::rest::routes())
        .merge(flights::tools::routes(services))
        .merge(flights::a2a::routes())
        .merge(ucp::routes(services))
        .merge(shop::routes(&services.site))
        .merge(stripe_events::routes(services))
        .merge(feed::routes(&services.site))
        .merge(home::routes())
        .merge(well_known::routes())
        .merge(ledger::routes());
    finish(routes, services)
}

/// The console links to the ledger's proofs.
pub(super) fn private(services: &Arc<Services>, serves: Serves) -> Router {
    finish(movable(serves).merge(if serves.desk { ledger::routes() } else { Routes::new() }), services)
}

fn finish(routes: Routes, services: &Arc<Services>) -> Router {
    let refusing = |code: Code, why: &'static str| {
        async move |State(services): State<Arc<Services>>,
                    Extension(meta): Extension<RequestMeta>,
                    uri: Uri,
                    headers: HeaderMap| {
            match shop::is_page(uri.path()) {
                true => shop::sorry(&services.site, &code.because(why)),
                false if page::is_wanted(&headers) => {
                    page::sorry(&services.site, &code.because("There is no such page."))
                }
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
