//! The `doctor` checks of the catalog file and of the tax rules for its products.

use jiff::Timestamp;

use crate::app::{catalog_source, reading_rules};
use crate::backend::catalog::Catalog;
use crate::config::Config;
use crate::http::Fetcher;
use crate::model::Availability;
use crate::model::diagnosis::{Check, Finding};
use crate::orders::Downloads;

const FILES_TRIED: usize = 20;
const LOOK: &str = "run `counterfoil catalog check`, and correct the file";

pub(super) async fn examine(config: &Config) -> Vec<Finding> {
    let now = Timestamp::now();
    match read(config, now).await {
        Ok(None) => Vec::new(),
        Ok(Some(catalog)) => {
            [products(config, &catalog, now), downloads(config, &catalog).await, tax(config, &catalog)]
                .into_iter()
                .flatten()
                .collect()
        }
        Err(error) => vec![Check::Catalog.fault(error, LOOK)],
    }
}

async fn read(config: &Config, now: Timestamp) -> anyhow::Result<Option<Catalog>> {
    let Some(source) = catalog_source(config)? else { return Ok(None) };
    Catalog::default().followed_by(&source.read(now).await?.text, now, &reading_rules(config)?).map(Some)
}

fn products(config: &Config, Catalog { listings, findings, .. }: &Catalog, now: Timestamp) -> Vec<Finding> {
    let offered = listings.all().iter().filter(|listing| listing.is_offered_at(now));
    let on_sale = offered.filter(|listing| listing.at(now).availability != Availability::OutOfStock).count();
    let mut found = Vec::new();
    if on_sale == 0 {
        found.push(Check::Catalog.fault("no product is on sale and in stock", LOOK));
    }
    if let Some(first) = findings.faults.first() {
        found.push(
            Check::Catalog.fault(format!("{} row(s) are off sale, such as {first}", findings.bad_rows), LOOK),
        );
    }
    if let Some(row) = &findings.held_back {
        found.push(
            Check::Catalog
                .fault(format!("{row} may be cut short, and is off sale"), "end the file with a line break"),
        );
    }
    found.extend(findings.warnings().map(|warning| Check::Catalog.warning(warning, LOOK)));
    if !config.ships() && listings.all().iter().any(|listing| listing.needs_shipping) {
        found.push(Check::Catalog.fault(
            "some products need shipping, and there is no way to ship them",
            "add [[shipping]], or set their requires_shipping to false",
        ));
    }
    if config.ships() && config.checkout.require.len() < 3 {
        found.push(Check::Catalog.fault(
            "an order can be paid for with no email, name or usable address",
            "delete checkout.require",
        ));
    }
    Check::Catalog.or_ok(found, format!("{on_sale} variant(s) are on sale, in {}", config.merchant.currency))
}

/// Opens the first few files that buyers would download.
async fn downloads(config: &Config, Catalog { listings, .. }: &Catalog) -> Vec<Finding> {
    let downloads =
        Downloads::new(config.folder.clone(), Fetcher::new(config.public_url.is_loopback()).into());
    let files = listings
        .all()
        .iter()
        .flat_map(|listing| listing.files.iter().map(move |file| (&listing.variant.id, file)));
    let opened = files.take(FILES_TRIED).map(async |(id, file)| {
        let why = downloads.open(file).await.err()?;
        Some(Check::Catalog.fault(format!("a buyer could not download {id:?}"), why))
    });
    futures_util::future::join_all(opened).await.into_iter().flatten().collect()
}

fn tax(config: &Config, catalog: &Catalog) -> Vec<Finding> {
    // The settings check already reports tax rules that are invalid or missing.
    let Some(rules) =
        crate::backend::catalog::PricingRules::new(config).ok().filter(|_| config.has_tax_rules())
    else {
        return Vec::new();
    };
    let faults =
        rules.tax_gaps(&catalog.listings).into_iter().map(|(what, remedy)| Check::Tax.fault(what, remedy));
    let doubts = rules.doubts(&catalog.listings).into_iter();
    let doubts = doubts.map(|what| Check::Tax.warning(what, "correct it, unless you mean it"));
    Check::Tax.or_ok(faults.chain(doubts).collect(), "each product has a tax rule wherever it is sold")
}
