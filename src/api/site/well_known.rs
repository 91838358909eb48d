//! The public documents that describe the seller: its keys, agent card, schemas and reason codes.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json};
use counterfoil_verify::jose::Digest;
use counterfoil_verify::ledger::Preamble;
use counterfoil_verify::spiffe::{KeyRole, SignerDocument};
use serde::Deserialize;
use serde_json::{Value, json};

use super::openapi;
use crate::api::common::reply;
use crate::api::{RequestMeta, Routes, Services};
use crate::model::{Code, Refusal, Rule};

pub(in crate::api) fn routes() -> Routes {
    Routes::new()
        .route("/.well-known/spiffe-svid.json", get(svid))
        .route("/.well-known/spiffe-bundle.json", get(bundle))
        .route("/.well-known/key-history.json", get(key_history))
        .route("/.well-known/jwks.json", get(jwks))
        .route("/.well-known/agent-card.json", get(agent_card))
        .route("/.well-known/agent.json", get(agent_card))
        .route(
            "/openapi.json",
            get(async |State(services): State<Arc<Services>>| Json(openapi::document(&services))),
        )
        .route("/reason-codes.json", get(async || Json(reason_codes())))
        .route("/schemas/", get(schema_index))
        .route("/schemas/{name}", get(schema))
}

async fn svid(
    State(services): State<Arc<Services>>,
    Extension(meta): Extension<RequestMeta>,
    uri: Uri,
) -> Response {
    reply::answer(&meta, signer(&services, &uri).await.map(Json))
}

async fn signer(services: &Services, uri: &Uri) -> Result<SignerDocument, Refusal> {
    #[derive(Deserialize)]
    struct Which {
        kid: Option<String>,
    }
    let Some(kid) = reply::query::<Which>(uri)?.kid else {
        return Ok(services.keyring.instance().document.clone());
    };
    let unknown = || {
        Code::NotFound.because("No instance of this seller has had that kid, or it is revoked. /.well-known/key-history.json says which.")
    };
    let kid = Digest::parse(&kid).ok_or_else(unknown)?;
    services.ledger.unrevoked_signer(kid).await?.ok_or_else(unknown)
}

async fn bundle(State(services): State<Arc<Services>>, Extension(meta): Extension<RequestMeta>) -> Response {
    reply::answer(&meta, services.ledger.bundle(services.clock.now()).await.map(Json).map_err(Refusal::from))
}

async fn jwks(State(services): State<Arc<Services>>, Extension(meta): Extension<RequestMeta>) -> Response {
    let keys =
        services.ledger.published_keys(&[KeyRole::Instance, KeyRole::Operator], services.clock.now()).await;
    reply::answer(&meta, keys.map(|keys| Json(json!({"keys": keys}))).map_err(Refusal::from))
}

/// Serves the history of the seller's signing keys. They are listed under `history` instead of `keys`, so that no
/// client mistakes the document for a JWK set of valid keys.
async fn key_history(
    State(services): State<Arc<Services>>,
    Extension(meta): Extension<RequestMeta>,
) -> Response {
    let ledger = &services.ledger;
    let now = services.clock.now();
    let read = async {
        let Preamble { bundle, signers, .. } = ledger.preamble(now).await?;
        Ok(Json(json!({"history": ledger.keys(now).await?, "bundle": bundle, "signers": signers})))
    };
    reply::answer(&meta, read.await)
}

/// Serves the agent card, the JSON document that describes this seller to Agent2Agent (A2A) clients. The bytes are
/// served unchanged, because flight replies carry their hash in `evidence.agent_card_sha256`.
async fn agent_card(State(services): State<Arc<Services>>, headers: HeaderMap) -> Response {
    let modified = services.site.started_at.strftime("%a, %d %b %Y %T GMT").to_string();
    ([(header::LAST_MODIFIED, modified)], reply::cacheable(services.documents.agent_card.clone(), &headers))
        .into_response()
}

async fn schema(
    State(services): State<Arc<Services>>,
    Extension(meta): Extension<RequestMeta>,
    uri: Uri,
) -> Response {
    let schemas = &services.documents.schemas;
    let found = schemas.get(uri.path().trim_start_matches("/schemas/")).map(Json).ok_or_else(|| {
        Code::NotFound
            .because(format!("The schemas are {}.", schemas.keys().copied().collect::<Vec<_>>().join(", ")))
    });
    reply::answer(&meta, found)
}

async fn schema_index(State(services): State<Arc<Services>>) -> Json<Value> {
    let url = |name| format!("{}/schemas/{name}", services.site.seller.public_url);
    Json(json!({"schemas": services.documents.schemas.keys().map(url).collect::<Vec<_>>()}))
}

fn reason_codes() -> Value {
    let describe = |code: &Code| {
        let Rule { name, steps, status, retryable, remedy } = code.rule();
        json!({"code": name, "steps": steps, "status": status, "retryable": retryable, "remedy": remedy})
    };
    json!({"codes": Code::ALL.iter().map(describe).collect::<Vec<_>>()})
}
