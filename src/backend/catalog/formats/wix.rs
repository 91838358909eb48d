//! Builds listings from Wix's product export. A `Product` row is followed by its `Variant` rows. In the older export a
//! variant has a surcharge, and in the newer one its own price.

use std::sync::Arc;

use counterfoil_verify::money::Money;
use unicode_normalization::UnicodeNormalization as _;

use super::cells::{Cells, Reader};
use super::findings::Findings;
use super::names::Column;
use super::values::{self, Read};
use crate::backend::catalog::percent::Percent;
use crate::backend::catalog::price;
use crate::model::{Availability, Category, Choice, ProductDetails};
use crate::products::Listing;

/// Where Wix serves the pictures that its export names by their ids.
const MEDIA: &str = "https://static.wixstatic.com/media/";

#[derive(Default)]
pub(super) struct Export {
    listings: Vec<(usize, Listing)>,
    product: Option<Product>,
}

struct Product {
    handle: Arc<str>,
    row: usize,
    /// What its variants share, or `None` if it is hidden. An error rejects its variants too.
    shared: Read<Option<Shared>>,
    has_variant_rows: bool,
    variants: Vec<(usize, Listing)>,
}

struct Shared {
    details: ProductDetails,
    /// The product as it sells without variants, before its discount.
    alone: Read<Listing>,
    discount: Discount,
    option_names: Vec<Option<String>>,
    weight: Option<std::num::NonZeroU64>,
    tax_class: Option<Arc<str>>,
    shipping_class: Option<Arc<str>>,
}

#[derive(Clone, Copy)]
enum Discount {
    Percent(Percent),
    Amount(u64),
}

impl Discount {
    fn read(cells: Cells) -> Read<Self> {
        let read = |cell: &str| match cells.text(Column::DiscountMode).map(values::word).as_deref() {
            Some("percent") => {
                Percent::read(cell, "").map(Self::Percent).map_err(|_| "is not a percentage".into())
            }
            mode => match price::parse(cell, cells.currency)?.minor() {
                minor if minor == 0 || mode == Some("amount") => Ok(Self::Amount(minor)),
                _ => Err("needs the discountMode PERCENT or AMOUNT".into()),
            },
        };
        Ok(cells.optional(Column::DiscountValue, read)?.unwrap_or(Self::Amount(0)))
    }

    fn apply(self, mut listing: Listing, row: usize) -> Read<Listing> {
        let variant = &mut listing.variant;
        let full = variant.price;
        let off = match self {
            Self::Percent(percent) => percent.of(full.minor()),
            Self::Amount(amount) => amount,
        };
        let left = full.minor().checked_sub(off).filter(|left| *left > 0);
        variant.price = left.and_then(|left| Money::new(left, full.currency()).ok()).ok_or(format!(
            "row {row}: nothing is left of its price; lower the discount, or remove the row"
        ))?;
        variant.list_price = variant.list_price.or((off > 0).then_some(full));
        Ok(listing)
    }
}

fn count_stock(cells: Cells, mut listing: Listing) -> Read<Listing> {
    let read = |cell: &str| {
        let counted = values::units(cell).map(|units| (Availability::InStock, Some(units)));
        let stated = counted.or_else(|_| values::availability(cell).map(|stated| (stated, None)));
        stated.map_err(|_| "is not a count, InStock or OutOfStock".into())
    };
    if let Some((stated, units)) = cells.optional(Column::InventoryQuantity, read)? {
        listing.stock_on_hand(stated, units);
    }
    Ok(listing)
}

fn pictures(cells: Cells) -> impl Iterator<Item = String> {
    let named = cells.text(Column::AdditionalImageLink).unwrap_or_default().split(';').map(str::trim);
    let link = |name: &str| values::link(name).or_else(|_| values::link(&format!("{MEDIA}{name}"))).ok();
    named.filter(|name| !name.is_empty()).filter_map(link)
}

impl Shared {
    fn read(cells: Cells, handle: &str, findings: &mut Findings) -> Read<Self> {
        let is_asked = |(at, name): (usize, &String)| {
            name.contains("mandatory") && cells.at(at).map(values::flag) == Some(Ok(true))
        };
        if cells.layout.names.iter().enumerate().any(is_asked) {
            return Err(format!(
                "{} needs a text or a choice from the buyer, which an order here cannot carry",
                cells.place()
            ));
        }
        cells.check_unread(None)?;
        let details = cells.details()?;
        let split = |Category { value, taxonomy }: &Category| {
            value
                .split(';')
                .map(|name| Category { value: name.trim().into(), taxonomy: *taxonomy })
                .collect::<Vec<_>>()
        };
        let id = cells.optional(Column::Id, values::id)?.unwrap_or(handle.into());
        Ok(Self {
            alone: cells
                .listing(id, Arc::default(), findings)
                .and_then(|listing| count_stock(cells, listing)),
            discount: Discount::read(cells)?,
            weight: cells.weight(findings),
            tax_class: cells.tax_class(),
            shipping_class: cells.text(Column::ShippingClass).map(Into::into),
            option_names: cells
                .layout
                .options
                .iter()
                .map(|[name, _]| cells.at(*name).map(Into::into))
                .collect(),
            details: ProductDetails {
                categories: details.categories.iter().flat_map(split).collect(),
                images: pictures(cells).collect(),
                ..details
            },
        })
    }

