//! Builds listings from a Google Merchant Center feed, including the columns that Meta, OpenAI and Counterfoil add.
//! Each row is one variant.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use counterfoil_verify::money::Money;

use super::cells::{Cells, Reader};
use super::dates;
use super::findings::Findings;
use super::names::Column;
use super::values::{self, Read};
use crate::backend::catalog::price;
use crate::model::{Availability, Choice, ProductDetails};
use crate::products::Listing;

const ALWAYS_OPTIONS: [(Column, &str); 2] = [(Column::Color, "Color"), (Column::Size, "Size")];
/// The feed columns that become variant options only if their values differ between a product's variants, as (column,
/// option name) pairs.
const OPTIONS_IF_THEY_DIFFER: [(Column, &str); 4] = [
    (Column::Material, "Material"),
    (Column::Pattern, "Pattern"),
    (Column::Gender, "Gender"),
    (Column::AgeGroup, "Age group"),
];

#[derive(Default)]
pub(super) struct Feed {
    listings: Vec<(usize, Listing)>,
}

impl Feed {
    /// Reads a row's product details. If they equal the previous listing's details, the two share one allocation.
    fn details(&self, cells: Cells, has_options: bool, findings: &mut Findings) -> Read<Arc<ProductDetails>> {
        let mut details = cells.details()?;
        if let Some(title) = cells.optional(Column::ItemGroupTitle, values::title)?.filter(|_| has_options) {
            details.title = title;
        }
        details.notices = cells.each(Column::ConsumerNotice, notice).collect::<Read<_>>()?;
        details.images = cells.links(Column::AdditionalImageLink, findings);
        let previous = self.listings.last().map(|(_, listing)| &listing.variant.details);
        Ok(previous.filter(|previous| ***previous == details).cloned().unwrap_or_else(|| details.into()))
    }
}

fn count_stock(cells: Cells, listing: &mut Listing) -> Read<()> {
    let stated = cells.optional(Column::Availability, values::availability)?.unwrap_or(Availability::InStock);
    let counts = cells
        .each(Column::InventoryQuantity, values::units)
        .chain(cells.each(Column::Quantity, values::units));
    listing.stock_on_hand(stated, counts.collect::<Read<Vec<_>>>()?.into_iter().min());
    Ok(())
}

impl Reader for Feed {
    fn read(&mut self, cells: Cells, findings: &mut Findings) -> Read<()> {
        if !is_offered(cells)? {
            findings.not_offered += 1;
            return Ok(());
        }
        let id = cells.required(Column::Id, values::id)?;
        let mut options = options(cells)?;
        let mut listing = cells.listing(id, self.details(cells, !options.is_empty(), findings)?, findings)?;
        check_whole_price(cells, listing.variant.price)?;
        count_stock(cells, &mut listing)?;
        listing.expires_at = cells.optional(Column::ExpirationDate, |cell| dates::end(cell, cells.rules))?;
        listing.needs_shipping =
            cells.optional(Column::RequiresShipping, values::flag)?.unwrap_or(listing.files.is_empty())
                && !cells.optional(Column::IsDigital, values::flag)?.unwrap_or(false);
        listing.taxed = cells.optional(Column::Taxable, values::flag)?.unwrap_or(true).into();
        listing.alias = cells.optional(Column::MerchantItemId, values::id)?.map(Into::into);
        let variant = &mut listing.variant;
        variant.allows_native_checkout =
            !cells.each(Column::EnableCheckout, checkout_flag).any(|flag| flag == Ok(false));
        variant.product_id = cells.optional(Column::ItemGroupId, values::id)?.map(Into::into);
        variant.link = cells.lenient(Column::Link, values::link, findings).into_iter().next();
        variant.image = cells.lenient(Column::ImageLink, values::link, findings).into_iter().next();
        options.shrink_to_fit();
        variant.options = options;
        self.listings.push((cells.row.number, listing));
        Ok(())
    }

    fn finish(&mut self, _: &mut Findings) -> Vec<(usize, Listing)> {
        let is_optional =
            |choice: &Choice| OPTIONS_IF_THEY_DIFFER.iter().any(|(_, name)| *name == choice.name);
        let mut labels = HashMap::new();
        let mut differing = HashSet::new();
        for (_, Listing { variant, .. }) in &self.listings {
            for Choice { name, label } in variant.options.iter().filter(|choice| is_optional(choice)) {
                if *labels.entry((variant.product_id(), name)).or_insert(label) != label {
                    differing.insert((variant.product_id().to_owned(), name.clone()));
                }
            }
        }
        for (_, Listing { variant, .. }) in &mut self.listings {
            let mut options = std::mem::take(&mut variant.options);
            options.retain(|choice| {
                !is_optional(choice)
                    || differing.contains(&(variant.product_id().into(), choice.name.clone()))
            });
            variant.options = options;
        }
        std::mem::take(&mut self.listings)
    }
}

