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
use serde_json::{Value, json};

use super::{Routes, reply};
use crate::identity::SignerDocument;
use crate::jose::Jws;
use crate::seller::{Arrival, Code, Refusal, Seller};
use crate::store::{self, Filter};

pub(super) fn routes() -> Routes {
    type Shared = State<Arc<Seller>>;
    type Call = Extension<Arrival>;
    Routes::new()
        .route(
            "/ledger",
            get(async |State(seller): Shared, Extension(call): Call, uri: Uri| -> Response {
                reply::answer(&call, page(&seller, &call, &uri).await.map(Json))
            }),
        )
        .route(
            "/ledger/checkpoint",
            get(async |State(seller): Shared, Extension(call): Call| {
                reply::answer(&call, checkpoint(&seller).await)
            }),
        )
        .route(
            "/ledger/proof/{seq}",
            get(async |State(seller): Shared, Extension(call): Call, uri: Uri| {
                reply::answer(&call, proof(seller, &uri).await)
            }),
        )
        .route(
            "/ledger/consistency",
            get(async |State(seller): Shared, Extension(call): Call, uri: Uri| {
                reply::answer(&call, consistency(&seller, &uri).await.map(Json))
            }),
        )
}

/// A closed ledger opens to a `ledger:read` token, as a bearer or as the password of Basic.
pub(super) fn check_access(seller: &Seller, arrival: &Arrival) -> Result<(), Refusal> {
    if seller.config.ledger_is_public() {
        return Ok(());
    }
    let token = arrival.authorization.as_deref().and_then(|header| header.split_once(' ')).and_then(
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
    seller.check_token(&jws, "ledger:read").map_err(|refusal| Code::LedgerClosed.because(refusal.message))
}

#[derive(Serialize)]
struct Page {
    entries: Vec<Box<RawValue>>,
    next: Option<u64>,
    head: Value,
    signers: Vec<SignerDocument>,
}

async fn page(seller: &Seller, arrival: &Arrival, uri: &Uri) -> Result<Page, Refusal> {
    check_access(seller, arrival)?;
    let filter: Filter = reply::query(uri)?;
    let limit = filter.limit();
    if !(1..=Filter::MAX_LIMIT).contains(&limit) {
        return Err(
            Code::RequestInvalid.because(format!("limit must be between 1 and {}.", Filter::MAX_LIMIT))
        );
    }
    let page = seller.store.read(move |db| {
        // One more than was asked for shows whether another page follows.
        let mut lines = db.entry_lines(&Filter { limit: Some(limit + 1), ..filter })?;
        let more = lines.len() as u64 > limit;
        lines.truncate(limit as usize);
        let (next, head) = (lines.last().filter(|_| more).map(|(seq, _)| *seq), db.head()?);
        let entries = lines.into_iter().map(|(_, line)| RawValue::from_string(line).map_err(store::failed));
        let head = json!({"seq": head.seq(), "hash": head.hash});
        Ok(Page { entries: entries.collect::<Result<_, _>>()?, next, head, signers: db.signers()? })
    });
    Ok(page.await?)
}

/// A read sees only what is on disk, and everything that a reply has cited.
async fn checkpoint(seller: &Seller) -> Result<String, Refusal> {
    Ok(seller.store.read(|db| db.head()).await?.checkpoint().signed(&seller.identity.checkpoints))
}

async fn proof(seller: Arc<Seller>, uri: &Uri) -> Result<String, Refusal> {
    let unknown = || Code::NotFound.because("The ledger has no entry with that seq.");
    let seq = uri.path().rsplit('/').next().and_then(|seq| seq.parse().ok()).ok_or_else(unknown)?;
    let owner = seller.clone();
    seller.store.read(move |db| owner.inclusion_proof(db, seq)).await?.ok_or_else(unknown)
}

async fn consistency(seller: &Seller, uri: &Uri) -> Result<Value, Refusal> {
    #[derive(Deserialize)]
    struct Sizes {
        from: u64,
        to: Option<u64>,
    }
    let Sizes { from, to } = reply::query(uri)?;
    let proof = seller.store.read(move |db| {
        let size = db.last_seq()?;
        let to = to.unwrap_or(size);
        if from == 0 || from > to || to > size {
            return Ok(Err(
                Code::RequestInvalid.because(format!("The sizes must satisfy 1 ≤ from ≤ to ≤ {size}."))
            ));
        }
        let proof: Vec<_> = db.consistency_proof(from, to)?.iter().map(ToString::to_string).collect();
        Ok(Ok(json!({"from": from, "to": to, "proof": proof})))
    });
    proof.await?
}
