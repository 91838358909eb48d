//! The home page at `/`, which guides the developer of a buyer agent to a first purchase.

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::response::Response;
use axum::routing::get;

use crate::api::common::{page, reply};
use crate::api::{RequestMeta, Routes, Services, Site};
use crate::util::clock;

pub(in crate::api) fn routes() -> Routes {
    Routes::new().route("/", get(home))
}

#[derive(Template)]
#[template(path = "home.html")]
struct Home<'a> {
    site: &'a Site,
    day: jiff::civil::Date,
    live: bool,
}

async fn home(State(services): State<Arc<Services>>, Extension(meta): Extension<RequestMeta>) -> Response {
    let day = clock::day(services.clock.now()).saturating_add(jiff::Span::new().days(30));
    reply::answer(
        &meta,
        page::render(&Home { site: &services.site, day, live: services.site.rail.is_live() }),
    )
}
