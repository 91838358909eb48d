//! Builds listings from Shopify's product export. A product's first row describes it, and each later row adds a
//! variant, an image or both.

use std::collections::HashMap;
use std::sync::Arc;

use super::cells::{Cells, Reader};
use super::findings::Findings;
use super::inventory::Inventory;
use super::names::Column;
use super::values::{self, Read};
use crate::model::{Availability, Choice, ProductDetails};
use crate::products::Listing;

/// Shopify's placeholder option value for the only variant of a product that has no options.
const NO_OPTION: &str = "Default Title";

#[derive(Default)]
pub(super) struct Export {
    /// The index of each product in the `products` list, keyed by its handle (Shopify's URL name for a product).
    positions: HashMap<Arc<str>, usize>,
    products: Vec<Product>,
    /// The variants read so far, as (row number, index of the product in `products`, listing). Until `finish` runs, a
    /// listing's id is its SKU, or empty if it has none.
    variants: Vec<(usize, usize, Listing)>,
    /// The number of rows that use each SKU, for detecting shared SKUs. Unpublished and invalid rows count too, so that
    /// a variant's id stays the same when another row goes on or off sale.
    sku_uses: HashMap<String, usize>,
    inventory: Option<Inventory>,
}

struct Product {
    handle: Arc<str>,
    /// The product's details, or `None` if it is unpublished or a gift card. An error rejects all of its variants.
    details: Read<Option<Arc<ProductDetails>>>,
    option_names: Vec<String>,
    images: Vec<String>,
    tax_class: Option<Arc<str>>,
    shipping_class: Option<Arc<str>>,
}

impl Export {
    pub fn new(inventory: Option<Inventory>) -> Self {
        Self { inventory, ..Self::default() }
    }

    fn product(&mut self, cells: Cells) -> Read<usize> {
        let handle = cells.required(Column::ItemGroupId, values::id)?;
        if let Some(known) = self.positions.get(handle.as_str()) {
            return Ok(*known);
        }
        // Gift cards are not sold: only Shopify can issue their codes, so the buyer would get nothing.
        let is_offered =
            || Ok(cells.is_published()? && !cells.optional(Column::GiftCard, values::flag)?.unwrap_or(false));
        let details = is_offered().and_then(|is_offered: bool| {
            is_offered.then(|| cells.check_markets().and_then(|()| cells.details()).map(Arc::new)).transpose()
        });
        let option_names =
            cells.layout.options.iter().map(|[name, _]| cells.at(*name).unwrap_or("Option").into()).collect();
        let handle = Arc::<str>::from(handle);
        self.positions.insert(handle.clone(), self.products.len());
        let tax_class = cells.tax_class().filter(|_| is_the_products(cells, Column::TaxClass));
        let shipping_class = cells
            .text(Column::ShippingClass)
            .filter(|_| is_the_products(cells, Column::ShippingClass))
            .map(Into::into);
        self.products.push(Product {
            handle,
            details,
            option_names,
            images: Vec::new(),
            tax_class,
            shipping_class,
        });
        Ok(self.products.len() - 1)
    }
}

impl Reader for Export {
    fn read(&mut self, cells: Cells, findings: &mut Findings) -> Read<()> {
        if let Some(sku) = cells.text(Column::Id) {
            *self.sku_uses.entry(values::unescaped(sku).into()).or_default() += 1;
        }
        let position = self.product(cells)?;
        let Some(product) = self.products.get_mut(position) else { return Ok(()) };
        product.images.extend(cells.links(Column::AdditionalImageLink, findings));
        let labels = || cells.layout.options.iter().map(|[_, label]| cells.at(*label));
        let has_a_variant =
            [Column::Title, Column::Price, Column::Id].iter().any(|column| cells.text(*column).is_some());
        if !has_a_variant && labels().all(|label| label.is_none()) {
            return Ok(());
        }
        let Some(details) = product.details.clone()? else {
            findings.not_offered += 1;
            return Ok(());
        };
        let sku = cells.optional(Column::Id, |cell| values::id(values::unescaped(cell)))?;
        let mut listing = cells.listing(sku.unwrap_or_default(), details, findings)?;
        let counted =
            self.inventory.as_ref().map(|inventory| inventory.units(&product.handle, labels().flatten()));
        count_stock(cells, counted, &mut listing, findings)?;
        listing.needs_shipping = cells.optional(Column::RequiresShipping, values::flag)?.unwrap_or(true);
        listing.taxed = cells.optional(Column::Taxable, values::flag)?.unwrap_or(true).into();
        let chosen = product.option_names.iter().zip(labels());
        let chosen = chosen
            .filter_map(|(name, label)| Some(Choice::new(name, label.filter(|label| *label != NO_OPTION)?)));
        listing.tax_class = listing.tax_class.or_else(|| product.tax_class.clone());
        let variant = &mut listing.variant;
        variant.shipping_class = variant.shipping_class.take().or_else(|| product.shipping_class.clone());
        variant.product_id = Some(product.handle.clone());
        variant.options = chosen.collect();
        variant.image = cells.lenient(Column::ImageLink, values::link, findings).into_iter().next();
        self.variants.push((cells.row.number, position, listing));
        Ok(())
    }

