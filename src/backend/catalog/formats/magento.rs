//! Builds listings from Magento's product export. A configurable product names its variants, whose rows may come before
//! or after its own.

use std::collections::HashMap;
use std::sync::Arc;

use super::cells::{Cells, Reader};
use super::findings::Findings;
use super::names::Column;
use super::values::{self, Read};
use crate::model::{Availability, Category, Choice, ProductDetails};
use crate::products::{Listing, Taxed};

#[derive(Default)]
pub(super) struct Export {
    /// Each listing with its row's number, and whether the shop shows it by itself.
    listings: Vec<(usize, Listing, bool)>,
    /// By SKU.
    variants: HashMap<String, Variant>,
}

/// A variant's product's SKU and details, and its own options.
type Variant = (Arc<str>, Arc<ProductDetails>, Vec<Choice>);

/// Splits Magento's form `color=Green,size=XL`.
fn pairs(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split(',')
        .filter_map(|pair| pair.split_once('='))
        .map(|(name, value)| (name.trim(), value.trim_matches(['"', ' '])))
}

fn details(cells: Cells) -> Read<Arc<ProductDetails>> {
    let details = cells.details()?;
    // Each path starts with the shop's root category, which buyers never see.
    let split = |Category { value, taxonomy }: &Category| {
        let paths =
            value.split(',').filter_map(|path| Some(path.split_once('/')?.1.trim().replace('/', " > ")));
        paths.map(|value| Category { value, taxonomy: *taxonomy }).collect::<Vec<_>>()
    };
    let mut attributes = cells.named("additional_attributes").into_iter().flat_map(pairs);
    let brand =
        attributes.find(|(name, _)| matches!(*name, "brand" | "manufacturer")).map(|(_, brand)| brand.into());
    Ok(Arc::new(ProductDetails {
        categories: details.categories.iter().flat_map(split).collect(),
        brand: details.brand.clone().or(brand),
        // Magento usually exports a picture's path without its host.
        images: cells.text(Column::ImageLink).and_then(|cell| values::link(cell).ok()).into_iter().collect(),
        ..details
    }))
}

fn count_stock(cells: Cells, listing: &mut Listing) -> Read<()> {
    let number = |name| cells.named(name).and_then(|cell| values::units(cell).ok());
    // With `use_config_…`, Magento ignores the row's value. The shop's own is unknown, so assume Magento's default.
    let is_own = |switch| number(switch) != Some(1);
    if number("manage_stock") == Some(0) && is_own("use_config_manage_stock") {
        return Ok(());
    }
    let stated = cells.optional(Column::Availability, values::availability)?.unwrap_or(Availability::InStock);
    let counted = cells.optional(Column::InventoryQuantity, values::units)?;
    let counted = counted.or(cells.has_column(Column::InventoryQuantity).then_some(0));
    let units = counted.map(|units| units.saturating_sub(number("out_of_stock_qty").unwrap_or(0)));
    match cells.optional(Column::Backorders, values::units)?.filter(|_| is_own("use_config_backorders")) {
        Some(1..) if stated == Availability::InStock && units == Some(0) => {
            listing.stock_on_hand(Availability::Backorder, None)
        }
        Some(1..) => listing.stock_on_hand(stated, None),
        _ => listing.stock_on_hand(stated, units),
    }
    Ok(())
}

fn links<'a>(cells: Cells<'a>) -> impl Iterator<Item = &'a str> {
    cells.named("downloadable_links").into_iter().flat_map(|cell| cell.split('|'))
}

/// Returns the URLs of a product's downloads. If one is a file that only Magento has, staff must deliver them all.
fn downloads(cells: Cells) -> Option<Box<[String]>> {
    let url = |link| values::link(pairs(link).find(|(name, _)| *name == "url")?.1).ok();
    links(cells).map(url).collect()
}

/// Refuses a row that Magento sells only with something that an order here cannot carry.
fn check_conditions(cells: Cells) -> Read<()> {
    let number = |name| cells.named(name).and_then(|cell| values::units(cell).ok());
    let why =
        if cells.named("custom_options").into_iter().flat_map(pairs).any(|pair| pair == ("required", "1")) {
            "has a required custom option"
        } else if number("enable_qty_increments") == Some(1) && number("qty_increments") > Some(1) {
            "is sold only in multiples"
        } else if links(cells)
            .flat_map(pairs)
            .any(|(name, price)| name == "price" && price.parse() != Ok(0.0))
        {
            "has a download with a price of its own"
        } else {
            return Ok(());
        };
    Err(format!("{} {why}, which is not supported; remove the row", cells.place()))
}

impl Export {
    fn read_configurable(&mut self, cells: Cells, sku: Arc<str>) -> Read<()> {
        cells.check_unread(None)?;
        let details = details(cells)?;
        for variant in cells.named("configurable_variations").into_iter().flat_map(|cell| cell.split('|')) {
            let (own, options): (Vec<_>, Vec<_>) = pairs(variant).partition(|(name, _)| *name == "sku");
            let options = options.into_iter().map(|(name, label)| Choice::new(name, label)).collect();
            self.variants
                .extend(own.first().map(|(_, own)| ((*own).into(), (sku.clone(), details.clone(), options))));
        }
        Ok(())
    }
}

impl Reader for Export {
    fn read(&mut self, cells: Cells, findings: &mut Findings) -> Read<()> {
        if cells.named("store_view_code").is_some_and(|view| view != "admin") {
            let differs = [Column::Price, Column::SalePrice, Column::Status]
                .into_iter()
                .any(|column| cells.text(column).is_some());
            if differs {
                findings.warn("store_view", || {
                    format!("{}: a store view's own price or status is not read", cells.place())
                });
            }
            return Ok(());
        }
        let kind = cells.text(Column::RowType).map_or("simple".into(), values::word);
        let is_shown = cells
            .named("visibility")
            .is_none_or(|cell| !matches!(values::word(cell).as_str(), "notvisibleindividually" | "1"));
        if !cells.is_published()?
            || !matches!(kind.as_str(), "simple" | "virtual" | "downloadable" | "configurable")
        {
            findings.not_offered += 1;
            return Ok(());
        }
        check_conditions(cells)?;
        let sku = cells.required(Column::Id, values::id)?;
        if kind == "configurable" {
            return if is_shown { self.read_configurable(cells, sku.into()) } else { Ok(()) };
        }
        let mut listing = cells.listing(sku, details(cells)?, findings)?;
        count_stock(cells, &mut listing)?;
        listing.needs_shipping = kind == "simple";
        if listing.files.is_empty() {
            listing.files = downloads(cells).unwrap_or_default();
        }
        let usual = listing.tax_class.take_if(|class| matches!(&**class, "taxable-goods" | "none" | "0"));
        listing.taxed = Taxed::from(usual.is_none_or(|class| &*class == "taxable-goods"));
        self.listings.push((cells.row.number, listing, is_shown));
        Ok(())
    }

    fn finish(&mut self, findings: &mut Findings) -> Vec<(usize, Listing)> {
        let mut offered = Vec::new();
        for (row, mut listing, is_shown) in std::mem::take(&mut self.listings) {
            let variant = &mut listing.variant;
            if let Some((product, details, options)) = self.variants.remove(&variant.id) {
                (variant.product_id, variant.details, variant.options) = (Some(product), details, options);
            } else if !is_shown {
                findings.not_offered += 1;
                continue;
            }
            offered.push((row, listing));
        }
        offered
    }
}