fn is_offered(cells: Cells) -> Read<bool> {
    let is_published = cells.is_published()?;
    // If the feed has this column, Google and OpenAI both treat a blank cell as false.
    let flags = cells.each(Column::EnableCheckout, checkout_or_cart_flag).collect::<Read<Vec<_>>>()?;
    let is_open = !flags.contains(&false) && flags.is_empty() != cells.has_column(Column::EnableCheckout);
    Ok(is_published && is_open)
}

/// Parses whether a feed row allows checkout through an agent. In Google's two-part `checkout:cart` value, only the
/// first part is read, so `FALSE:TRUE` is false.
fn checkout_flag(cell: &str) -> Read<bool> {
    values::flag(cell.split(':').next().unwrap_or(cell))
}

fn checkout_or_cart_flag(cell: &str) -> Read<bool> {
    let cart = cell.split_once(':').is_some_and(|(_, cart)| values::flag(cart.trim()) == Ok(true));
    Ok(checkout_flag(cell)? || cart)
}

/// Parses a consumer notice that the buyer must see, and removes Google's type prefix, such as `safety_warning:`.
fn notice(cell: &str) -> Read<String> {
    let types = ["legal_disclaimer:", "safety_warning:", "prop_65:"];
    let text = types.iter().find_map(|kind| cell.strip_prefix(kind)).unwrap_or(cell);
    values::description(text.trim_matches(['"', ' '])).ok_or_else(|| "has no text for the buyer".into())
}

fn options(cells: Cells) -> Read<Vec<Choice>> {
    let named = ALWAYS_OPTIONS.iter().chain(&OPTIONS_IF_THEY_DIFFER);
    let named = named.filter_map(|(column, name)| Some(Choice::new(name, cells.text(*column)?)));
    let numbered = cells
        .layout
        .options
        .iter()
        .filter_map(|[name, label]| Some(Choice::new(cells.at(*name)?, cells.at(*label)?)));
    let listed = cells.each(Column::VariantOption, listed_options).collect::<Read<Vec<_>>>()?;
    let mut options = Vec::<Choice>::new();
    for choice in named.chain(listed.into_iter().flatten()).chain(numbered) {
        if options.iter().all(|known| !known.name.eq_ignore_ascii_case(&choice.name)) {
            options.push(choice);
        }
    }
    Ok(options)
}

/// Parses a variant's options from OpenAI's JSON object, or from Meta's and Google's `Scent:Fruity, Flavor:Lime` form.
fn listed_options(cell: &str) -> Read<Vec<Choice>> {
    const MAX_OPTIONS: usize = 64;
    let choices = if cell.starts_with('{') {
        let members = serde_json::from_str::<BTreeMap<String, serde_json::Value>>(cell).ok();
        let label = |value: &serde_json::Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        members.map(|members| members.iter().map(|(name, value)| Choice::new(name, &label(value))).collect())
    } else {
        cell.split(',')
            .map(|pair| pair.split_once(':').map(|(name, label)| Choice::new(name, label)))
            .collect()
    };
    choices
        .filter(|choices: &Vec<_>| choices.len() <= MAX_OPTIONS)
        .ok_or_else(|| "is not options such as Scent:Fruity, Flavor:Lime".into())
}

/// Rejects a row that is a subscription, or whose `price` is only a down payment on installments. The later payments
/// could never be charged.
fn check_whole_price(cells: Cells, price: Money) -> Read<()> {
    cells.optional(Column::SubscriptionCost, |_| {
        Err::<(), _>("is a subscription, which cannot be sold here".into())
    })?;
    let check = |cell: &str| {
        let mut parts = cell.split(':').map(str::trim);
        let months = price::count(parts.next().unwrap_or_default())?;
        let total =
            price::parse(parts.next().unwrap_or_default(), cells.currency)?.minor().saturating_mul(months);
        // Interest is assumed never to double a price, so a price under half the total is a down payment.
        (price.minor() >= total / 2)
            .then_some(())
            .ok_or_else(|| "comes to far more than the price, so that is only a down payment".into())
    };
    cells.optional(Column::Installment, check).map(drop)
}
