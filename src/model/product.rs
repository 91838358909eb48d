//! Products and their variants, with prices and availability as of one moment.

use std::ops::RangeInclusive;
use std::sync::Arc;

use counterfoil_verify::money::Money;
use serde::{Deserialize, Serialize};

pub(crate) struct Product {
    /// The product's variants, with the featured one first. A search result includes only the best few.
    pub variants: Vec<Variant>,
    /// The product's options, as pairs of a name (such as Size) and its possible values. This covers all variants, even
    /// those that a search result leaves out.
    pub options: Vec<(String, Vec<String>)>,
    pub prices: RangeInclusive<Money>,
    /// The range of list prices across the variants. `None` if no variant has a list price.
    pub list_prices: Option<RangeInclusive<Money>>,
}

/// One purchasable version of a product, such as a size and color. Carts, orders and buyers'
/// authorizations refer to its id.
#[derive(Clone)]
pub(crate) struct Variant {
    pub id: String,
    /// The id of the parent product. `None` if the variant is a standalone product.
    pub product_id: Option<Arc<str>>,
    pub details: Arc<ProductDetails>,
    pub options: Vec<Choice>,
    /// The variant's own description, in addition to the product's.
    pub description: Option<String>,
    pub image: Option<String>,
    pub link: Option<String>,
    pub gtin: Option<String>,
    pub shipping_class: Option<Arc<str>>,
    pub price: Money,
    /// The regular price, if it is higher than the current `price`.
    pub list_price: Option<Money>,
    pub availability: Availability,
    /// The number of units left in stock. `None` means unlimited.
    pub left: Option<u64>,
    /// Whether Google may sell this variant in Google's own checkout.
    pub allows_native_checkout: bool,
}

/// The details that all variants of a product share.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct ProductDetails {
    pub title: String,
    pub description: Option<String>,
    pub brand: Option<String>,
    /// The average of buyers' ratings.
    pub rating: Option<rust_decimal::Decimal>,
    pub categories: Vec<Category>,
    /// The merchant's search words, as one text.
    pub tags: Option<String>,
    pub images: Vec<String>,
    /// Warnings that the buyer must see before paying.
    pub notices: Vec<String>,
}

/// The value of one product option, such as a size of L.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Choice {
    pub label: String,
    pub name: String,
}

#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct Category {
    pub taxonomy: Taxonomy,
    /// The category's path, such as `Apparel > Shirts`.
    pub value: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Taxonomy {
    GoogleProductCategory,
    Merchant,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Availability {
    InStock,
    OutOfStock,
    Preorder,
    Backorder,
}

impl Choice {
    pub fn new(name: &str, label: &str) -> Self {
        let line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        Self { name: line(name), label: line(label) }
    }

    pub fn is_like(&self, other: &Self) -> bool {
        let same = |one: &str, other: &str| one == other || one.to_lowercase() == other.to_lowercase();
        same(&self.name, &other.name) && same(&self.label, &other.label)
    }
}

impl Category {
    /// Whether `wanted` matches this category's whole path, or consecutive segments of it. `wanted` must be lowercase.
    pub fn is_within(&self, wanted: &str) -> bool {
        let steps =
            |path: &str| format!(">{}>", path.split('>').map(str::trim).collect::<Vec<_>>().join(">"));
        steps(&self.value.to_lowercase()).contains(&steps(wanted))
    }
}

impl Variant {
    pub fn product_id(&self) -> &str {
        self.product_id.as_deref().unwrap_or(&self.id)
    }

    /// Returns the product's title with any option values that it does not already mention, as in
    /// `Anchor hoodie (Blue, L)`.
    pub fn title(&self) -> String {
        let title = &self.details.title;
        let words =
            |text: &str| format!(" {} ", text.to_lowercase().replace(|c: char| ",/()".contains(c), " "));
        let unsaid = self
            .options
            .iter()
            .filter(|choice| self.product_id.is_some() && !words(title).contains(&words(&choice.label)));
        match unsaid.map(|choice| choice.label.as_str()).collect::<Vec<_>>().as_slice() {
            [] => title.clone(),
            labels => format!("{title} ({})", labels.join(", ")),
        }
    }

    /// Returns the variant's own image first, then the product's other images.
    pub fn images(&self) -> impl Iterator<Item = &String> {
        self.image.iter().chain(self.details.images.iter().filter(|image| self.image.as_ref() != Some(image)))
    }

    pub fn is_available(&self) -> bool {
        self.availability != Availability::OutOfStock
    }

    pub fn set_left(&mut self, left: Option<u64>) {
        // The catalog may say out of stock while a count from `stock set` says that units remain. `left` decides.
        self.availability = match (left, self.availability) {
            (Some(0), _) => Availability::OutOfStock,
            (_, Availability::OutOfStock) => Availability::InStock,
            (_, stated) => stated,
        };
        self.left = left;
    }

    pub fn has_all(&self, choices: &[&Choice]) -> bool {
        choices.iter().all(|wanted| self.options.iter().any(|own| own.is_like(wanted)))
    }
}

impl Product {
    /// Builds a product from its variants, collecting their options and price ranges. `None` if there are no variants.
    pub fn of(variants: Vec<Variant>) -> Option<Self> {
        let range = |price: fn(&Variant) -> Money| {
            let prices = || variants.iter().map(price);
            Some(prices().min_by_key(|price| price.minor())?..=prices().max_by_key(|price| price.minor())?)
        };
        let mut options = Vec::<(String, Vec<String>)>::new();
        let mut seen = std::collections::HashSet::new();
        for Choice { name, label } in variants.iter().flat_map(|variant| &variant.options) {
            match options.iter_mut().find(|(known, _)| known == name) {
                _ if !seen.insert((name, label)) => {}
                Some((_, labels)) => labels.push(label.clone()),
                None => options.push((name.clone(), vec![label.clone()])),
            }
        }
        let has_list_price = variants.iter().any(|variant| variant.list_price.is_some());
        Some(Self {
            prices: range(|variant| variant.price)?,
            list_prices: range(|variant| variant.list_price.unwrap_or(variant.price))
                .filter(|_| has_list_price),
            options,
            variants,
        })
    }

    /// Returns as many of the `wanted` option values as it can keep, dropping them one by one until some variant
    /// matches the rest. `preferences` lists option names, most important first: unlisted options are dropped first,
    /// then the last listed.
    pub fn closest<'a>(&self, wanted: &'a [Choice], preferences: &[String]) -> Vec<&'a Choice> {
        let mut kept: Vec<_> = wanted.iter().collect();
        let rank =
            |choice: &&Choice| preferences.iter().position(|name| name.eq_ignore_ascii_case(&choice.name));
        kept.sort_by_key(|choice| rank(choice).unwrap_or(usize::MAX));
        while !self.variants.iter().any(|variant| variant.has_all(&kept)) && kept.pop().is_some() {}
        kept
    }
}