    fn variant(&self, cells: Cells, handle: &Arc<str>, findings: &mut Findings) -> Read<Listing> {
        // The older export writes a color as its value and its name, as in `#ffc0cb:Pink`.
        let label = |at| {
            cells.at(at).map(|cell| {
                cell.split_once(':')
                    .filter(|_| cell.starts_with(['#']) || cell.starts_with("rgb"))
                    .map_or(cell, |(_, name)| name)
            })
        };
        let named = self.option_names.iter().zip(&cells.layout.options);
        let options: Vec<_> =
            named.filter_map(|(name, [_, at])| Some(Choice::new(name.as_ref()?, label(*at)?))).collect();
        let product_id = Some(handle.clone());
        let id = cells
            .optional(Column::Id, values::id)?
            .unwrap_or_else(|| super::shopify::derived_id(&product_id, &options));
        let mut listing = match cells.text(Column::Price) {
            Some(_) => cells.listing(id, Arc::default(), findings)?,
            None => {
                cells.check_unread(None)?;
                let base = self.alone.as_ref().map_err(Clone::clone)?.variant.price;
                let price = cells.optional(Column::Surcharge, |cell| surcharged(base, cell))?.unwrap_or(base);
                let mut listing = Listing::new(id, Arc::default(), price);
                (listing.weight, listing.tax_class) = (cells.weight(findings), cells.tax_class());
                listing.variant.shipping_class = cells.text(Column::ShippingClass).map(Into::into);
                listing
            }
        };
        listing.weight = listing.weight.or(self.weight);
        listing.tax_class = listing.tax_class.or(self.tax_class.clone());
        listing.variant.shipping_class = listing.variant.shipping_class.or(self.shipping_class.clone());
        (listing.variant.product_id, listing.variant.options) = (product_id, options);
        self.discount.apply(count_stock(cells, listing)?, cells.row.number)
    }
}

fn surcharged(base: Money, cell: &str) -> Read<Money> {
    let less = values::unescaped(cell).strip_prefix(['-', '−']);
    let change = price::parse(less.unwrap_or(cell), base.currency())?.minor();
    let minor = if less.is_some() { base.minor().saturating_sub(change) } else { base.minor() + change };
    Money::new(minor, base.currency()).map_err(|_| "is too large".into())
}

impl Export {
    /// Lists the variants of the product that has just ended, or else the product by itself.
    fn end_product(&mut self, findings: &mut Findings) {
        let Some(Product { shared: Ok(Some(shared)), row, has_variant_rows, mut variants, .. }) =
            self.product.take()
        else {
            return;
        };
        if !has_variant_rows {
            match shared.alone.and_then(|listing| shared.discount.apply(listing, row)) {
                _ if shared.option_names.iter().any(Option::is_some) => findings.fault(format!(
                    "row {row} has options and no variant rows, so its orders would not say which; turn on its variants in Wix"
                )),
                Ok(listing) => variants.push((row, listing)),
                Err(fault) => findings.fault(fault),
            }
        }
        let details = Arc::new(shared.details);
        variants.iter_mut().for_each(|(_, listing)| listing.variant.details = details.clone());
        self.listings.extend(variants);
    }
}

impl Reader for Export {
    fn read(&mut self, cells: Cells, findings: &mut Findings) -> Read<()> {
        let handle = cells.required(Column::ItemGroupId, values::id)?;
        let kind = cells.required(Column::RowType, |cell| match values::word(cell) {
            kind if matches!(kind.as_str(), "product" | "variant" | "media") => Ok(kind),
            _ => Err("is not Product, Variant or Media".into()),
        })?;
        if kind == "product" {
            self.end_product(findings);
            let shared = cells
                .is_published()
                .and_then(|is_shown| is_shown.then(|| Shared::read(cells, &handle, findings)).transpose());
            let outcome = shared
                .as_ref()
                .map(|shared| findings.not_offered += usize::from(shared.is_none()))
                .map_err(Clone::clone);
            let row = cells.row.number;
            self.product = Some(Product {
                handle: handle.into(),
                row,
                shared,
                has_variant_rows: false,
                variants: Vec::new(),
            });
            return outcome;
        }
        let product = self.product.as_mut().filter(|product| product.handle.nfc().eq(handle.nfc()));
        let product = product
            .ok_or_else(|| cells.fault(Column::ItemGroupId, "its Product row must come just before it"))?;
        if kind == "media" {
            product
                .shared
                .iter_mut()
                .flatten()
                .for_each(|shared| shared.details.images.extend(pictures(cells)));
            return Ok(());
        }
        product.has_variant_rows = true;
        match product.shared.as_ref().map_err(Clone::clone)? {
            Some(shared) if cells.is_published()? => {
                product.variants.push((cells.row.number, shared.variant(cells, &product.handle, findings)?))
            }
            _ => findings.not_offered += 1,
        }
        Ok(())
    }

    fn finish(&mut self, findings: &mut Findings) -> Vec<(usize, Listing)> {
        self.end_product(findings);
        std::mem::take(&mut self.listings)
    }
}
