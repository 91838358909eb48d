//! The `catalog check` command, which prints what the seller would read from a product export or feed.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use jiff::Timestamp;
use serde_json::json;

use super::progress::Progress;
use super::{Common, Ending, plain};
use crate::app;
use crate::backend::catalog::{self, Source};
use crate::model::{StockFigure, Variant};
use crate::products::Listing;
use crate::util::clock::Clock;

#[derive(clap::Subcommand)]
pub(super) enum Catalog {
    /// Print the products that the seller would read from a catalog export or feed, in the configured currency
    Check {
        /// The catalog's file or URL [default: the configured catalog]
        file: Option<PathBuf>,
    },
}

impl Catalog {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let Self::Check { file } = self;
        let config = common.config()?;
        let now = Clock::system().now();
        let source = match file {
            Some(file) => Source::new(&file, Path::new(""))?,
            None => app::catalog_source(&config)?.context("name a file, or set catalog.products")?,
        };
        let progress = Progress::start("Reading the catalog");
        let version = source.read(now).await?;
        let rules = app::reading_rules(&config)?;
        let catalog = catalog::Catalog::default()
            .followed_by(&version.text, now, &rules)
            .with_context(|| source.name())?;
        drop(progress);
        let listings = &catalog.listings;
        let findings = &catalog.findings;
        let offered = || listings.all().iter().filter(|listing| listing.is_offered_at(now));
        let width = offered().map(|listing| listing.variant.id.chars().count()).max().unwrap_or(0);
        offered().for_each(|listing| print(common, listing, now, width));
        if !common.json {
            let products = offered()
                .map(|listing| listing.variant.product_id())
                .collect::<std::collections::HashSet<_>>()
                .len();
            let not_offered = findings.not_offered + listings.all().len() - offered().count();
            let others =
                if not_offered == 0 { String::new() } else { format!(" {not_offered} more not offered.") };
            say!("{products} product(s), with {} variant(s).{others}", offered().count());
        }
        if !findings.ignored_columns.is_empty() {
            eprintln!("These columns are ignored: {}.", plain(&findings.ignored_columns.join(", ")));
        }
        for warning in findings
            .warnings()
            .chain(crate::backend::catalog::PricingRules::new(&config)?.warnings(listings))
            .chain(listings.feed_warnings())
        {
            eprintln!("Warning: {}.", plain(&warning));
        }
        let cut = findings
            .held_back
            .iter()
            .map(|row| format!("{row}: it may be cut short; end it with a line break"));
        let faults: Vec<_> = findings.faults.iter().cloned().chain(cut).collect();
        let count = findings.bad_rows + usize::from(findings.held_back.is_some());
        ensure!(
            faults.is_empty(),
            "{}: {count} row(s) would be off sale:\n{}",
            source.name(),
            faults.join("\n")
        );
        Ok(Ending::Done)
    }
}

fn print(common: &Common, listing: &Listing, now: Timestamp, width: usize) {
    let variant = listing.at(now);
    let Variant { id, details, price, list_price, availability, .. } = &variant;
    let quantity = match listing.stock {
        StockFigure::Unlimited => None,
        StockFigure::OnHand(units) => Some(units),
    };
    let value = json!({
        "id": id, "product_id": variant.product_id(), "title": variant.title(), "options": variant.options,
        "price": price, "list_price": list_price, "availability": availability, "quantity": quantity,
        "on_hand": matches!(listing.stock, StockFigure::OnHand(_)), "needs_shipping": listing.needs_shipping,
        "description": variant.description.as_ref().or(details.description.as_ref()), "link": variant.link,
        "image_link": variant.images().next(), "additional_image_link": variant.images().skip(1).collect::<Vec<_>>(),
        "brand": details.brand, "gtin": variant.gtin, "categories": details.categories, "tax_class": listing.tax_class,
        "tags": details.tags, "shipping_class": variant.shipping_class, "downloads": listing.files,
        "grams": listing.weight.map(|micrograms| micrograms.get().saturating_add(500_000) / 1_000_000),
    });
    let quantity = quantity.map_or("no limit".into(), |units| units.to_string());
    let was = list_price.map(|list| format!(", list price {list}")).unwrap_or_default();
    let class = listing.tax_class.as_ref().map(|class| format!(", tax class {class}")).unwrap_or_default();
    let price = price.to_string();
    let availability = <&str>::from(availability);
    common.report(
        &value,
        plain(&format!(
            "{id:<width$}  {price:>14}  {availability:<12}  {quantity:>8}  {}{was}{class}",
            variant.title()
        )),
    );
}
