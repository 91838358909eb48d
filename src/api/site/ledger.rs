//! The HTTP endpoints for reading the ledger's entries, summaries, checkpoints and proofs.

use std::sync::Arc;

use axum::extract::State;
use axum::http::Uri;
use axum::response::{IntoResponse as _, Response};
use axum::routing::{get, post};
use axum::{Extension, Json};
use counterfoil_verify::id::EntryHash;
use counterfoil_verify::ledger::ReceiptProof;
use counterfoil_verify::spiffe::SignerDocument;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::api::common::ledger_query::LedgerQuery;
use crate::api::common::request::RequestBody;
use crate::api::common::{credential, download, reply};
use crate::api::{RequestMeta, Routes, Services};
use crate::model::{Code, GroupBy, Refusal};

pub(in crate::api) fn routes() -> Routes {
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
            "/ledger/summary",
            get(async |State(services): Shared, Extension(call): Call, uri: Uri| {
                reply::answer(&call, summary(&services, &call, &uri).await)
            }),
        )
        .route(
            "/ledger/export.csv",
            get(async |State(services): Shared, Extension(call): Call, uri: Uri| {
                let query =
                    check_access(&services, &call).and_then(|()| LedgerQuery::read(&services, &uri, &[]));
                reply::answer(&call, query.map(|query| query.csv(services)))
            }),
        )
        .route(
            "/ledger/checkpoint",
            get(async |State(services): Shared, Extension(call): Call| {
                reply::answer(&call, services.ledger.checkpoint().await.map_err(Refusal::from))
            }),
        )
        .route(
            "/ledger/checkpoint/witnessed",
            get(async |State(services): Shared, Extension(call): Call| {
                let none = || Code::NotFound.because("No witness has cosigned a checkpoint.");
                reply::answer(
                    &call,
                    async { services.ledger.witnessed_checkpoint().await?.ok_or_else(none) }.await,
                )
            }),
        )
        .route(
            "/ledger/receipt",
            post(
                async |State(services): Shared,
                       Extension(call): Call,
                       Extension(body): Extension<RequestBody>| {
                    reply::answer(&call, receipt(&services, body).await.map(Json))
                },
            ),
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

/// Checks that the caller may read the ledger. Unless the ledger is public, that takes a `ledger:read` token.
pub(in crate::api) fn check_access(services: &Services, meta: &RequestMeta) -> Result<(), Refusal> {
    if services.site.ledger_is_public { Ok(()) } else { credential::check_ledger_reader(services, meta) }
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
    let page = services.ledger.page(LedgerQuery::read(services, uri, &[])?.filter).await?;
    let entries: Result<_, _> = page.lines.into_iter().map(RawValue::from_string).collect();
    let entries = entries.map_err(|_| Code::StoreUnavailable.because("A ledger entry cannot be read."))?;
    Ok(Page {
        entries,
        next: page.next,
        head: Head { seq: page.head.0, hash: page.head.1 },
        signers: page.signers,
    })
}

async fn summary(services: &Services, meta: &RequestMeta, uri: &Uri) -> Result<Response, Refusal> {
    check_access(services, meta)?;
    let query = LedgerQuery::read(services, uri, &["by", "format"])?;
    let summary = services.ledger.summary(query.filter.clone(), query.group_by(GroupBy::Day)?).await?;
    match query.extra("format") {
        "csv" => Ok(download::csv("summary.csv", summary.csv())),
        "json" | "" => Ok(Json(summary).into_response()),
        _ => Err(Refusal::invalid("format must be json or csv")),
    }
}

async fn receipt(services: &Services, RequestBody(body): RequestBody) -> Result<ReceiptProof, Refusal> {
    let found = services.ledger.receipt_proof(String::from_utf8_lossy(body?.trim_ascii()).into()).await?;
    found.ok_or_else(|| Code::NotFound.because("No sale has had that receipt."))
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
