//! Reading the ledger over HTTP.

use std::sync::Arc;

use axum::extract::State;
use axum::http::Uri;
use axum::response::Response;
use axum::routing::get;
use axum::{Extension, Json};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{RequestMeta, Routes, Services, reply};
use crate::id::EntryHash;
use crate::identity::SignerDocument;
use crate::jose::Jws;
use crate::model::{Code, Refusal};

pub(super) fn routes() -> Routes {
    type Shared = State<Arc<Services>>;
    type Call = Extension<RequestMeta>;
    Routes::new()
        .route(
            "/ledger",
            get(async |State(services): Shared, Extension(call): Call, uri: Uri| -> Response {
                reply::answer(&call, page(&services, &call, &uri).await.map(Json))
            }),
        )
        .route(
            "/ledger/checkpoint",
            get(async |State(services): Shared, Extension(call): Call| {
                reply::answer(&call, services.ledger.checkpoint().await.map_err(Refusal::from))
            }),
        )
        .route(
            "/ledger/proof/{seq}",
            get(async |State(services): Shared, Extension(call): Call, uri: Uri| {
                reply::answer(&call, proof(&services, &uri).await)
            }),
        )
        .route(
            "/ledger/consistency",
            get(async |State(services): Shared, Extension(call): Call, uri: Uri| {
                reply::answer(&call, consistency(&services, &uri).await.map(Json))
            }),
        )
}

/// A closed ledger opens to a `ledger:read` token, as a bearer or as the password of Basic.
pub(super) fn check_access(services: &Services, meta: &RequestMeta) -> Result<(), Refusal> {
    if services.site.ledger_is_public {
        return Ok(());
    }
    let token = meta.authorization.as_deref().and_then(|header| header.split_once(' ')).and_then(
        |(scheme, value)| {
            if scheme.eq_ignore_ascii_case("basic") {
                let pair = String::from_utf8(STANDARD.decode(value).ok()?).ok()?;
                return Some(pair.split_once(':')?.1.trim().to_owned());
            }
            scheme.eq_ignore_ascii_case("bearer").then(|| value.to_owned())
        },
    );
    let jws = token.as_deref().and_then(|token| Jws::parse(token).ok());
    let jws = jws.ok_or_else(|| Code::LedgerClosed.because("This ledger is open only to its operator."))?;
    services
        .authorizer
        .check_token(&jws, "ledger:read")
        .map_err(|refusal| Code::LedgerClosed.because(refusal.message))
}

#[derive(Serialize)]
struct Page {
    entries: Vec<Box<RawValue>>,
    next: Option<u64>,
    head: Head,
    signers: Vec<SignerDocument>,
}

#[derive(Serialize)]
struct Head {
    hash: Option<EntryHash>,
    seq: u64,
}

async fn page(services: &Services, meta: &RequestMeta, uri: &Uri) -> Result<Page, Refusal> {
    check_access(services, meta)?;
    let page = services.ledger.page(reply::query(uri)?).await?;
    let entries: Result<_, _> = page.lines.into_iter().map(RawValue::from_string).collect();
    let entries = entries.map_err(|_| Code::StoreUnavailable.because("A ledger entry cannot be read."))?;
    Ok(Page {
        entries,
        next: page.next,
        head: Head { seq: page.head.0, hash: page.head.1 },
        signers: page.signers,
    })
}

async fn proof(services: &Services, uri: &Uri) -> Result<String, Refusal> {
    let unknown = || Code::NotFound.because("The ledger has no entry with that seq.");
    let seq = uri.path().rsplit('/').next().and_then(|seq| seq.parse().ok()).ok_or_else(unknown)?;
    services.ledger.inclusion_proof(seq).await?.ok_or_else(unknown)
}

#[derive(Serialize)]
struct Consistency {
    from: u64,
    proof: Vec<String>,
    to: u64,
}

async fn consistency(services: &Services, uri: &Uri) -> Result<Consistency, Refusal> {
    #[derive(Deserialize)]
    struct Sizes {
        from: u64,
        to: Option<u64>,
    }
    let Sizes { from, to } = reply::query(uri)?;
    let (to, proof) = services.ledger.consistency_proof(from, to).await?;
    Ok(Consistency { from, proof: proof.iter().map(ToString::to_string).collect(), to })
}
