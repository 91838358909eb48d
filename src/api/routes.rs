//! Assembles the router for each listening address.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::middleware::from_fn_with_state;
use axum::{Extension, Router};

use super::common::{page, reply};
use super::site::{feed, home, ledger, monitoring, rail_events, well_known};
use super::{RequestMeta, Routes, Services, admin, checkout_page, console, flights, middleware, ucp};
use crate::http::Serves;
use crate::model::Code;

/// Builds the router for one listening address. `serves` says which groups of routes that address offers.
pub(crate) fn router(services: &Arc<Services>, serves: Serves) -> Router {
    if serves.public { public(services, serves) } else { private(services, serves) }
}

fn movable(Serves { metrics, desk, .. }: Serves) -> Routes {
    monitoring::health()
        .merge(page::routes())
        .merge(if metrics { monitoring::metrics() } else { Routes::new() })
        .merge(if desk { console::routes().merge(admin::routes()) } else { Routes::new() })
}

fn public(services: &Arc<Services>, serves: Serves) -> Router {
    let routes = movable(serves)
        .merge(flights::rest::routes())
        .merge(flights::tools::routes(services))
        .merge(flights::a2a::routes())
        .merge(ucp::routes(services))
        .merge(checkout_page::routes(&services.site))
        .merge(rail_events::routes(services))
        .merge(feed::routes(&services.site))
        .merge(home::routes())
        .merge(well_known::routes())
        .merge(ledger::routes());
    finish(routes, services)
}

/// Builds the router for a non-public address. If it serves the console, it also serves the ledger routes, because the
/// console links to the ledger's proofs.
fn private(services: &Arc<Services>, serves: Serves) -> Router {
    finish(movable(serves).merge(if serves.desk { ledger::routes() } else { Routes::new() }), services)
}

fn finish(routes: Routes, services: &Arc<Services>) -> Router {
    let refusing = |code: Code, why: &'static str| {
        async move |State(services): State<Arc<Services>>,
                    Extension(meta): Extension<RequestMeta>,
                    uri: Uri,
                    headers: HeaderMap| {
            match checkout_page::is_page(uri.path()) {
                true => checkout_page::sorry(&services.site, &code.because(why), &headers),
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
