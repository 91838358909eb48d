//! The UCP routes: discovery, REST, MCP, guest profiles and permalinks.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::routing::get;

use super::platforms::guest_profiles;
use super::release::PERMALINK_PATH;
use super::{Release, discovery, permalink, rest, tools};
use crate::api::common::{mcp, reply};
use crate::api::{RequestMeta, Routes, Services};

pub(in crate::api) fn routes(services: &Arc<Services>) -> Routes {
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
    let tools = mcp::endpoint(services, tools::ShopTools(services.clone()));
    let routes = routes.merge(rest::routes()).route("/ucp/mcp", tools.clone()).route("/ucp/mcp/", tools);
    let routes = guest_profiles().into_iter().fold(routes, |routes, (path, profile)| {
        routes.route(&path, get(async move |headers: HeaderMap| reply::cacheable(profile, &headers)))
    });
    if !services.site.pay_page {
        return routes;
    }
    routes.route(&format!("{PERMALINK_PATH}/{{items}}"), get(permalink::follow))
}
