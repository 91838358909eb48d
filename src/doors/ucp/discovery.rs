//! The shop's own profile, at `/.well-known/ucp`.

use axum::Json;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse as _, Response};
use serde_json::{Value, json};

use super::Release;
use crate::doors::Services;
use crate::jose::Digest;
use crate::model::Refusal;

pub(super) async fn profile(
    services: &Services,
    release: Release,
    request: &HeaderMap,
) -> Result<Response, Refusal> {
    let profile = document(services, release).await?;
    let tag = format!("\"{}\"", Digest::of(profile.to_string()));
    let is_known = request.get(header::IF_NONE_MATCH).is_some_and(|known| *known == tag);
    let headers = [(header::CACHE_CONTROL, "public, max-age=60".into()), (header::ETAG, tag)];
    Ok(if is_known {
        (StatusCode::NOT_MODIFIED, headers).into_response()
    } else {
        (headers, Json(profile)).into_response()
    })
}

async fn document(services: &Services, release: Release) -> Result<Value, Refusal> {
    let (url, version) = (&services.site.seller.public_url, release.version());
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
        "capabilities": release.advertise(&services.offering.capabilities),
        "payment_handlers": services.offering.payment_handlers(release),
    });
    if release == Release::LATEST {
        let older = Release::ALL.into_iter().filter(|other| *other != release).map(Release::version);
        ucp["supported_versions"] =
            older.map(|version| (version, format!("{url}/.well-known/ucp/{version}"))).collect();
    }
    Ok(json!({"ucp": ucp, release.keys_member(): services.ledger.instance_keys().await?}))
}
