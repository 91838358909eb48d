//! The JSON form of a product in UCP catalog replies.

use std::ops::RangeInclusive;

use counterfoil_verify::money::Money;
use serde::Serialize;

use crate::model::{Availability, Category, Choice, Product, Variant};

#[derive(Serialize)]
pub(super) struct ProductView<'a> {
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    categories: &'a [Category],
    description: Description<'a>,
    id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    list_price_range: Option<PriceRange>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    media: Vec<Media<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Metadata<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    options: Vec<ProductOption<'a>>,
    price_range: PriceRange,
    #[serde(skip_serializing_if = "Option::is_none")]
    selected: Option<Vec<&'a Choice>>,
    title: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<&'a String>,
    variants: Vec<VariantView<'a>>,
}

#[derive(Serialize)]
struct Description<'a> {
    plain: &'a str,
}

#[derive(Serialize)]
struct Media<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    url: &'a String,
}

/// Extra product data for which UCP has no standard field: the brand.
#[derive(Serialize)]
struct Metadata<'a> {
    brand: &'a String,
}

#[derive(Serialize)]
struct PriceRange {
    max: Money,
    min: Money,
}

#[derive(Serialize)]
struct ProductOption<'a> {
    name: &'a str,
    values: Vec<OptionValue<'a>>,
}

#[derive(Serialize)]
struct OptionValue<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    available: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exists: Option<bool>,
    label: &'a str,
}

#[derive(Serialize)]
struct VariantView<'a> {
    availability: Stock,
    #[serde(skip_serializing_if = "Option::is_none")]
    barcodes: Option<[Barcode<'a>; 1]>,
    description: Description<'a>,
    id: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    inputs: Vec<Input<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    list_price: Option<Money>,
    #[serde(skip_serializing_if = "Option::is_none")]
    media: Option<[Media<'a>; 1]>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    options: &'a [Choice],
    price: Money,
    title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<&'a String>,
}

#[derive(Serialize)]
struct Stock {
    available: bool,
    status: Availability,
}

#[derive(Serialize)]
struct Barcode<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    value: &'a String,
}

/// An id from a catalog lookup request that matched a product variant. The match is `exact` for the variant's own id,
/// and `featured` for its product's id.
#[derive(Serialize)]
struct Input<'a> {
    id: &'a str,
    r#match: &'a str,
}

impl From<&RangeInclusive<Money>> for PriceRange {
    fn from(range: &RangeInclusive<Money>) -> Self {
        Self { max: *range.end(), min: *range.start() }
    }
}

fn image(url: &String) -> Media<'_> {
    Media { kind: "image", url }
}

/// Builds the UCP form of a variant. `is_featured` is true for the variant that supplies the product's own description
/// and picture.
fn variant_view(variant: &Variant, is_featured: bool) -> VariantView<'_> {
    let details = &variant.details;
    let is_one_of_several = variant.product_id.is_some();
    // Only the featured variant repeats the product's description, which may be long.
    let shared = details.description.as_ref().filter(|_| is_featured);
    VariantView {
        availability: Stock { available: variant.is_available(), status: variant.availability },
        barcodes: variant.gtin.as_ref().map(|value| [Barcode { kind: "GTIN", value }]),
        description: Description { plain: variant.description.as_ref().or(shared).unwrap_or(&details.title) },
        id: &variant.id,
        inputs: Vec::new(),
        list_price: variant.list_price,
        media: variant.image.as_ref().filter(|_| is_one_of_several).map(|url| [image(url)]),
        options: &variant.options,
        price: variant.price,
        title: variant.title(),
        url: variant.link.as_ref().filter(|_| is_one_of_several),
    }
}

impl<'a> ProductView<'a> {
    /// Builds the UCP JSON for a product with the variants in `shown`. The first variant supplies the product's
    /// description and pictures. Returns `None` if `shown` is empty.
    pub fn of(product: &'a Product, shown: &[&'a Variant]) -> Option<Self> {
        let featured = *shown.first()?;
        let details = &featured.details;
        let option = |(name, labels): &'a (String, Vec<String>)| ProductOption {
            name,
            values: labels.iter().map(|label| OptionValue { available: None, exists: None, label }).collect(),
        };
        Some(Self {
            categories: &details.categories,
            description: Description { plain: details.description.as_ref().unwrap_or(&details.title) },
            id: featured.product_id(),
            list_price_range: product.list_prices.as_ref().map(Into::into),
            media: featured.images().map(image).collect(),
            metadata: details.brand.as_ref().map(|brand| Metadata { brand }),
            options: product.options.iter().map(option).collect(),
            price_range: (&product.prices).into(),
            selected: None,
            title: &details.title,
            url: featured.link.as_ref(),
            variants: shown
                .iter()
                .enumerate()
                .map(|(index, variant)| variant_view(variant, index == 0))
                .collect(),
        })
    }

    /// Builds a product's entry in a catalog lookup reply, with only those variants in `kept` that `ids` name. The
    /// product's own id matches the first variant in `kept`. Returns `None` if no variant matches.
    pub fn looked_up(product: &'a Product, kept: &[&'a Variant], ids: &'a [String]) -> Option<Self> {
        let featured = *kept.first()?;
        let inputs = |variant: &Variant| {
            let input = |id: &'a String| match id {
                id if *id == variant.id => Some(Input { id, r#match: "exact" }),
                id if id == variant.product_id()
                    && variant.id == featured.id
                    && product.variants.iter().all(|other| other.id != *id) =>
                {
                    Some(Input { id, r#match: "featured" })
                }
                _ => None,
            };
            ids.iter().filter_map(input).collect::<Vec<_>>()
        };
        let named: Vec<_> = kept.iter().copied().filter(|variant| !inputs(variant).is_empty()).collect();
        let mut view = Self::of(product, &named)?;
        view.variants.iter_mut().zip(named).for_each(|(shown, variant)| shown.inputs = inputs(variant));
        Some(view)
    }

    /// Adds the buyer's selected options (such as size M) to the product view. Each option value (such as red) is
    /// marked with whether a variant exists, and is available, for that value combined with the other selected options.
    pub fn with_selection(mut self, product: &Product, selected: Vec<&'a Choice>) -> Self {
        for ProductOption { name, values } in &mut self.options {
            let others: Vec<_> = selected.iter().copied().filter(|choice| choice.name != *name).collect();
            let fitting = product.variants.iter().filter(|variant| variant.has_all(&others));
            let mut labels = std::collections::HashMap::<&str, bool>::new();
            for (variant, choice) in fitting
                .filter_map(|variant| Some((variant, variant.options.iter().find(|own| own.name == *name)?)))
            {
                *labels.entry(&choice.label).or_default() |= variant.is_available();
            }
            for value in values {
                let found = labels.get(value.label);
                value.exists = Some(found.is_some());
                value.available = Some(found == Some(&true));
            }
        }
        Self { selected: (!self.options.is_empty()).then_some(selected), ..self }
    }
}
