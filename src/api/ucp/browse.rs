//! UCP's catalog operations: search, lookup and product details.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use counterfoil_verify::jose::{self, json};
use counterfoil_verify::money::{Currency, Money};
use serde::{Deserialize, Serialize};

use super::message::Message;
use super::offering::{Agreement, Header};
use super::operation::{UcpCall, UcpOperation};
use super::product::ProductView;
use crate::api::Services;
use crate::model::{Choice, Code, Product, Refusal, Variant};
use crate::products::{ProductFilter, Query, find_price};

const MAX_PRODUCTS: usize = 50;
const MAX_VARIANTS: usize = 250;
/// The most entries that a catalog request may have in each of its lists: category filters (`categories`), chosen
/// product options (`selected`) and option priorities (`preferences`).
const MAX_TERMS: usize = 16;
const MAX_TERM_BYTES: usize = 512;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Request {
    query: Option<String>,
    ids: Vec<String>,
    id: Option<String>,
    selected: Vec<Choice>,
    preferences: Vec<String>,
    filters: Option<Filters>,
    pagination: Pagination,
    context: serde_json::Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Filters {
    price: Bounds,
    categories: Vec<String>,
}

#[derive(Default, Deserialize)]
struct Bounds {
    min: Option<u64>,
    max: Option<u64>,
}

#[derive(Default, Deserialize)]
struct Pagination {
    cursor: Option<String>,
    limit: Option<std::num::NonZeroUsize>,
}

impl Request {
    fn prices(&self) -> RangeInclusive<u64> {
        let (min, max) =
            self.filters.as_ref().map_or((None, None), |filters| (filters.price.min, filters.price.max));
        min.unwrap_or(0)..=max.unwrap_or(u64::MAX)
    }

    /// Returns the request's product filter, and a warning for each filter that had to be ignored. A price filter in
    /// another currency is ignored, not converted.
    fn usable_filters(
        &self,
        currency: Currency,
        has_categories: bool,
    ) -> (ProductFilter, Vec<Message<'static>>) {
        let mut prices = self.prices();
        let mut ignored = Vec::new();
        let mut categories: Vec<_> =
            self.categories().iter().map(|category| category.to_lowercase()).collect();
        if !has_categories && !std::mem::take(&mut categories).is_empty() {
            ignored.push("This catalog has no categories, so that filter was not applied.".into());
        }
        let is_foreign = self.context["currency"]
            .as_str()
            .is_some_and(|theirs| !theirs.trim().eq_ignore_ascii_case(currency.code()));
        if is_foreign && std::mem::replace(&mut prices, 0..=u64::MAX) != (0..=u64::MAX) {
            ignored.push(format!("Prices here are in {currency} and context.currency is not, so the price filter was not applied."));
        }
        (
            ProductFilter { prices, categories },
            ignored.into_iter().map(|why| Message::warning("filter_ignored", why)).collect(),
        )
    }

    fn categories(&self) -> &[String] {
        self.filters.as_ref().map_or(&[], |filters| &filters.categories)
    }

    fn check(&self, operation: UcpOperation) -> Result<(), Refusal> {
        Err(match operation {
            UcpOperation::Search if self.query.is_none() && self.filters.is_none() => {
                Refusal::invalid("a search needs a query or filters")
            }
            UcpOperation::Lookup if self.ids.is_empty() => Refusal::invalid("a lookup needs ids"),
            UcpOperation::GetProduct if self.id.is_none() => Refusal::invalid("it needs the product's id"),
            _ if self.ids.len() > MAX_PRODUCTS => {
                Code::RequestTooLarge.stating(format!("The limit for a lookup is {MAX_PRODUCTS} ids."))
            }
            _ if self.categories().len().max(self.selected.len()).max(self.preferences.len()) > MAX_TERMS
                || self.categories().iter().chain(self.selected.iter().flat_map(|choice| [&choice.name, &choice.label])).any(|term| term.len() > MAX_TERM_BYTES) => {
                Code::RequestTooLarge.stating(format!("The limit for categories, selected and preferences is {MAX_TERMS} each, of {MAX_TERM_BYTES} bytes."))
            }
            _ => return Ok(()),
        })
    }
}

#[derive(Serialize)]
struct Reply<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pagination: Option<Page>,
    #[serde(skip_serializing_if = "Option::is_none")]
    product: Option<ProductView<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    products: Option<Vec<ProductView<'a>>>,
    ucp: Header<'a>,
}

#[derive(Serialize)]
struct Page {
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<String>,
    has_next_page: bool,
    total_count: usize,
}

