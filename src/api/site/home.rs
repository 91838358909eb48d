//! The home page at `/`, which guides the developer of a buyer agent to a first purchase.

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::response::Response;
use axum::routing::get;
use serde_json::json;

use crate::api::common::{page, reply};
use crate::api::{RequestMeta, Routes, Services, Site};
use crate::model::Variant;
use crate::products::{ProductFilter, Query};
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
    /// A search and a cart for an item that this shop has on sale, each as JSON in a shell's quotes.
    examples: Option<[String; 2]>,
}

async fn home(State(services): State<Arc<Services>>, Extension(meta): Extension<RequestMeta>) -> Response {
    let day = clock::day(services.clock.now()).saturating_add(jiff::Span::new().days(30));
    let (site, examples) = (&services.site, examples(&services).await);
    reply::answer(
        &meta,
        page::render(&Home { site, day, live: site.rail.is_live() || site.hands_over, examples }),
    )
}

async fn examples(services: &Services) -> Option<[String; 2]> {
    let filter = ProductFilter { prices: 0..=u64::MAX, categories: Vec::new() };
    let query = Query { words: String::new(), language: String::new(), filter, offset: 0, limit: 10 };
    let (products, _) = services.shop.backend.search(query, services.clock.now()).await.ok()?;
    let variant = products.into_iter().flat_map(|product| product.variants).find(Variant::is_available)?;
    let bodies = [
        json!({"query": variant.title()}),
        json!({"line_items": [{"item": {"id": variant.id}, "quantity": 1}]}),
    ];
    Some(bodies.map(|body| format!("'{}'", body.to_string().replace('\'', "\\u0027"))))
}
