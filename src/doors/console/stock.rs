//! What is left to sell, and counting it by hand.

use askama::Template;
use axum::response::Response;
use serde::Deserialize;

use super::visit::{Frame, Visit, render};
use crate::doors::reply;
use crate::doors::services::Site;
use crate::merchant::{ProductFilter, Query};
use crate::model::{Refusal, Variant};

const PRODUCTS: usize = 25;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Search {
    q: String,
    offset: usize,
    done: bool,
}

#[derive(Template)]
#[template(path = "desk/stock.html")]
struct Stock<'a> {
    site: &'a Site,
    frame: &'a Frame,
    action_id: &'a str,
    search: Search,
    variants: Vec<Variant>,
    next: Option<usize>,
}

pub(super) async fn page(visit: Visit) -> Result<Response, Refusal> {
    let (search, services): (Search, _) = (reply::query(&visit.uri)?, &visit.services);
    let (merchant, now, filter) = (
        &services.shop.merchant,
        services.clock.now(),
        ProductFilter { prices: 0..=u64::MAX, categories: Vec::new() },
    );
    let (found, total) = merchant
        .search(Query { words: search.q.clone(), filter, offset: search.offset, limit: PRODUCTS }, now)
        .await?;
    let (variants, next) = (
        found.into_iter().flat_map(|product| product.variants).collect(),
        search.offset.checked_add(PRODUCTS),
    );
    render(&Stock {
        site: &services.site,
        frame: &visit.frame,
        action_id: visit.action_id(),
        search,
        variants,
        next: next.filter(|next| *next < total),
    })
}

pub(super) async fn set(visit: Visit) -> Result<Response, Refusal> {
    let on_hand =
        visit.field("on_hand").parse().map_err(|_| Refusal::invalid("the count must be a whole number"))?;
    visit
        .services
        .shop
        .set_stock(visit.field("item"), on_hand, visit.field("id"), visit.call("stock set"))
        .await?;
    let back = [("q", visit.field("q")), ("offset", visit.field("offset")), ("done", "true")]
        .into_iter()
        .filter(|(_, value)| !value.is_empty());
    Ok(visit.go_to(&format!(
        "/stock?{}",
        url::form_urlencoded::Serializer::new(String::new()).extend_pairs(back).finish()
    )))
}
