//! The catalog file, and the tax on what is in it.

use jiff::Timestamp;

use super::finding::{Check, Finding};
use crate::app::{catalog_source, pricing_rules, reading_rules};
use crate::config::Config;
use crate::merchant::catalog::Catalog;
use crate::model::Availability;

const LOOK: &str = "run `counterfoil catalog check`, and correct the file";

/// The catalog is empty if there is none, or it cannot be read.
pub(super) async fn examine(config: &Config) -> (Vec<Finding>, Catalog) {
    let now = Timestamp::now();
    match read(config, now).await {
        Ok(None) => Default::default(),
        Ok(Some(catalog)) => {
            (products(config, &catalog, now).into_iter().chain(tax(config, &catalog)).collect(), catalog)
        }
        Err(error) => (vec![Check::Catalog.fault(error, LOOK)], Catalog::default()),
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
        found.push(
            Check::Catalog
                .warning("no buyer is asked for an address", "add [[shipping]], unless nothing is sent"),
        );
    }
    Check::Catalog.or_ok(found, format!("{on_sale} variant(s) are on sale, in {}", config.merchant.currency))
}

fn tax(config: &Config, catalog: &Catalog) -> Vec<Finding> {
    let rules = match pricing_rules(config) {
        Ok(rules) => rules,
        Err(error) => return vec![Check::Settings.fault(error, "correct that table")],
    };
    let untaxed = rules.untaxed().map(|to| {
        Check::Tax.fault(
            format!("orders can be shipped to {to} with no tax rule"),
            "add [[taxes]] for each, with percent = 0 where none is due, or list fewer countries in [[shipping]]",
        )
    });
    let mismatches = rules.mismatches(&catalog.listings).into_iter();
    let mismatches = mismatches.map(|what| Check::Tax.warning(what, "make the tables and the catalog agree"));
    let doubts = rules
        .tax_doubts()
        .into_iter()
        .map(|what| Check::Tax.warning(what, "correct [[taxes]], unless you mean it"));
    Check::Tax.or_ok(
        untaxed.into_iter().chain(doubts).chain(mismatches).collect(),
        "each country that is shipped to has a tax rule",
    )
}
