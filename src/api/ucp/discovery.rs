//! Serves the shop's UCP profile at `/.well-known/ucp`.

use axum::http::HeaderMap;
use axum::response::Response;
use counterfoil_verify::spiffe::KeyRole;
use serde_json::{Value, json};

use super::Release;
use crate::api::Services;
use crate::api::common::reply;
use crate::model::Refusal;

pub(super) async fn profile(
    services: &Services,
    release: Release,
    request: &HeaderMap,
) -> Result<Response, Refusal> {
    Ok(reply::cacheable(document(services, release).await?.to_string(), request))
}

async fn document(services: &Services, release: Release) -> Result<Value, Refusal> {
    let url = &services.site.seller.public_url;
    let version = release.version();
    let service = |transport, schema, path| {
        json!({
            "version": version,
            "spec": format!("https://ucp.dev/{version}/specification/overview"),
            "transport": transport,
            "schema": format!("https://ucp.dev/{version}/services/shopping/{schema}.json"),
            "endpoint": format!("{url}{path}"),
        })
    };
    let mut ucp = json!({
        "version": version,
        "services": {"dev.ucp.shopping": [service("rest", "rest.openapi", "/ucp"), service("mcp", "mcp.openrpc", "/ucp/mcp")]},
        "capabilities": release.advertise(&services.offering.load().capabilities, url),
        "payment_handlers": services.handlers.of(release),
    });
    if release == Release::LATEST {
        let older = Release::ALL.into_iter().filter(|other| *other != release).map(Release::version);
        ucp["supported_versions"] =
            older.map(|version| (version, format!("{url}/.well-known/ucp/{version}"))).collect();
    }
    let keys = services.ledger.published_keys(&[KeyRole::Instance], services.clock.now()).await?;
    Ok(json!({"ucp": ucp, release.keys_member(): keys}))
}
