//! The shop's shipping options, discount codes and tax rates, validated when the configuration is read.

use std::collections::BTreeSet;

use counterfoil_verify::money::Currency;
use counterfoil_verify::text::quoted;

use super::discounts::Discounts;
use super::shipping::ShippingOptions;
use super::taxes::Taxes;
use crate::backend::{Listings, Taxed};
use crate::config::Config;
use crate::model::Country;

const CLASSES_NAMED: usize = 20;

pub(crate) struct PricingRules {
    pub(super) currency: Currency,
    pub(super) prices_include_tax: bool,
    pub(super) shipping: ShippingOptions,
    pub(super) discounts: Discounts,
    pub(super) taxes: Taxes,
}

/// A configuration problem, as two messages: (what is wrong, how to fix it).
type Fault = (String, String);

impl PricingRules {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let currency = config.merchant.currency;
        Ok(Self {
            currency,
            prices_include_tax: config.catalog.prices_include_tax.unwrap_or(false),
            shipping: ShippingOptions::new(&config.shipping, currency)?,
            discounts: Discounts::new(&config.discounts, currency, &config.timezone())?,
            taxes: Taxes::new(&config.taxes)?,
        })
    }

    pub fn charges_tax(&self) -> bool {
        self.taxes.charges_any()
    }

    /// Returns a configuration problem for each tax rule for a class of products that would charge tax in a place whose
    /// standard rate is 0%.
    pub fn tax_conflicts(&self) -> impl Iterator<Item = Fault> {
        self.taxes.overridden_exemptions().map(|(class, place)| {
            (
                format!("the rule for the class {class:?} would also tax {place}, whose own rule is 0%"),
                format!("add [[taxes]] for that same place, with class = {class:?} and percent = 0"),
            )
        })
    }

    /// Returns the places where products cannot be sold because a tax rule is missing, and the tax rules that look like
    /// mistakes.
    pub fn tax_gaps(&self, listings: &Listings) -> Vec<Fault> {
        let shipped_to = self.shipping.countries();
        let untaxed = shipped_to.iter().filter(|country| !self.taxes.covers_any_of(country));
        let countries = untaxed.map(Country::as_str).collect::<Vec<_>>().join(", ");
        let mut gaps = Vec::new();
        if !countries.is_empty() {
            gaps.push((
                format!("[[shipping]] lists {countries}, with no tax rule, so nobody there can buy"),
                "add [[taxes]] for each, with percent = 0 where none is due, or list fewer countries".into(),
            ));
        }
        let taxed = listings.all().iter().filter(|listing| listing.taxed != Taxed::Never);
        let classes: BTreeSet<_> = taxed.filter_map(|listing| listing.tax_class.as_deref()).collect();
        let classes = classes.into_iter().map(|class| (class, self.taxes.places_without(class).join(", ")));
        for (class, place) in classes.filter(|(_, place)| !place.is_empty()).take(CLASSES_NAMED) {
            gaps.push((
                format!(
                    "products of the tax class {} have no rule in {place}, so they cannot be bought there",
                    quoted(class)
                ),
                format!("add [[taxes]] with that country, class = {} and its percent", quoted(class)),
            ));
        }
        if self.taxes.charges_everywhere() {
            gaps.push((
                "a tax rule has no country, so it would tax exports too".into(),
                "write one rule for each country that you sell to".into(),
            ));
        }
        let tiny = |rate| (format!("a tax is only {rate}%"), "write 19% as percent = 19".into());
        gaps.extend(self.taxes.tiny_rates().map(tiny));
        gaps
    }

    /// Returns warnings about valid settings that may be unintended: countries only partly covered by tax rules, and
    /// discounts that name unknown products.
    pub fn doubts(&self, listings: &Listings) -> Vec<String> {
        let partly = self
            .taxes
            .countries()
            .into_iter()
            .filter(|country| self.taxes.covers_any_of(country) && !self.taxes.covers_all_of(country));
        let partly = partly.map(|country| {
            format!("only parts of {} have a tax rule, so the rest cannot buy", country.as_str())
        });
        let unknown = self.discounts.products().filter(|(_, id)| listings.siblings(id).is_empty());
        let unknown = unknown.map(|(code, id)| {
            format!("the discount {code:?} names {}, which is not in the catalog", quoted(id))
        });
        partly.chain(unknown).collect()
    }

    /// Returns the warnings about shipping, tax and discount settings, for the log and the `catalog check` command.
    pub fn warnings(&self, listings: &Listings) -> Vec<String> {
        let unshipped =
            listings.all().iter().any(|listing| listing.needs_shipping) && self.shipping.is_empty();
        let unshipped = unshipped.then(|| "goods that need shipping cannot be bought until there is a way to ship them; add [[shipping]]".into());
        let gaps = self.tax_gaps(listings).into_iter().map(|(what, remedy)| format!("{what}; {remedy}"));
        unshipped.into_iter().chain(gaps).chain(self.doubts(listings)).collect()
    }
}
