//! Catalog search and lookup. Each product has one variant, under the same id.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::message::Message;
use super::offering::{Agreement, Header};
use super::operation::{UcpCall, UcpOperation};
use crate::jose::{self, json};
use crate::merchant::{Merchant, Query};
use crate::model::{Availability, Code, Product, Refusal};
use crate::money::{Currency, Money};

const MAX_PRODUCTS: usize = 50;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Request {
    query: Option<String>,
    ids: Vec<String>,
    id: Option<String>,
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

    /// The prices to keep, and a warning for each filter that cannot be applied. No currency is converted.
    fn usable_filters(&self, currency: Currency) -> (RangeInclusive<u64>, Vec<Message<'static>>) {
        let (mut prices, mut ignored) = (self.prices(), Vec::new());
        if self.filters.as_ref().is_some_and(|filters| !filters.categories.is_empty()) {
            ignored.push("This catalog has no categories, so that filter was not applied.".into());
        }
        let is_foreign = self.context["currency"]
            .as_str()
            .is_some_and(|theirs| !theirs.trim().eq_ignore_ascii_case(currency.code()));
        if is_foreign && std::mem::replace(&mut prices, 0..=u64::MAX) != (0..=u64::MAX) {
            ignored.push(format!("Prices here are in {currency} and context.currency is not, so the price filter was not applied."));
        }
        (prices, ignored.into_iter().map(|why| Message::warning("filter_ignored", why)).collect())
    }

    fn check(&self, operation: UcpOperation) -> Result<(), Refusal> {
        Err(match operation {
            UcpOperation::Search if self.query.is_none() && self.filters.is_none() => {
                Refusal::invalid("a search needs a query or filters")
            }
            UcpOperation::Lookup if self.ids.is_empty() => Refusal::invalid("a lookup needs ids"),
            UcpOperation::GetProduct if self.id.is_none() => Refusal::invalid("it needs the product's id"),
            _ if self.ids.len() > MAX_PRODUCTS => {
                Code::RequestTooLarge.because(format!("The limit for a lookup is {MAX_PRODUCTS} ids."))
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

#[derive(Serialize)]
struct ProductView<'a> {
    description: Description<'a>,
    id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    media: Option<[Media<'a>; 1]>,
    price_range: PriceRange,
    title: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<&'a String>,
    variants: [Variant<'a>; 1],
}

#[derive(Clone, Copy, Serialize)]
struct Description<'a> {
    plain: &'a str,
}

#[derive(Serialize)]
struct Media<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    url: &'a str,
}

#[derive(Serialize)]
struct PriceRange {
    max: Money,
    min: Money,
}

#[derive(Serialize)]
struct Variant<'a> {
    availability: Stock,
    description: Description<'a>,
    id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    inputs: Option<[Input<'a>; 1]>,
    price: Money,
    title: &'a str,
}

#[derive(Serialize)]
struct Stock {
    available: bool,
    status: Availability,
}

#[derive(Serialize)]
struct Input<'a> {
    id: &'a str,
    r#match: &'a str,
}

fn view(product: &Product, was_asked_for: bool) -> ProductView<'_> {
    let (Product { id, title, .. }, price, status) = (product, product.price, product.availability);
    let description = Description { plain: product.description.as_ref().unwrap_or(title) };
    let (availability, inputs) = (
        Stock { available: status != Availability::OutOfStock, status },
        was_asked_for.then_some([Input { id, r#match: "exact" }]),
    );
    ProductView {
        description,
        id,
        media: product.image_link.as_ref().map(|url| [Media { kind: "image", url }]),
        price_range: PriceRange { max: price, min: price },
        title,
        url: product.link.as_ref(),
        variants: [Variant { availability, description, id, inputs, price, title }],
    }
}

pub(super) async fn browse(
    merchant: &dyn Merchant,
    call: &UcpCall,
    agreement: &Agreement,
    currency: Currency,
) -> Result<String, Refusal> {
    let (mut request, operation): (Request, _) =
        (json::typed(&call.input).map_err(Refusal::invalid)?, call.operation);
    let offset = request.pagination.cursor.as_deref().map_or(Ok(0), str::parse::<usize>);
    let offset =
        offset.map_err(|_| Refusal::invalid("pagination.cursor is not one that this shop gave out"))?;
    request.check(operation)?;
    let (prices, messages) = request.usable_filters(currency);
    let (found, pagination) = match operation {
        UcpOperation::Search => {
            let limit = request.pagination.limit.map_or(10, usize::from).min(MAX_PRODUCTS);
            let (found, total_count) = merchant
                .search(Query { words: request.query.take().unwrap_or_default(), prices, offset, limit })
                .await?;
            let cursor =
                offset.checked_add(limit).filter(|next| *next < total_count).map(|next| next.to_string());
            (found, Some(Page { has_next_page: cursor.is_some(), cursor, total_count }))
        }
        UcpOperation::Lookup => {
            let mut seen = HashSet::new();
            request.ids.retain(|id| seen.insert(id.clone()));
            (
                merchant
                    .look_up(&request.ids)
                    .await?
                    .into_iter()
                    .filter(|product| prices.contains(&product.price.minor()))
                    .collect(),
                None,
            )
        }
        _ => (merchant.look_up(request.id.as_slice()).await?, None),
    };
    let mut views: Vec<_> =
        found.iter().map(|product| view(product, operation == UcpOperation::Lookup)).collect();
    let (product, products) = match operation {
        UcpOperation::GetProduct => (
            Some(views.pop().ok_or_else(|| Code::NotFound.because("The catalog has no such product."))?),
            None,
        ),
        _ => (None, Some(views)),
    };
    Ok(jose::to_json_text(&Reply {
        messages,
        pagination,
        product,
        products,
        ucp: agreement.header(operation.capability()),
    })?)
}
