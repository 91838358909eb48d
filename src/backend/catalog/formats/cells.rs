//! Access to a catalog row's cells by column, and the parsing that all formats share.

use std::num::NonZeroU64;
use std::sync::Arc;

use counterfoil_verify::money::{Currency, Money};
use counterfoil_verify::text::quoted;
use jiff::Timestamp;

use super::columns::Layout;
use super::dates;
use super::findings::Findings;
use super::names::{Column, Format};
use super::rules::ReadingRules;
use super::table::Row;
use super::values::{self, Read};
use crate::backend::catalog::{price, weight};
use crate::model::{Category, ProductDetails, Taxonomy};
use crate::products::{Listing, SalePrice};

/// One catalog row, with its cells accessible by column. Its methods return errors as complete messages that include
/// the row's location.
#[derive(Clone, Copy)]
pub(super) struct Cells<'a> {
    pub row: &'a Row,
    pub layout: &'a Layout,
    pub noun: &'static str,
    pub currency: Currency,
    pub rules: &'a ReadingRules,
}

impl<'a> Cells<'a> {
    pub fn at(&self, position: usize) -> Option<&'a str> {
        self.row.cell(position)
    }

    /// Returns this row's non-blank cells for a column, as (position in the row, text) pairs. There can be several,
    /// because a file may repeat a column.
    fn filled(&self, column: Column) -> impl Iterator<Item = (usize, &'a str)> {
        self.layout.positions(column).iter().filter_map(|at| Some((*at, self.at(*at)?)))
    }

    pub fn texts(&self, column: Column) -> impl Iterator<Item = &'a str> {
        self.filled(column).map(|(_, cell)| cell)
    }

    pub fn text(&self, column: Column) -> Option<&'a str> {
        self.texts(column).next()
    }

    pub fn has_column(&self, column: Column) -> bool {
        self.layout.position(column).is_some()
    }

    pub fn place(&self) -> String {
        format!("{} {}", self.noun, self.row.number)
    }

    pub fn fault(&self, column: Column, why: &str) -> String {
        format!(
            "{}, column {}: {why}",
            self.place(),
            self.layout.position(column).map_or("", |at| self.layout.name(at))
        )
    }

    /// Parses each of this row's non-blank cells for a column with `read`, and adds the location to any error.
    pub fn each<T>(&self, column: Column, read: impl Fn(&str) -> Read<T>) -> impl Iterator<Item = Read<T>> {
        self.filled(column).map(move |(at, cell)| {
            read(cell).map_err(|why| {
                format!("{}, column {}: {} {why}", self.place(), self.layout.name(at), quoted(cell))
            })
        })
    }

    pub fn optional<T>(&self, column: Column, read: impl Fn(&str) -> Read<T>) -> Read<Option<T>> {
        self.each(column, read).next().transpose()
    }

    pub fn required<T>(&self, column: Column, read: impl Fn(&str) -> Read<T>) -> Read<T> {
        self.optional(column, read)?
            .ok_or_else(|| self.fault(column, "it is empty; fill it in, or remove the row"))
    }

    /// Parses this row's cells for a column that only describes the product, such as an image link. An invalid value is
    /// dropped with a warning, and the product stays on sale.
    pub fn lenient<T>(
        &self,
        column: Column,
        read: impl Fn(&str) -> Read<T>,
        findings: &mut Findings,
    ) -> Vec<T> {
        let mut warn = |fault| findings.warn(column.into(), || format!("{fault}, so it is left out"));
        self.each(column, read).filter_map(|value| value.map_err(&mut warn).ok()).collect()
    }

    /// Whether all of the row's status cells allow the product to be sold.
    pub fn is_published(&self) -> Read<bool> {
        let cells =
            [Column::Status, Column::EnableSearch].map(|column| self.each(column, values::is_published));
        cells.into_iter().flatten().try_fold(true, |all, each| Ok(all & each?))
    }

    pub fn links(&self, column: Column, findings: &mut Findings) -> Vec<String> {
        self.lenient(column, values::links, findings).concat()
    }

    pub fn gtin(&self, findings: &mut Findings) -> Option<String> {
        self.lenient(Column::Gtin, values::gtin, findings).into_iter().next()
    }

    /// Returns the row's weight in micrograms. Its unit is in the cell, ends the column's name, or is configured. Zero
    /// means that none was entered, and so does a number with no unit, since a guess could undercharge for shipping.
    pub fn weight(&self, findings: &mut Findings) -> Option<NonZeroU64> {
        let (at, cell) = self.filled(Column::Weight).next()?;
        let unit = self
            .layout
            .name(at)
            .rsplit('_')
            .next()
            .and_then(|unit| unit.parse().ok())
            .or(self.rules.weight_unit);
        unit.map(drop).or(cell.contains(char::is_alphabetic).then_some(()))?;
        // Shopify converts pounds to grams itself, so its 453.592 has decimals.
        let groupers: &[char] = if self.layout.format == Format::Shopify { &[','] } else { &[',', '.'] };
        let read = |cell: &str| weight::micrograms(cell, unit, groupers);
        NonZeroU64::new(self.lenient(Column::Weight, read, findings).into_iter().next()?)
    }

    /// Returns the cell of a column that only one format has, and that cannot be mapped.
    pub fn named(&self, name: &str) -> Option<&'a str> {
        self.at(self.layout.names.iter().position(|found| found == name)?)
    }

    pub fn tax_class(&self) -> Option<Arc<str>> {
        self.text(Column::TaxClass).map(|class| values::tax_class(class).into())
    }

    pub fn details(&self) -> Read<ProductDetails> {
        let categories = |column, taxonomy| {
            self.texts(column)
                .map(move |value| Category { value: crate::products::html::plain(value).into(), taxonomy })
        };
        Ok(ProductDetails {
            title: self.required(Column::Title, values::title)?,
            description: self.text(Column::Description).and_then(values::description),
            brand: self.text(Column::Brand).and_then(values::description),
            // A rating that cannot be read counts as none, so an intent that limits it goes back to the person.
            rating: self.text(Column::Rating).and_then(|cell| cell.replace(',', ".").parse().ok()),
            categories: categories(Column::GoogleProductCategory, Taxonomy::GoogleProductCategory)
                .chain(categories(Column::ProductType, Taxonomy::Merchant))
                .collect(),
            tags: self.text(Column::Tags).and_then(values::description),
            images: Vec::new(),
            notices: Vec::new(),
        })
    }

    /// Builds a listing (a product variant for sale) from the row's prices, quantity limits, barcode (GTIN) and tax
    /// class. The listing starts with unlimited stock.
    pub fn listing(
        &self,
        id: String,
        details: Arc<ProductDetails>,
        findings: &mut Findings,
    ) -> Read<Listing> {
        let code = self.currency.code();
        self.optional(Column::Currency, |cell| {
            match cell.eq_ignore_ascii_case(code) || cell == self.currency.symbol() {
                true => Ok(()),
                false => Err(format!("is not {code}, the shop's currency; nothing is converted")),
            }
        })?;
        let money = |cell: &str| price::parse(cell, self.currency);
        let price = self.required(Column::Price, |cell| match money(cell)? {
            price if price.minor() == 0 => Err("is zero; give a price, or remove the row".into()),
            price => Ok(price),
        })?;
        self.check_unread(Some(price))?;
        let mut listing = Listing::new(id, details, price);
        listing.order_sizes = self.order_sizes()?;
        listing.variant.list_price =
            self.optional(Column::ListPrice, money)?.filter(|list| list.minor() > price.minor());
        listing.variant.gtin = self.gtin(findings);
        listing.variant.shipping_class = self.text(Column::ShippingClass).map(Into::into);
        listing.weight = self.weight(findings);
        listing.files = self.texts(Column::DownloadLink).map(Into::into).collect();
        listing.tax_class = self.tax_class();
        listing.sale = match self.optional(Column::SalePrice, money)? {
            Some(sale) if (1..price.minor()).contains(&sale.minor()) => Some(self.sale(sale)?.into()),
            Some(sale) if sale != price => {
                let why = "it is zero or above the price, so the price is charged";
                findings.warn("sale_price", || self.fault(Column::SalePrice, why));
                None
            }
            _ => None,
        };
        Ok(listing)
    }

    /// Fails if the row has a value in an unrecognized column that might affect its price, stock or visibility.
    pub fn check_unread(&self, price: Option<Money>) -> Read<()> {
        self.check_columns(price, "")
    }

    fn check_columns(&self, price: Option<Money>, prefix: &str) -> Read<()> {
        let filled =
            self.layout.in_doubt.iter().filter_map(|at| Some((self.layout.name(*at), self.at(*at)?)));
        for (name, cell) in filled.filter(|(name, _)| name.starts_with(prefix)) {
            // Shopify repeats these columns for each market. They are harmless if they agree with the main values.
            let says_the_same = (name.starts_with("included_") && values::flag(cell) == Ok(true))
                || (name.starts_with("price_") && price::parse(cell, self.currency).ok() == price);
            if !says_the_same {
                return Err(format!(
                    "{}, column {name}: {} may bear on price, stock or what is offered, and is not read; say what it means under [catalog.columns], or add {name:?} to catalog.ignore_columns",
                    self.place(),
                    quoted(cell)
                ));
            }
        }
        Ok(())
    }

    /// Fails if one of Shopify's per-market `included_` columns has a value other than true. Shopify sets these only on
    /// a product's first row, and they apply to all its variants.
    pub fn check_markets(&self) -> Read<()> {
        self.check_columns(None, "included_")
    }

    pub fn order_sizes(&self) -> Read<(u32, u32)> {
        let units = |column| {
            Ok::<_, String>(
                self.optional(column, values::units)?
                    .and_then(|units| u32::try_from(units).ok())
                    .filter(|units| *units > 0),
            )
        };
        let one_only =
            self.optional(Column::SoldIndividually, values::flag)?.filter(|is_set| *is_set).map(|_| 1);
        Ok((
            units(Column::MinimumOrderQuantity)?.unwrap_or(1),
            one_only.or(units(Column::MaximumOrderQuantity)?).unwrap_or(u32::MAX),
        ))
    }

    fn sale(&self, price: Money) -> Read<SalePrice> {
        let (from, until) =
            match self.optional(Column::SalePriceEffectiveDate, |cell| dates::period(cell, self.rules))? {
                Some(period) => period,
                None => (
                    self.optional(Column::SalePriceStartDate, |cell| dates::start(cell, self.rules))?
                        .unwrap_or(Timestamp::MIN),
                    self.optional(Column::SalePriceEndDate, |cell| dates::end(cell, self.rules))?
                        .unwrap_or(Timestamp::MAX),
                ),
            };
        if until < from {
            return Err(self.fault(Column::SalePrice, "the sale ends before it starts"));
        }
        Ok(SalePrice { price, from, until })
    }
}

/// Converts the rows of one catalog format into listings.
pub(super) trait Reader {
    /// Reads one catalog row. An error excludes this row's product from sale, and the other rows are still read.
    fn read(&mut self, cells: Cells, findings: &mut Findings) -> Read<()>;

    /// Returns all the product listings as (row number, listing) pairs. Call it after the last row has been read.
    fn finish(&mut self, findings: &mut Findings) -> Vec<(usize, Listing)>;
}
