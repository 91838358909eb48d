//! The console's routes, and the permission that each needs.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::request::Parts;
use axum::response::Response;
use axum::routing::{MethodFilter, MethodRouter, on};

use super::visit::{Frame, Needs, Visit};
use super::{
    actions, customers, exercises, order, orders, overview, report, sign_in, slips, sorry, stock, summary,
    transaction,
};
use crate::api::common::request::{RequestBody, RequestMeta};
use crate::api::common::services::{Routes, Services};
use crate::api::common::{page, reply};
use crate::model::Scope::{OrdersRead, OrdersWrite, StockWrite};
use crate::model::{Code, Refusal};

pub(in crate::api) fn routes() -> Routes {
    const GET: MethodFilter = MethodFilter::GET;
    const POST: MethodFilter = MethodFilter::POST;
    let reads = Needs::Scope(&[OrdersRead]);
    let writes = Needs::Scope(&[OrdersWrite]);
    Routes::new()
        .route("/console", guarded(GET, Needs::LedgerOrOrders, overview::page))
        .route("/console/", guarded(GET, Needs::Nothing, |visit| async move { Ok(visit.go_to("")) }))
        .route("/console/summary", guarded(GET, Needs::Ledger, summary::page))
        .route("/console/ledger.csv", guarded(GET, Needs::Ledger, overview::csv))
        .route("/console/exercises", guarded(GET, Needs::Ledger, exercises::page))
        .route("/console/transactions/{id}", guarded(GET, Needs::Ledger, transaction::page))
        .route("/console/sign-in", guarded(GET, Needs::Nothing, sign_in::page))
        .route("/console/sign-in", guarded(POST, Needs::Nothing, sign_in::submit))
        .route("/console/sign-out", guarded(POST, Needs::Nothing, sign_in::sign_out))
        .route("/console/orders", guarded(GET, reads, orders::page))
        .route("/console/orders/{id}", guarded(GET, reads, order::page))
        .route("/console/orders/{id}/slip", guarded(GET, reads, slips::one))
        .route("/console/orders/{id}/dispute-file", guarded(GET, reads, order::dispute_file))
        .route("/console/slips", guarded(POST, reads, slips::many))
        .route("/console/parcels", guarded(POST, writes, orders::ship))
        .route("/console/orders/{id}", guarded(POST, writes, actions::on_order))
        .route("/console/payments/{id}", guarded(POST, writes, actions::resolve))
        .route("/console/alerts/dismiss", guarded(POST, writes, actions::dismiss))
        .route("/console/stock", guarded(GET, Needs::Scope(&[OrdersRead, StockWrite]), stock::page))
        .route("/console/stock", guarded(POST, Needs::Scope(&[StockWrite]), stock::set))
        .route("/console/stock/entered", guarded(POST, Needs::Scope(&[StockWrite]), stock::mark_entered))
        .route("/console/customers", guarded(GET, reads, customers::page))
        .route("/console/customers/export", guarded(POST, reads, customers::export))
        .route("/console/customers/erase", guarded(POST, writes, customers::erase))
        .route("/console/report", guarded(GET, reads, report::page))
}

fn guarded<F>(method: MethodFilter, needs: Needs, answer: fn(Visit) -> F) -> MethodRouter<Arc<Services>>
where
    F: Future<Output = Result<Response, Refusal>> + Send + 'static,
{
    let handler = async move |State(services): State<Arc<Services>>,
                              Extension(meta): Extension<RequestMeta>,
                              Extension(body): Extension<RequestBody>,
                              parts: Parts| {
        let ours = services.clone();
        let request = meta.clone();
        let is_a_browser = page::is_wanted(&parts.headers);
        let (method, uri) = (parts.method.clone(), parts.uri.clone());
        let visit = async move {
            let visit = Visit::admit(ours.clone(), request, parts, body, needs).await?;
            let frame = visit.frame.clone();
            match answer(visit).await {
                Err(refusal) if is_a_browser => Ok(sorry::page(&ours.site, &frame, &refusal)),
                outcome => outcome,
            }
        };
        match services.detach_visit(meta.request_id.clone(), visit).await {
            Ok(page) => page,
            Err(refusal) if !is_a_browser => reply::refuse(&meta, refusal),
            Err(refusal) if refusal.code == Code::OperatorRequired => {
                sign_in::instead(&services.site, &refusal, &method, &uri)
            }
            Err(refusal) => sorry::page(&services.site, &Frame::of_a_stranger(&services.site), &refusal),
        }
    };
    on(method, handler)
}
