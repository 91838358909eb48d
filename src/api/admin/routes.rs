//! The admin API's route table, its authorization, and its OpenAPI description.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{RawPathParams, State};
use axum::http::request::Parts;
use axum::routing::{MethodFilter, on};
use counterfoil_verify::jose::json::Object;
use serde_json::{Value, json};

use super::handlers::{Operation, Request};
use crate::api::common::request::{RequestBody, RequestMeta};
use crate::api::common::services::{Routes, Services};
use crate::api::common::{credential, reply};
use crate::http::client::field;
use crate::model::Scope;
use crate::model::Scope::{OrdersRead, OrdersWrite, StockWrite};

struct Route {
    operation: Operation,
    method: &'static str,
    path: &'static str,
    /// The token scopes that allow this route. The operator needs only one of them.
    scopes: &'static [Scope],
}

const fn route(
    operation: Operation,
    method: &'static str,
    path: &'static str,
    scopes: &'static [Scope],
) -> Route {
    Route { operation, method, path, scopes }
}

const ROUTES: [Route; 23] = [
    route(Operation::ListOrders, "get", "/admin/orders", &[OrdersRead]),
    route(Operation::GetOrder, "get", "/admin/orders/{id}", &[OrdersRead]),
    route(Operation::ExportOrders, "get", "/admin/orders.csv", &[OrdersRead]),
    route(Operation::DisputeFile, "get", "/admin/orders/{id}/dispute-file", &[OrdersRead]),
    route(Operation::Ship, "post", "/admin/orders/{id}/shipments", &[OrdersWrite]),
    route(Operation::Track, "post", "/admin/orders/{id}/shipments/{shipment}/tracking", &[OrdersWrite]),
    route(Operation::Deliver, "post", "/admin/orders/{id}/shipments/{shipment}/delivery", &[OrdersWrite]),
    route(Operation::Unship, "post", "/admin/orders/{id}/shipments/{shipment}/undo", &[OrdersWrite]),
    route(Operation::CorrectAddress, "post", "/admin/orders/{id}/address", &[OrdersWrite]),
    route(Operation::AddNote, "post", "/admin/orders/{id}/notes", &[OrdersWrite]),
    route(Operation::CloseWithdrawal, "post", "/admin/orders/{id}/withdrawal/close", &[OrdersWrite]),
    route(Operation::Refund, "post", "/admin/orders/{id}/refunds", &[OrdersWrite]),
    route(Operation::Cancel, "post", "/admin/orders/{id}/cancel", &[OrdersWrite]),
    route(Operation::StageEvidence, "post", "/admin/orders/{id}/dispute-evidence", &[OrdersWrite]),
    route(Operation::ListStock, "get", "/admin/stock", &[OrdersRead, StockWrite]),
    route(Operation::SetStock, "post", "/admin/stock/{id}", &[StockWrite]),
    route(Operation::ListAlerts, "get", "/admin/alerts", &[OrdersRead]),
    route(Operation::DismissAlert, "post", "/admin/alerts/dismiss", &[OrdersWrite]),
    route(Operation::ListPayments, "get", "/admin/payments", &[OrdersRead]),
    route(Operation::ResolvePayment, "post", "/admin/payments/{id}/resolve", &[OrdersWrite]),
    route(Operation::ExportCustomer, "post", "/admin/customers/export", &[OrdersRead]),
    route(Operation::EraseCustomer, "post", "/admin/customers/erase", &[OrdersWrite]),
    route(Operation::Report, "get", "/admin/report", &[OrdersRead]),
];

pub(in crate::api) fn routes() -> Routes {
    ROUTES.iter().fold(Routes::new(), |routes, &Route { operation, method, path, scopes }| {
        let handler = async move |State(services): State<Arc<Services>>,
                                  Extension(meta): Extension<RequestMeta>,
                                  Extension(RequestBody(body)): Extension<RequestBody>,
                                  names: Result<RawPathParams, _>,
                                  parts: Parts| {
            let request_id = meta.request_id.clone();
            let request = credential::bearer(&services, &meta)
                .and_then(|operator| operator.require(scopes))
                .and_then(|operator| {
                    let names =
                        names.iter().flat_map(RawPathParams::iter).map(|(_, name)| name.to_owned()).collect();
                    let key = field(&parts.headers, "idempotency-key");
                    let services = services.clone();
                    Ok(Request {
                        services,
                        request_id: request_id.clone(),
                        operator,
                        names,
                        uri: parts.uri,
                        key,
                        body: body?,
                    })
                });
            // Runs as its own task, so that a client disconnect cannot stop a refund halfway.
            let answer =
                async move { Ok(reply::answer(&meta, async { request?.answer(operation).await }.await)) };
            ([("cache-control", "no-store")], services.detach(request_id, answer).await)
        };
        routes.route(path, on(if method == "get" { MethodFilter::GET } else { MethodFilter::POST }, handler))
    })
}

/// Adds the admin routes to the `paths` of `/openapi.json`. `described` holds each operation's summary, query
/// parameters and body schema, keyed by operation name.
pub(in crate::api) fn describe(paths: &mut Object, described: &Value) {
    for Route { operation, method, path, scopes } in ROUTES {
        let name = <&str>::from(operation);
        let text = || json!({"type": "string", "minLength": 1});
        let about = &described["properties"][name];
        let in_path = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let in_query = about["properties"].as_object().into_iter().flatten().filter(|_| method == "get");
        let parameters: Vec<_> = in_path
            .map(|name| json!({"name": name, "in": "path", "required": true, "schema": text()}))
            .chain(in_query.map(|(name, schema)| json!({"name": name, "in": "query", "schema": schema})))
            .chain(operation.needs_key().then(
                || json!({"name": "Idempotency-Key", "in": "header", "required": true, "schema": text()}),
            ))
            .collect();
        let mut entry = json!({
            "operationId": format!("admin_{name}"),
            "summary": about["description"],
            "security": scopes.iter().map(|scope| json!({"bearer": [scope.to_string()]})).collect::<Vec<_>>(),
            "parameters": parameters,
            "responses": {"200": {"description": about["$comment"]}, "default": {"$ref": "#/components/responses/Refusal"}},
        });
        if method == "post" && about["properties"].is_object() {
            entry["requestBody"] = json!({"content": {"application/json": {"schema": about}}});
        }
        paths.entry(path).or_insert(json!({}))[method] = entry;
    }
}
