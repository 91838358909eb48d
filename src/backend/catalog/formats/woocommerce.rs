//! Builds listings from WooCommerce's product export. A variation inherits missing values from its parent product,
//! whose row may come later in the file.

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::sync::Arc;

use counterfoil_verify::text::quoted;

use super::cells::{Cells, Reader};
use super::findings::Findings;
use super::names::Column;
use super::values::{self, Read};
use crate::model::{Availability, Category, Choice, ProductDetails, StockFigure};
use crate::products::{Listing, Taxed};

#[derive(Default)]
pub(super) struct Export {
    listings: Vec<(usize, Listing)>,
    /// The parent products (WooCommerce's "variable" products, which have variations), keyed both by SKU and by
    /// `id:<ID>`. `None` marks an unpublished product.
    parents: HashMap<String, Option<Arc<Parent>>>,
    variations: Vec<Variation>,
}

/// A WooCommerce variable product, with the values that its variations inherit.
struct Parent {
    id: Arc<str>,
    details: Arc<ProductDetails>,
    stock: Stock,
    order_sizes: (u32, u32),
    tax_class: Option<Arc<str>>,
    shipping_class: Option<Arc<str>>,
    weight: Option<NonZeroU64>,
    taxed: Taxed,
}

struct Variation {
    row: usize,
    parent: String,
    /// The listing and stock parsed from a product variation's own row, before it inherits values from its parent
    /// product. An error here is ignored if the parent is unpublished.
    own: Read<(Listing, Stock)>,
}

#[derive(Clone, Copy)]
struct Stock {
    status: Availability,
    units: Option<u64>,
    takes_backorders: bool,
}

impl Stock {
    fn read(cells: Cells) -> Read<Self> {
        let units = |cell: &str| if cell == "parent" { Ok(None) } else { values::units(cell).map(Some) };
        let backorders = |cell: &str| if cell == "notify" { Ok(true) } else { values::flag(cell) };
        Ok(Self {
            status: cells
                .optional(Column::Availability, values::availability)?
                .unwrap_or(Availability::InStock),
            units: cells.optional(Column::InventoryQuantity, units)?.flatten(),
            takes_backorders: cells.optional(Column::Backorders, backorders)?.unwrap_or(false),
        })
    }

    fn apply(self, listing: &mut Listing) {
        match self.units {
            Some(0) if self.takes_backorders => listing.stock_on_hand(Availability::Backorder, None),
            Some(_) if self.takes_backorders => listing.stock_on_hand(self.status, None),
            units => listing.stock_on_hand(self.status, units),
        }
    }
}

impl Reader for Export {
    fn read(&mut self, cells: Cells, findings: &mut Findings) -> Read<()> {
        let kinds = cells.required(Column::RowType, |cell| Ok(cell.to_lowercase()))?;
        let is = |kind: &str| kinds.split(',').any(|each| each.trim() == kind);
        let is_published = cells.is_published()?;
        let row = cells.row.number;
        // WooCommerce keeps a product's files after it stops being downloadable.
        let delivered = |listing: Listing| Listing {
            needs_shipping: !is("virtual"),
            files: if is("downloadable") { listing.files } else { Box::default() },
            ..listing
        };
        if is("variable") {
            let parent = is_published.then(|| parent(cells, findings).map(Arc::new)).transpose()?;
            let by_id = cells.text(Column::RowId).map(|id| format!("id:{id}"));
            let names =
                cells.text(Column::Id).map(|sku| values::unescaped(sku).into()).into_iter().chain(by_id);
            self.parents.extend(names.map(|name| (name, parent.clone())));
        } else if !is_published || is("grouped") || is("external") {
            findings.not_offered += 1;
        } else if is("variation") {
            let parent =
                cells.required(Column::ItemGroupId, |cell| Ok(values::unescaped(cell).to_owned()))?;
            let own = variation(cells, findings).map(|(listing, stock)| (delivered(listing), stock));
            self.variations.push(Variation { row, parent, own });
        } else if is("simple") {
            let mut listing = cells.listing(id(cells)?, details(cells, findings)?, findings)?;
            Stock::read(cells)?.apply(&mut listing);
            listing.taxed = taxed(cells)?;
            self.listings.push((row, delivered(listing)));
        } else {
            return Err(cells.fault(
                Column::RowType,
                &format!("{} cannot be sold here; only simple and variable products can", quoted(&kinds)),
            ));
        }
        Ok(())
    }

    fn finish(&mut self, findings: &mut Findings) -> Vec<(usize, Listing)> {
        for Variation { row, parent: name, own } in std::mem::take(&mut self.variations) {
            match (self.parents.get(&name), own) {
                (Some(None), _) => findings.not_offered += 1,
                (_, Err(fault)) => findings.fault(fault),
                (None, _) => findings.fault(format!(
                    "row {row}, column parent: {} is not a variable product that could be read; export it too, or mend its row",
                    quoted(&name)
                )),
                (Some(Some(parent)), Ok((listing, stock))) => self.listings.push((row, parent.adopt(listing, stock))),
            }
        }
        self.listings.sort_by_key(|(row, _)| *row);
        std::mem::take(&mut self.listings)
    }
}

