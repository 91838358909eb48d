//! Reads WooCommerce's products and variations, and turns them into listings.
//!
//! A listing's id is WooCommerce's numeric id, because a variation with no SKU reports its product's.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use counterfoil_verify::money::Currency;
use counterfoil_verify::text::{clipped, quoted};
use serde::{Deserialize, Serialize};

use super::api::{Api, Error};
use super::settings::Settings;
use super::wire::{Attribute, Named, Product, Term, label};
use crate::backend::remote::LocalCopy;
use crate::model::{Availability, Category, Choice, ProductDetails, Taxonomy};
use crate::products::{Listing, html};

/// The most listings that one variation for "any" size or color may become.
const MAX_COMBINATIONS: usize = 100;
const MAX_ID_BYTES: usize = 200;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Snapshot {
    pub url: String,
    pub settings: Settings,
    products: Vec<Product>,
    variations: Vec<Product>,
    /// The terms of each global attribute that a variation leaves open. A cart needs a term's slug.
    terms: HashMap<u64, Vec<Term>>,
    /// Why each row that is left out could not be read.
    unreadable: Vec<String>,
}

#[derive(Default)]
pub(super) struct Facts {
    pub settings: Settings,
    /// By listing id: the attributes that a cart must name, because the variation is for any value of them.
    pub choices: HashMap<String, Vec<Chosen>>,
}

#[derive(Clone, Serialize)]
pub(super) struct Chosen {
    attribute: String,
    value: String,
}

/// Returns WooCommerce's id for a listing's, which may go on with chosen values, as in `13_Red`.
pub(super) fn numeric_id(id: &str) -> u64 {
    id.split('_').next().and_then(|digits| digits.parse().ok()).unwrap_or(0)
}

async fn published(
    api: &Api,
    route: &str,
    filter: (&str, &str),
    unreadable: &mut Vec<String>,
) -> Result<Vec<Product>, Error> {
    let query =
        [("status", "publish"), ("orderby", "id"), ("order", "asc"), ("_fields", Product::FIELDS), filter];
    // One broken row, such as a variation whose product is gone, must not take the others off sale.
    let readable = |row: serde_json::Value| {
        let id = row["id"].as_u64().unwrap_or_default();
        let note = |error| unreadable.push(clipped(&format!("{id} cannot be read: {error}"), 200));
        serde_json::from_value(row).map_err(note).ok()
    };
    let mut all: Vec<Product> = api.list(route, &query).await?.into_iter().filter_map(readable).collect();
    // A product that is added between two pages repeats another.
    all.dedup_by_key(|product| product.id);
    all.retain(|product| {
        product.status == "publish" && product.catalog_visibility != "hidden" && !product.has_password
    });
    Ok(all)
}

/// Reads the current stock of some products, as (stock id, units left).
pub(super) async fn count_stock(api: &Api, products: &[&str]) -> Result<Vec<(String, u64)>, Error> {
    let mut found =
        published(api, "wc/v3/products", ("include", &products.join(",")), &mut Vec::new()).await?;
    let variable = found.iter().filter(|product| product.kind == "variable");
    for route in
        variable.map(|product| format!("wc/v3/products/{}/variations", product.id)).collect::<Vec<_>>()
    {
        found.extend(published(api, &route, ("context", "view"), &mut Vec::new()).await?);
    }
    Ok(found.iter().filter_map(|each| Some((each.stock_id().to_string(), each.left()?))).collect())
}

impl Snapshot {
    pub async fn read(api: &Api, settings: Settings) -> Result<Self, Error> {
        let mut unreadable = Vec::new();
        let products = published(api, "wc/v3/products", ("context", "view"), &mut unreadable).await?;
        let variations = published(api, "wc/v3/variations", ("context", "view"), &mut unreadable).await?;
        let by_id: HashMap<_, _> = products.iter().map(|product| (product.id, product)).collect();
        let open =
            variations.iter().filter_map(|each| Some(each.open_attributes(by_id.get(&each.parent_id)?)));
        let global: BTreeSet<_> = open.flatten().map(|attribute| attribute.id).filter(|id| *id > 0).collect();
        let mut terms = HashMap::new();
        for id in global {
            let route = format!("wc/v3/products/attributes/{id}/terms");
            terms.insert(id, api.list(&route, &[("_fields", "name,slug")]).await?);
        }
        Ok(Self { url: api.url.to_string(), settings, products, variations, terms, unreadable })
    }

    pub fn copy(&self, currency: Currency) -> LocalCopy<Facts> {
        let mut by_parent = HashMap::<u64, Vec<&Product>>::new();
        for variation in &self.variations {
            by_parent.entry(variation.parent_id).or_default().push(variation);
        }
        let (mut all, mut faults, mut choices) = (Vec::new(), self.unreadable.clone(), HashMap::new());
        for product in &self.products {
            let variants = match product.kind.as_str() {
                "simple" => vec![product],
                "variable" => by_parent.remove(&product.id).unwrap_or_default(),
                _ => continue,
            };
            let details = Arc::new(product.details());
            for variant in variants {
                match variant.listings(product, &details, &self.terms, currency) {
                    Ok(listings) => {
                        for (listing, chosen) in listings {
                            choices
                                .extend((!chosen.is_empty()).then(|| (listing.variant.id.clone(), chosen)));
                            all.push(listing);
                        }
                    }
                    Err(why) => faults.push(format!("{} of {} {why}", variant.id, quoted(&details.title))),
                }
            }
        }
        LocalCopy::new(all, faults, Facts { settings: self.settings.clone(), choices })
    }
}

