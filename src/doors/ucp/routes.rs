use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::routing::get;

use super::{Release, discovery, rest, tools};
use crate::doors::{RequestMeta, Routes, Services, mcp, reply};

pub(in crate::doors) fn routes(services: &Arc<Services>) -> Routes {
    if !services.site.has_shop {
        return Routes::new();
    }
    let routes = Release::ALL.into_iter().fold(Routes::new(), |routes, release| {
        let suffix =
            if release == Release::LATEST { String::new() } else { format!("/{}", release.version()) };
        let handler = async move |State(services): State<Arc<Services>>,
                                  Extension(meta): Extension<RequestMeta>,
                                  headers: HeaderMap| {
            reply::answer(&meta, discovery::profile(&services, release, &headers).await)
        };
        routes.route(&format!("/.well-known/ucp{suffix}"), get(handler))
    });
    routes
        .merge(rest::routes())
        .route("/ucp/mcp", mcp::endpoint(services, tools::ShopTools(services.clone())))
}