pub(super) async fn browse(
    services: &Services,
    call: &UcpCall,
    agreement: &Agreement,
) -> Result<String, Refusal> {
    let merchant = &services.shop.backend;
    let now = services.clock.now();
    let mut request: Request = json::typed(&call.input).map_err(Refusal::invalid)?;
    let operation = call.operation;
    let offset = request.pagination.cursor.as_deref().map_or(Ok(0), str::parse::<usize>);
    let offset =
        offset.map_err(|_| Refusal::invalid("pagination.cursor is not one that this shop gave out"))?;
    request.check(operation)?;
    let (currency, categories) = (services.site.seller.currency, merchant.health().categories);
    let (filter, messages) = request.usable_filters(currency, !categories.is_empty());
    let ucp = agreement.header(operation.capability());
    let found;
    let mut reply = Reply { messages, pagination: None, product: None, products: None, ucp };
    match operation {
        UcpOperation::Search => {
            let limit = request.pagination.limit.map_or(10, usize::from).min(MAX_PRODUCTS);
            let words = request.query.take().unwrap_or_default();
            let mut query =
                Query { words, language: services.site.languages.merchants().into(), filter, offset, limit };
            if let Some(said) = find_price(&query.words, currency) {
                let (best, _) = merchant.search(Query { offset: 0, limit: 3, ..query.clone() }, now).await?;
                let mut variants = best.iter().flat_map(|product| &product.variants);
                if !variants.any(|variant| said.is_part_of(&variant.title())) {
                    let (prices, asked) = (said.prices, &query.filter.prices);
                    reply.messages.push(Message::info("price_applied", price_note(&prices, currency)));
                    query.filter.prices = *prices.start().max(asked.start())..=*prices.end().min(asked.end());
                    query.words = said.rest;
                }
            }
            let total_count;
            (found, total_count) = merchant.search(query, now).await?;
            reply
                .messages
                .extend((total_count == 0).then(|| Message::info("no_results", advice(&categories))));
            let cursor =
                offset.checked_add(limit).filter(|next| *next < total_count).map(|next| next.to_string());
            reply.pagination = Some(Page { has_next_page: cursor.is_some(), cursor, total_count });
            reply.products = Some(
                found
                    .iter()
                    .filter_map(|each| ProductView::of(each, &Vec::from_iter(&each.variants)))
                    .collect(),
            );
        }
        UcpOperation::Lookup => {
            let mut seen = HashSet::new();
            request.ids.retain(|id| seen.insert(id.clone()));
            found = merchant.look_up(&request.ids, now).await?;
            let view = |product| ProductView::looked_up(product, &kept(product, &filter), &request.ids);
            reply.products = Some(found.iter().filter_map(view).collect());
        }
        _ => {
            found = merchant.look_up(request.id.as_slice(), now).await?;
            let view = found.first().and_then(|product| detail(product, &filter, &request));
            reply.product = Some(view.ok_or_else(|| {
                Code::NotFound
                    .because("The catalog has no such product.")
                    .remedied("Search the catalog, and use an id from its reply.")
            })?);
        }
    }
    Ok(jose::json::to_json_text(&reply)?)
}

fn price_note(prices: &RangeInclusive<u64>, currency: Currency) -> String {
    let limit = |side, minor: u64| Some(format!("{side} {}", Money::new(minor, currency).ok()?));
    let limits =
        [limit("at least", *prices.start()).filter(|_| *prices.start() > 0), limit("at most", *prices.end())];
    let limits: Vec<_> = limits.into_iter().flatten().collect();
    format!("The query names a price, so only goods that cost {} are listed.", limits.join(" and "))
}

fn advice(categories: &[String]) -> String {
    let general = "Nothing matches. Try fewer or other words, a wider price range, or an empty query to list everything.";
    match categories {
        [] => general.into(),
        _ => format!("{general} The shop's categories include: {}.", categories.join("; ")),
    }
}

fn kept<'a>(product: &'a Product, filter: &ProductFilter) -> Vec<&'a Variant> {
    product.variants.iter().filter(|variant| filter.keeps(variant, variant.price)).collect()
}

/// Builds the reply's product for the `get_product` operation. If the request's id names a variant, that variant comes
/// first. Otherwise only the variants that best match the request's `selected` options (such as size) are shown.
fn detail<'a>(product: &'a Product, filter: &ProductFilter, request: &Request) -> Option<ProductView<'a>> {
    let mut shown = kept(product, filter);
    let is_asked_for = |variant: &Variant| request.id.as_ref() == Some(&variant.id);
    let names_a_variant = product.variants.iter().any(is_asked_for);
    let wanted = product.closest(if names_a_variant { &[] } else { &request.selected }, &request.preferences);
    shown.retain(|variant| variant.has_all(&wanted));
    shown.sort_by_key(|variant| !is_asked_for(variant));
    shown.truncate(MAX_VARIANTS);
    let featured = *shown
        .first()
        .filter(|first| is_asked_for(first) || request.id.as_deref() == Some(first.product_id()))?;
    let selected = featured
        .options
        .iter()
        .filter(|own| wanted.is_empty() || wanted.iter().any(|choice| choice.is_like(own)));
    Some(ProductView::of(product, &shown)?.with_selection(product, selected.collect()))
}
