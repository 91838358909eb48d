use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::routing::get;
use axum::{Extension, Json};

use super::{Routes, reply};
use crate::seller::{Arrival, Seller};

pub(super) fn health() -> Routes {
    let handler = async |State(seller): State<Arc<Seller>>, Extension(arrival): Extension<Arrival>| {
        reply::answer(&arrival, seller.health().await.map(Json))
    };
    Routes::new().route("/health", get(handler))
}

pub(super) fn metrics() -> Routes {
    let handler = async |State(seller): State<Arc<Seller>>, Extension(arrival): Extension<Arrival>| {
        let kind = [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")];
        reply::answer(&arrival, seller.metrics_text().await.map(|text| (kind, text)))
    };
    Routes::new().route("/metrics", get(handler))
}
