//! The monitoring endpoints, `/health` and `/metrics`.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::routing::get;
use axum::{Extension, Json};
use jiff::Timestamp;
use serde::Serialize;

use crate::api::common::{credential, reply};
use crate::api::{RequestMeta, Routes, Services};
use crate::ledger::WitnessHealth;
use crate::model::{AlertKind, RailMode, Refusal};

pub(in crate::api) fn health() -> Routes {
    let handler = async |State(services): State<Arc<Services>>, Extension(meta): Extension<RequestMeta>| {
        reply::answer(&meta, report(&services).await.map(Json))
    };
    Routes::new().route("/health", get(handler))
}

/// Returns the `/metrics` route. It responds even when the database is down, since metrics are needed most then.
pub(in crate::api) fn metrics() -> Routes {
    let handler = async |State(services): State<Arc<Services>>, Extension(meta): Extension<RequestMeta>| {
        if services.site.metrics_are_private
            && let Err(refusal) = credential::check_ledger_reader(&services, &meta)
        {
            return reply::refuse(&meta, refusal);
        }
        let backlog = services.ledger.backlog(services.clock.now()).await.ok();
        for WitnessHealth { name, behind, .. } in services.witnessing.health().await.unwrap_or_default() {
            services.metrics.witness_is_behind(name, behind);
        }
        let text = services
            .metrics
            .text(backlog.map(|backlog| (backlog.unresolved_payments, backlog.undelivered_webhooks)));
        let kind = [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")];
        reply::answer(&meta, text.map(|text| (kind, text)))
    };
    Routes::new().route("/metrics", get(handler))
}

#[derive(Serialize)]
struct Health<'a> {
    /// The number of open alerts. Their text is omitted, because only the merchant may see it.
    #[serde(skip_serializing_if = "Option::is_none")]
    alerts: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    backend: Option<BackendHealth>,
    #[serde(skip_serializing_if = "Option::is_none")]
    catalog: Option<Catalog>,
    ledger_entries: u64,
    merchant_id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    oldest_unresolved_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    overdue_erasures: Option<u64>,
    rail: RailMode,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    rail_refusing: bool,
    require_envelope: bool,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    search_budget: BTreeMap<&'a str, Budget>,
    status: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    undelivered_mail: Option<u64>,
    undelivered_webhooks: u64,
    unresolved_payments: u64,
    version: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    witnesses: Vec<WitnessHealth>,
}

#[derive(Serialize)]
struct BackendHealth {
    name: &'static str,
    orders_out_of_step: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    outage: Option<String>,
}

#[derive(Serialize)]
struct Catalog {
    /// The number of catalog rows that are withheld from sale because they contain an error. Omitted if there are none.
    #[serde(skip_serializing_if = "Option::is_none")]
    bad_rows: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    faults: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    last_row_held_back: bool,
    products: usize,
    stale: bool,
    variants: usize,
}

#[derive(Serialize)]
struct Budget {
    limit: u64,
    used: u64,
}

async fn report(services: &Services) -> Result<Health<'_>, Refusal> {
    let site = &services.site;
    let backlog = services.ledger.backlog(services.clock.now()).await?;
    services.payments.check_still_selling()?;
    let catalog = services.shop.backend.health();
    let alerts = services.alerts.list().await?;
    let count = |kind| alerts.iter().filter(|alert| alert.kind == kind).count();
    let rail_refusing = count(AlertKind::RailRefusing) > 0;
    let orders_out_of_step = count(AlertKind::BackendOutOfStep);
    let witnesses = services.witnessing.health().await?;
    let is_degraded = !alerts.is_empty()
        || witnesses.iter().any(|witness| witness.fault.is_some())
        || catalog.outage.is_some()
        || catalog.is_stale
        || catalog.bad_rows > 0
        || catalog.is_last_row_held_back;
    let spending = services.flights.fares.spending().await?.into_iter();
    Ok(Health {
        alerts: Some(alerts.len()).filter(|count| *count > 0),
        backend: catalog.system.map(|name| BackendHealth {
            name,
            orders_out_of_step,
            outage: catalog.outage,
        }),
        catalog: site.has_shop.then_some(Catalog {
            bad_rows: Some(catalog.bad_rows).filter(|count| *count > 0),
            faults: catalog.faults,
            last_row_held_back: catalog.is_last_row_held_back,
            products: catalog.products,
            stale: catalog.is_stale,
            variants: catalog.variants,
        }),
        ledger_entries: backlog.entries,
        merchant_id: &site.seller.id,
        oldest_unresolved_at: backlog.oldest_unresolved_at,
        overdue_erasures: services.erasure.overdue(),
        rail: site.rail,
        rail_refusing,
        require_envelope: site.require_envelope,
        search_budget: spending
            .map(|(used, budget)| (budget.period, Budget { limit: budget.limit, used }))
            .collect(),
        status: if is_degraded { "degraded" } else { "ok" },
        undelivered_mail: site.sends_mail.then_some(backlog.undelivered_mail),
        undelivered_webhooks: backlog.undelivered_webhooks,
        unresolved_payments: backlog.unresolved_payments,
        version: env!("CARGO_PKG_VERSION"),
        witnesses,
    })
}