fn link(url: &str) -> Option<String> {
    (url.starts_with("https://") || url.starts_with("http://")).then(|| url.to_owned())
}

impl Product {
    fn stock_id(&self) -> u64 {
        if self.manage_stock == "parent" { self.parent_id } else { self.id }
    }

    fn left(&self) -> Option<u64> {
        let is_counted =
            (self.manage_stock == true || self.manage_stock == "parent") && !self.backorders_allowed;
        match self.stock_status.as_str() {
            "outofstock" => Some(0),
            _ => is_counted.then(|| self.stock_quantity.count()),
        }
    }

    fn details(&self) -> ProductDetails {
        let names = |all: &[Named]| all.iter().map(|each| label(&each.name)).collect::<Vec<_>>();
        let prose =
            [&self.short_description, &self.description].map(|text| html::plain(text).trim().to_owned());
        let category = |value| Category { taxonomy: Taxonomy::Merchant, value };
        ProductDetails {
            title: label(&self.name),
            description: Some(prose.join("\n\n").trim().to_owned()).filter(|text| !text.is_empty()),
            brand: names(&self.brands).into_iter().next(),
            categories: names(&self.categories).into_iter().map(category).collect(),
            tags: Some(names(&self.tags).join(", ")).filter(|tags| !tags.is_empty()),
            images: self.images.iter().filter_map(|image| link(&image.src)).collect(),
            ..ProductDetails::default()
        }
    }

    /// Returns the attributes of `product` for which this variation stands for any value.
    fn open_attributes<'a>(&self, product: &'a Product) -> Vec<&'a Attribute> {
        let is_fixed = |open: &Attribute| {
            self.attributes.iter().any(|own| own.name == open.name && !own.option.is_empty())
        };
        product
            .attributes
            .iter()
            .filter(|each| self.id != product.id && each.variation && !is_fixed(each))
            .collect()
    }

    /// Returns each combination of values for the open attributes, or `None` if there are too many.
    fn combinations<'a>(&self, product: &'a Product) -> Option<Vec<Vec<(&'a Attribute, &'a String)>>> {
        let mut all = vec![Vec::new()];
        for open in self.open_attributes(product) {
            (all.len() * open.options.len() <= MAX_COMBINATIONS).then_some(())?;
            let longer = |so_far: Vec<_>| {
                open.options.iter().map(move |value| [&so_far[..], &[(open, value)]].concat())
            };
            all = all.into_iter().flat_map(longer).collect();
        }
        Some(all)
    }

    fn listings(
        &self,
        product: &Product,
        details: &Arc<ProductDetails>,
        terms: &HashMap<u64, Vec<Term>>,
        currency: Currency,
    ) -> Result<Vec<(Listing, Vec<Chosen>)>, &str> {
        let price = self.price.money(currency).ok_or("has no price")?;
        let listing = |open: Vec<(&Attribute, &String)>| {
            let values = open.iter().map(|(_, value)| label(value).replace(' ', "-"));
            let id = [self.id.to_string()].into_iter().chain(values).collect::<Vec<_>>().join("_");
            (id.len() <= MAX_ID_BYTES).then_some(()).ok_or("has options whose names are too long")?;
            let mut listing = Listing::new(id, details.clone(), price);
            let stock_id = self.stock_id().to_string();
            listing.stock_pool = (stock_id != listing.variant.id).then(|| stock_id.into());
            listing.needs_shipping = !self.is_virtual;
            listing.order_sizes.1 = if product.sold_individually { 1 } else { u32::MAX };
            let is_backordered = self.stock_status == "onbackorder";
            listing.stock_on_hand(
                if is_backordered { Availability::Backorder } else { Availability::InStock },
                self.left(),
            );
            let fixed =
                self.attributes.iter().filter(|own| !own.option.is_empty()).map(|own| (own, &own.option));
            let variant = &mut listing.variant;
            variant.options = fixed
                .chain(open.iter().copied())
                .map(|(each, value)| Choice::new(&label(&each.name), &label(value)))
                .collect();
            variant.product_id = (self.id != product.id).then(|| product.id.to_string().into());
            variant.list_price =
                self.regular_price.money(currency).filter(|usual| usual.minor() > price.minor());
            variant.gtin = self.global_unique_id.clone().filter(|gtin| !gtin.is_empty());
            variant.image = self.image.as_ref().and_then(|image| link(&image.src));
            variant.link = link(&self.permalink);
            let chosen = |(each, value): (&Attribute, &String)| {
                let term = terms.get(&each.id).into_iter().flatten().find(|term| term.name == *value);
                Chosen { attribute: each.name.clone(), value: term.map_or(value, |term| &term.slug).clone() }
            };
            Ok((listing, open.into_iter().map(chosen).collect()))
        };
        self.combinations(product)
            .ok_or("stands for too many combinations of options")?
            .into_iter()
            .map(listing)
            .collect()
    }
}