impl Parent {
    fn adopt(&self, mut listing: Listing, own: Stock) -> Listing {
        if own.units.is_none() && self.stock.units.is_some() {
            self.stock.apply(&mut listing);
            listing.stock_pool = (listing.stock != StockFigure::Unlimited).then(|| self.id.clone());
        } else {
            own.apply(&mut listing);
        }
        if listing.tax_class.as_deref() == Some("parent") {
            listing.tax_class.clone_from(&self.tax_class);
        }
        let variant = &mut listing.variant;
        variant.shipping_class = variant.shipping_class.take().or_else(|| self.shipping_class.clone());
        let name = std::mem::replace(&mut variant.details, self.details.clone());
        // If the export has no attribute columns, take the option from the variation's name.
        let label = name.title.strip_prefix(&self.details.title).and_then(|rest| rest.strip_prefix(" - "));
        if let Some(label) = label.filter(|_| variant.options.is_empty()) {
            variant.options.push(Choice::new("Option", label));
        }
        variant.product_id = Some(self.id.clone());
        Listing {
            weight: listing.weight.or(self.weight),
            taxed: self.taxed,
            order_sizes: self.order_sizes,
            ..listing
        }
    }
}

fn id(cells: Cells) -> Read<String> {
    let read = |cell: &str| values::id(values::unescaped(cell));
    let id = cells.optional(Column::Id, read)?.or(cells.optional(Column::RowId, read)?);
    // An export with neither column has only the name to tell its products apart.
    let by_name = || {
        cells
            .text(Column::Title)
            .filter(|_| !cells.has_column(Column::Id) && !cells.has_column(Column::RowId))
    };
    let id = id.or_else(|| values::id(&values::tax_class(by_name()?)).ok());
    id.ok_or_else(|| format!("{} has neither a SKU nor an ID", cells.place()))
}

fn taxed(cells: Cells) -> Read<Taxed> {
    let read = |cell: &str| match values::word(cell).as_str() {
        "taxable" => Ok(Taxed::Wholly),
        "shipping" => Ok(Taxed::OnlyItsShipping),
        "none" => Ok(Taxed::Never),
        _ => Err("is not taxable, shipping or none".into()),
    };
    Ok(cells.optional(Column::Taxable, read)?.unwrap_or(Taxed::Wholly))
}

/// Returns the row's description as plain text. WooCommerce exports a line break as a literal `\n`.
fn description(cells: Cells) -> Option<String> {
    values::description(&cells.text(Column::Description)?.replace("\\n", "\n"))
}

fn details(cells: Cells, findings: &mut Findings) -> Read<Arc<ProductDetails>> {
    let details = cells.details()?;
    // Categories are separated by commas, and a comma inside a name is escaped as `\,`.
    let split = |Category { value, taxonomy }: &Category| {
        let names = value.replace("\\,", "\0");
        let category = |name: &str| Category { value: name.trim().replace('\0', ","), taxonomy: *taxonomy };
        names.split(',').map(category).collect::<Vec<_>>()
    };
    Ok(Arc::new(ProductDetails {
        description: description(cells),
        categories: details.categories.iter().flat_map(split).collect(),
        images: cells.links(Column::ImageLink, findings),
        ..details
    }))
}

fn parent(cells: Cells, findings: &mut Findings) -> Read<Parent> {
    cells.check_unread(None)?;
    Ok(Parent {
        order_sizes: cells.order_sizes()?,
        id: id(cells)?.into(),
        details: details(cells, findings)?,
        stock: Stock::read(cells)?,
        tax_class: cells.tax_class(),
        shipping_class: cells.text(Column::ShippingClass).map(Into::into),
        weight: cells.weight(findings),
        taxed: taxed(cells)?,
    })
}

fn variation(cells: Cells, findings: &mut Findings) -> Read<(Listing, Stock)> {
    let name = ProductDetails {
        title: cells.optional(Column::Title, values::title)?.unwrap_or_default(),
        ..Default::default()
    };
    let mut listing = cells.listing(id(cells)?, name.into(), findings)?;
    let variant = &mut listing.variant;
    variant.description = description(cells);
    variant.image = cells.links(Column::ImageLink, findings).into_iter().next();
    for [name, label] in &cells.layout.options {
        match (cells.at(*name), cells.at(*label)) {
            (Some(name), Some(label)) => {
                variant.options.push(Choice::new(name, &values::unescaped(label).replace("\\,", ",")))
            }
            (Some(name), None) => {
                let place = cells.place();
                let name = quoted(name);
                return Err(format!(
                    "{place} is for any {name}, so its orders would not say which; make a variation for each"
                ));
            }
            (None, _) => {}
        }
    }
    Ok((listing, Stock::read(cells)?))
}
