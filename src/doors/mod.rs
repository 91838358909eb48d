//! The ways in. A door translates its protocol into the seller's operations, and decides nothing.

mod a2a;
mod connections;
mod console;
mod flight_tools;
mod home;
mod ledger;
mod listener;
mod mcp;
mod monitoring;
mod page;
mod reception;
mod reply;
mod rest;
mod ucp;
mod well_known;

use std::sync::Arc;

use axum::{Extension, Router, middleware};

pub(crate) use listener::Server;

use crate::seller::{Arrival, Code, Seller};

type Routes = Router<Arc<Seller>>;

fn router(seller: &Arc<Seller>) -> Router {
    let metrics = if seller.config.metrics.listen.is_none() { monitoring::metrics() } else { Routes::new() };
    let routes = Routes::new()
        .merge(rest::routes())
        .merge(flight_tools::routes(seller))
        .merge(a2a::routes())
        .merge(ucp::routes(seller))
        .merge(home::routes())
        .merge(page::routes())
        .merge(well_known::routes())
        .merge(ledger::routes())
        .merge(console::routes())
        .merge(monitoring::health())
        .merge(metrics);
    finish(routes, seller)
}

fn metrics_router(seller: &Arc<Seller>) -> Router {
    finish(monitoring::metrics().merge(monitoring::health()), seller)
}

fn finish(routes: Routes, seller: &Arc<Seller>) -> Router {
    let unknown = async |Extension(arrival): Extension<Arrival>| {
        reply::refuse(&arrival, Code::NotFound.because("There is no such route."))
    };
    let wrong_method = async |Extension(arrival): Extension<Arrival>| {
        reply::refuse(&arrival, Code::MethodNotAllowed.because("This route does not take that method."))
    };
    routes
        .fallback(unknown)
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::from_fn_with_state(seller.clone(), reception::receive))
        .with_state(seller.clone())
}
