//! The page at `/`, which takes a buyer's developer to a first purchase.

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::response::Response;
use axum::routing::get;

use super::{Routes, page, reply};
use crate::clock;
use crate::config::Config;
use crate::seller::{Arrival, Seller};

pub(super) fn routes() -> Routes {
    Routes::new().route("/", get(home))
}

#[derive(Template)]
#[template(path = "home.html")]
struct Home<'a> {
    config: &'a Config,
    day: jiff::civil::Date,
    live: bool,
}

async fn home(State(seller): State<Arc<Seller>>, Extension(arrival): Extension<Arrival>) -> Response {
    let day = clock::day(seller.clock.now()).saturating_add(jiff::Span::new().days(30));
    reply::answer(
        &arrival,
        page::render(&Home { config: &seller.config, day, live: seller.rail_mode().is_live() }),
    )
}
