//! Catalog search and lookup. Each row of the sheet is a product with one variant, under the same id.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::UcpOperation;
use super::cart::invalid;
use super::pricing::stock_left;
use super::visit::{UcpCall, Visit};
use crate::catalog::{Availability, Product};
use crate::jose::json::{self, without_nulls};
use crate::seller::{Code, Refusal, Seller};
use crate::store::{self, Db};

const MAX_PRODUCTS: usize = 50;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Request {
    query: Option<String>,
    ids: Vec<String>,
    id: Option<String>,
    filters: Option<Filters>,
    pagination: Pagination,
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
    fn admits(&self, product: &Product) -> bool {
        let within = |Filters { price, .. }: &Filters| {
            (price.min.unwrap_or(0)..=price.max.unwrap_or(u64::MAX)).contains(&product.price.minor())
        };
        self.filters.as_ref().is_none_or(within)
    }
}

fn view(db: &mut Db, product: &Product, was_asked_for: bool) -> store::Result<Value> {
    let status =
        if stock_left(db, product)? == Some(0) { Availability::OutOfStock } else { product.availability };
    let description = json!({"plain": product.description.as_ref().unwrap_or(&product.title)});
    let variant = without_nulls(json!({
        "id": product.id,
        "title": product.title,
        "description": description,
        "price": product.price,
        "availability": {"available": status != Availability::OutOfStock, "status": status},
        "inputs": was_asked_for.then(|| json!([{"id": product.id, "match": "exact"}])),
    }));
    Ok(without_nulls(json!({
        "id": product.id,
        "title": product.title,
        "description": description,
        "url": product.link,
        "media": product.image_link.as_ref().map(|url| json!([{"type": "image", "url": url}])),
        "price_range": {"min": product.price, "max": product.price},
        "variants": [variant],
    })))
}

impl Seller {
    pub(super) async fn browse(self: &Arc<Self>, call: &UcpCall, visit: &Visit) -> Result<Value, Refusal> {
        let (request, operation): (Request, _) = (json::typed(&call.input).map_err(invalid)?, call.operation);
        let offset = request.pagination.cursor.as_deref().map_or(Ok(0), str::parse::<usize>);
        let offset = offset.map_err(|_| invalid("pagination.cursor is not one that this shop gave out"))?;
        match operation {
            UcpOperation::Search if request.query.is_none() && request.filters.is_none() => {
                return Err(invalid("a search needs a query or filters"));
            }
            UcpOperation::Lookup if request.ids.is_empty() => return Err(invalid("a lookup needs ids")),
            UcpOperation::GetProduct if request.id.is_none() => {
                return Err(invalid("it needs the product's id"));
            }
            _ if request.ids.len() > MAX_PRODUCTS => {
                return Err(
                    Code::RequestTooLarge.because(format!("The limit for a lookup is {MAX_PRODUCTS} ids."))
                );
            }
            _ => {}
        }
        let ignored = request.filters.as_ref().filter(|filters| !filters.categories.is_empty()).map(|_| {
            json!([{"type": "warning", "code": "filter_ignored", "content": "This catalog has no categories, so that filter was not applied."}])
        });
        let catalog = self.shelf.catalog();
        let found = self.store.read(move |db| match operation {
            UcpOperation::Search => {
                let mut found = catalog.search(request.query.as_deref().unwrap_or_default());
                found.retain(|product| request.admits(product));
                let limit = request.pagination.limit.map_or(10, usize::from).min(MAX_PRODUCTS);
                let products: store::Result<Value> =
                    found.iter().skip(offset).take(limit).map(|product| view(db, product, false)).collect();
                let next =
                    offset.checked_add(limit).filter(|next| *next < found.len()).map(|next| next.to_string());
                let pagination = without_nulls(
                    json!({"has_next_page": next.is_some(), "cursor": next, "total_count": found.len()}),
                );
                Ok(Some(json!({"products": products?, "pagination": pagination})))
            }
            UcpOperation::Lookup => {
                let mut seen = std::collections::HashSet::new();
                let found = request.ids.iter().filter(|id| seen.insert(*id)).filter_map(|id| catalog.get(id));
                let products: store::Result<Value> = found
                    .filter(|product| request.admits(product))
                    .map(|product| view(db, product, true))
                    .collect();
                Ok(Some(json!({"products": products?})))
            }
            _ => request
                .id
                .and_then(|id| catalog.get(&id))
                .map(|product| Ok(json!({"product": view(db, product, false)?})))
                .transpose(),
        });
        let mut reply =
            found.await?.ok_or_else(|| Code::NotFound.because("The catalog has no such product."))?;
        (reply["ucp"], reply["messages"]) = (visit.agreement.header(operation.capability()), json!(ignored));
        Ok(without_nulls(reply))
    }
}
