//! Reads Medusa's products, and turns them into listings.

use std::collections::HashSet;
use std::sync::Arc;

use counterfoil_verify::money::Currency;
use counterfoil_verify::text::quoted;
use serde::{Deserialize, Serialize};

use super::api::{Api, Error};
use super::wire;
use crate::backend::remote::LocalCopy;
use crate::model::{Availability, Category, Choice, Country, ProductDetails, Taxonomy};
use crate::products::Listing;

const PAGE: usize = 100;
const STOCK_FIELDS: &str =
    "id,variants.id,variants.manage_inventory,variants.allow_backorder,variants.inventory_quantity";
const MORE_FIELDS: &str = "title,description,thumbnail,images.url,*categories,*tags,variants.ean,*options,*variants.options,*variants.calculated_price";

/// The products and countries of a Medusa region, saved to disk so that the shop can start while Medusa is down.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Snapshot {
    pub region_id: String,
    pub countries: Vec<String>,
    pub products: Vec<wire::Product>,
}

#[derive(Deserialize)]
struct Page {
    products: Vec<wire::Product>,
}

impl Snapshot {
    pub async fn read(api: &Api, region: wire::Region) -> Result<Self, Error> {
        let mut products = Vec::new();
        let fields = format!("{STOCK_FIELDS},{MORE_FIELDS}");
        loop {
            let limit = PAGE.to_string();
            let offset = products.len().to_string();
            let query = [
                ("region_id", &*region.id),
                ("fields", &fields),
                ("order", "id"),
                ("limit", &limit),
                ("offset", &offset),
            ];
            let page: Page = api.get("/store/products", &query).await?;
            let is_last = page.products.len() < PAGE;
            products.extend(page.products);
            if is_last {
                let countries = region.countries.into_iter().map(|country| country.iso_2).collect();
                return Ok(Self { region_id: region.id, countries, products });
            }
        }
    }
}

impl wire::Variant {
    fn left(&self) -> Option<u64> {
        (self.manage_inventory && !self.allow_backorder)
            .then(|| self.inventory_quantity.unwrap_or(0.0) as u64)
    }

    fn listing(
        &self,
        product: &wire::Product,
        details: &Arc<ProductDetails>,
        currency: Currency,
    ) -> Result<Listing, &str> {
        let prices = self.calculated_price.as_ref();
        let price = prices.and_then(|prices| prices.calculated_amount).ok_or("has no price in the region")?;
        let price = price.exactly(currency).ok_or("has a price with too many decimals")?;
        let mut listing = Listing::new(self.id.clone(), details.clone(), price);
        let usual = prices.and_then(|prices| prices.original_amount?.exactly(currency));
        let choice = |value: &wire::OptionValue| {
            Some(Choice::new(
                &product.options.iter().flatten().find(|option| option.id == value.option_id)?.title,
                &value.value,
            ))
        };
        listing.variant.list_price = usual.filter(|usual| usual.minor() > price.minor());
        listing.variant.product_id = Some(product.id.as_str().into());
        listing.variant.gtin.clone_from(&self.ean);
        // Skip the placeholder option that Medusa adds to a product with only one variant.
        listing.variant.options =
            self.options.iter().filter(|_| product.variants.len() > 1).filter_map(choice).collect();
        let is_backordered =
            self.manage_inventory && self.allow_backorder && self.inventory_quantity < Some(1.0);
        listing.stock_on_hand(
            if is_backordered { Availability::Backorder } else { Availability::InStock },
            self.left(),
        );
        Ok(listing)
    }
}

impl Snapshot {
    pub fn copy(&self, currency: Currency) -> LocalCopy<Vec<Country>> {
        let mut all = Vec::new();
        let mut faults = Vec::new();
        let mut seen = HashSet::new();
        // Skip duplicates, which appear when a product is added between two page requests.
        for product in self.products.iter().filter(|product| seen.insert(&product.id)) {
            let images = product.images.iter().flatten().map(|image| &image.url);
            let images =
                product.thumbnail.iter().chain(images.filter(|url| product.thumbnail.as_ref() != Some(url)));
            let category =
                |named: &wire::Named| Category { taxonomy: Taxonomy::Merchant, value: named.name.clone() };
            let details = Arc::new(ProductDetails {
                notices: Vec::new(),
                title: product.title.clone(),
                description: product.description.clone().filter(|text| !text.trim().is_empty()),
                brand: None,
                rating: None,
                tags: product
                    .tags
                    .as_ref()
                    .map(|tags| tags.iter().map(|tag| tag.value.as_str()).collect::<Vec<_>>().join(", ")),
                categories: product.categories.iter().flatten().map(category).collect(),
                images: images
                    .filter(|url| url.starts_with("https://") || url.starts_with("http://"))
                    .cloned()
                    .collect(),
            });
            for variant in &product.variants {
                match variant.listing(product, &details, currency) {
                    Ok(listing) => all.push(listing),
                    Err(why) => faults.push(format!("{} of {} {why}", variant.id, quoted(&product.title))),
                }
            }
        }
        LocalCopy::new(all, faults, self.countries.iter().filter_map(|code| Country::find(code)).collect())
    }
}

/// Counts the stock of these products again. A failure is ignored, because the next full refresh corrects the counts.
pub(super) async fn recount(copy: &LocalCopy<Vec<Country>>, api: &Api, products: &[&str]) {
    for some in products.chunks(PAGE) {
        let limit = PAGE.to_string();
        let query: Vec<_> = some
            .iter()
            .map(|id| ("id[]", *id))
            .chain([("fields", STOCK_FIELDS), ("limit", &limit)])
            .collect();
        let Ok(Page { products }) = api.get("/store/products", &query).await else { return };
        let variants = products.iter().flat_map(|product| &product.variants);
        copy.set_left(variants.filter_map(|variant| Some((variant.id.clone(), variant.left()?))));
    }
}
