//! The ledger in a browser. It only reads.

mod chart;
mod exercises;
mod line;
mod overview;
mod transaction;

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::Uri;
use axum::response::Response;
use axum::routing::{MethodRouter, get};

use super::{RequestMeta, Routes, Services, ledger, reply};
use crate::model::Refusal;

pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/console", guarded(overview::page))
        .route("/console/exercises", guarded(exercises::page))
        .route("/console/transactions/{id}", guarded(transaction::page))
}

fn guarded<F>(page: fn(Arc<Services>, Uri) -> F) -> MethodRouter<Arc<Services>>
where
    F: Future<Output = Result<Response, Refusal>> + Send + 'static,
{
    get(
        async move |State(services): State<Arc<Services>>,
                    Extension(meta): Extension<RequestMeta>,
                    uri: Uri| {
            let outcome =
                async { ledger::check_access(&services, &meta).map(|()| page(services, uri))?.await };
            reply::answer(&meta, outcome.await)
        },
    )
}
