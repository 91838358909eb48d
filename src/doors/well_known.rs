//! Documents that describe the seller.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::json;

use super::{Routes, reply};
use crate::identity::SignerDocument;
use crate::jose::Digest;
use crate::seller::{self, Arrival, Code, Refusal, Seller};

pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/.well-known/spiffe-svid.json", get(svid))
        .route(
            "/.well-known/spiffe-bundle.json",
            get(async |State(seller): State<Arc<Seller>>| Json(seller.identity.bundle())),
        )
        .route("/.well-known/jwks.json", get(jwks))
        .route("/.well-known/agent-card.json", get(agent_card))
        .route("/.well-known/agent.json", get(agent_card))
        .route(
            "/openapi.json",
            get(async |State(seller): State<Arc<Seller>>| Json(seller.documents.openapi.clone())),
        )
        .route("/reason-codes.json", get(async || Json(seller::catalogue())))
        .route("/schemas/{name}", get(schema))
}

async fn svid(
    State(seller): State<Arc<Seller>>,
    Extension(arrival): Extension<Arrival>,
    uri: Uri,
) -> Response {
    reply::answer(&arrival, signer(&seller, &uri).await.map(Json))
}

async fn signer(seller: &Seller, uri: &Uri) -> Result<SignerDocument, Refusal> {
    #[derive(Deserialize)]
    struct Which {
        kid: Option<String>,
    }
    let Some(kid) = reply::query::<Which>(uri)?.kid else { return Ok(seller.instance().document.clone()) };
    let unknown = || Code::NotFound.because("No instance of this seller has had that kid.");
    let kid = Digest::parse(&kid).ok_or_else(unknown)?;
    seller.store.read(move |db| db.signer(kid)).await?.ok_or_else(unknown)
}

async fn jwks(State(seller): State<Arc<Seller>>, Extension(arrival): Extension<Arrival>) -> Response {
    let keys = seller.instance_keys().await.map(|mut keys| {
        keys.push(seller.identity.operator.public().published("sig"));
        Json(json!({"keys": keys}))
    });
    reply::answer(&arrival, keys.map_err(Refusal::from))
}

/// The very bytes that `evidence.agent_card_sha256` is the hash of.
async fn agent_card(State(seller): State<Arc<Seller>>) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], seller.documents.agent_card.clone()).into_response()
}

async fn schema(
    State(seller): State<Arc<Seller>>,
    Extension(arrival): Extension<Arrival>,
    uri: Uri,
) -> Response {
    let schemas = &seller.documents.schemas;
    let found = schemas.get(uri.path().trim_start_matches("/schemas/")).map(Json).ok_or_else(|| {
        Code::NotFound
            .because(format!("The schemas are {}.", schemas.keys().copied().collect::<Vec<_>>().join(", ")))
    });
    reply::answer(&arrival, found)
}