    fn finish(&mut self, findings: &mut Findings) -> Vec<(usize, Listing)> {
        let with_images = |Product { details, images, .. }: Product| {
            Some(Arc::new(ProductDetails { images, ..ProductDetails::clone(&*details.ok()??) }))
        };
        let details: Vec<_> = std::mem::take(&mut self.products).into_iter().map(with_images).collect();
        let finished = |(row, product, mut listing): (usize, usize, Listing)| {
            let variant = &mut listing.variant;
            variant.details = details.get(product)?.clone()?;
            if self.sku_uses.get(&variant.id) != Some(&1) {
                let sku =
                    std::mem::replace(&mut variant.id, derived_id(&variant.product_id, &variant.options));
                if !sku.is_empty() {
                    findings.warn("sku", || {
                        format!("row {row} shares its SKU with another, so its id is {:?}", variant.id)
                    });
                }
            }
            Some((row, listing))
        };
        std::mem::take(&mut self.variants).into_iter().filter_map(finished).collect()
    }
}

/// Whether a column describes the whole product, as `Type` does. Shopify fills such a column only on the first row.
fn is_the_products(cells: Cells, column: Column) -> bool {
    let name = cells.layout.position(column).map_or("", |at| cells.layout.name(at));
    !name.contains("variant") && name != "tax_code"
}

/// Builds an id from the product handle and option values, for a variant whose SKU is missing or shared. Shopify allows
/// both, and itself identifies a variant by handle and options.
pub(super) fn derived_id(handle: &Option<Arc<str>>, options: &[Choice]) -> String {
    let labels = options.iter().map(|choice| choice.label.replace(' ', "-"));
    let id = handle.iter().map(|handle| handle.to_string()).chain(labels).collect::<Vec<_>>().join("_");
    if id.len() <= values::MAX_ID_BYTES { id } else { counterfoil_verify::jose::Digest::of(id).to_string() }
}

/// Sets a listing's stock and availability from its Shopify row. `counted` is the variant's units in Shopify's separate
/// inventory export: `None` if there is no such export, and `Some(None)` if the export lacks the variant.
fn count_stock(
    cells: Cells,
    counted: Option<Option<u64>>,
    listing: &mut Listing,
    findings: &mut Findings,
) -> Read<()> {
    let units = counted.unwrap_or(cells.optional(Column::InventoryQuantity, values::units)?);
    let is_tracked = match cells.has_column(Column::InventoryTracker) {
        true => cells.text(Column::InventoryTracker).is_some(),
        false => units.is_some(),
    };
    let sells_on = cells.optional(Column::Backorders, |cell| match values::word(cell).as_str() {
        "continue" => Ok(true),
        "deny" => Ok(false),
        _ => values::flag(cell).map_err(|_| "is not deny or continue".into()),
    })?;
    if is_tracked && counted.is_none() && !cells.has_column(Column::InventoryQuantity) {
        findings.warn("inventory", || {
            let why = "Shopify tracks its stock, and this export has no quantities, as with several locations. It has none to sell until catalog.inventory names Shopify's inventory export, or `counterfoil stock set` gives a count";
            format!("{}: {why}", cells.place())
        });
    }
    if is_tracked && sells_on == Some(true) {
        listing.variant.availability =
            if units > Some(0) { Availability::InStock } else { Availability::Backorder };
    } else if is_tracked {
        listing.stock_on_hand(Availability::InStock, units.or(Some(0)));
    }
    Ok(())
}
