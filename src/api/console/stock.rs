//! The console page for viewing stock and entering stock counts by hand.

use askama::Template;
use axum::response::Response;
use jiff::Timestamp;
use serde::Deserialize;

use super::visit::{Frame, Visit, render};
use crate::api::common::reply;
use crate::api::common::services::{Services, Site};
use crate::model::{Code, MAX_STOCK, Refusal, StockFigure, Variant};
use crate::products::{ProductFilter, Query};

const PRODUCTS: usize = 25;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Search {
    q: String,
    offset: usize,
    done: bool,
    entered: bool,
}

#[derive(Template)]
#[template(path = "desk/stock.html")]
struct Stock<'a> {
    site: &'a Site,
    frame: &'a Frame,
    action_id: &'a str,
    search: Search,
    /// The product variants to list, as (variant, units paid for but not yet shipped, explanation if the stock for sale
    /// is lower than the catalog's count).
    variants: Vec<(Variant, u64, Option<String>)>,
    not_entered: u64,
    shown_at: Timestamp,
    catalog_written_at: Option<Timestamp>,
    next: Option<usize>,
}

pub(super) async fn page(visit: Visit) -> Result<Response, Refusal> {
    let search: Search = reply::query(&visit.uri)?;
    let services = &visit.services;
    let merchant = &services.shop.backend;
    let now = services.clock.now();
    let filter = ProductFilter { prices: 0..=u64::MAX, categories: Vec::new() };
    let (found, total) = merchant
        .search(
            Query {
                language: services.site.languages.merchants().into(),
                words: search.q.clone(),
                filter,
                offset: search.offset,
                limit: PRODUCTS,
            },
            now,
        )
        .await?;
    let to_ship = services.orders.units_to_ship().await?;
    let waiting = services.shop.units_not_entered().await?;
    let with_unshipped = |variant: Variant| {
        let counted_as = merchant.stock_reading(&variant.id).ok();
        let units = counted_as.and_then(|reading| to_ship.get(&reading.item).copied());
        let why = services.shop.stock_reason(&variant, &waiting).in_words();
        (variant, units.unwrap_or(0), why)
    };
    let variants = found.into_iter().flat_map(|product| product.variants).map(with_unshipped).collect();
    let next = search.offset.checked_add(PRODUCTS);
    render(&Stock {
        site: &services.site,
        frame: &visit.frame,
        action_id: visit.action_id(),
        search,
        variants,
        not_entered: waiting
            .iter()
            .filter(|(item, _)| {
                merchant.stock_reading(item).is_ok_and(|reading| reading.figure != StockFigure::Unlimited)
            })
            .map(|(_, units)| units)
            .sum(),
        shown_at: now,
        catalog_written_at: merchant.health().written_at,
        next: next.filter(|next| *next < total),
    })
}

/// Saves the stock counts entered in the form. Each is a count of the units on the shelf, so units that are sold but
/// not yet shipped are subtracted from it.
pub(super) async fn set(visit: Visit) -> Result<Response, Refusal> {
    let Services { shop, orders, .. } = &*visit.services;
    let mut counts = Vec::new();
    for (item, typed) in visit.fields_starting("count:").filter(|(_, typed)| !typed.is_empty()) {
        let count = typed.parse::<u64>().ok().filter(|count| *count <= MAX_STOCK);
        let invalid = || {
            Code::RequestInvalid
                .because(format!("Nothing was changed. A count must be a whole number, up to {MAX_STOCK}."))
        };
        counts.push((item, count.ok_or_else(invalid)?, shop.backend.stock_reading(item)?.item));
    }
    if counts.is_empty() {
        return Err(Code::RequestInvalid.because("Nothing was changed. Type a count first."));
    }
    let to_ship = orders.units_to_ship().await?;
    for (item, on_shelf, counted_as) in counts {
        let for_sale = on_shelf.saturating_sub(to_ship.get(&counted_as).copied().unwrap_or(0));
        shop.set_stock(item, for_sale, visit.field("id"), visit.call("stock set")).await?;
    }
    let back = [("q", visit.field("q")), ("offset", visit.field("offset")), ("done", "true")]
        .into_iter()
        .filter(|(_, value)| !value.is_empty());
    Ok(visit.go_to(&format!(
        "/stock?{}",
        url::form_urlencoded::Serializer::new(String::new()).extend_pairs(back).finish()
    )))
}

/// Records that the merchant has copied the paid orders into their own inventory system. Only orders that were paid by
/// the time the stock page was shown are marked as copied.
pub(super) async fn mark_entered(visit: Visit) -> Result<Response, Refusal> {
    let through = visit.field("through").parse().map_err(|_| Refusal::invalid("through is not a time"))?;
    visit.services.shop.mark_entered(through, visit.call("stock entered")).await?;
    Ok(visit.go_to("/stock?entered=true"))
}
