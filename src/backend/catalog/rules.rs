//! The shop's shipping options, discount codes and tax rates, validated when the configuration is read.

use std::collections::BTreeSet;

use anyhow::ensure;
use counterfoil_verify::money::Currency;
use counterfoil_verify::text::quoted;

use super::discounts::Discounts;
use super::pickups;
use super::shipping::ShippingOptions;
use super::taxes::Taxes;
use crate::config::Config;
use crate::model::{Country, Delivery};
use crate::products::{Listings, Taxed};

const CLASSES_NAMED: usize = 20;

pub(crate) struct PricingRules {
    pub(super) currency: Currency,
    pub(super) prices_include_tax: bool,
    /// The country whose tax the prices include, if buyers elsewhere pay the same net price.
    pub(super) home: Option<Country>,
    pub(super) shipping: ShippingOptions,
    pub(super) pickups: Vec<Delivery>,
    pub(super) discounts: Discounts,
    pub(super) taxes: Taxes,
}

/// A configuration problem, as two messages: (what is wrong, how to fix it).
type Fault = (String, String);

impl PricingRules {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let currency = config.merchant.currency;
        let (taxes, home) = (Taxes::new(config)?, config.catalog.prices_include_tax_of.clone());
        let prices_include_tax = config.catalog.prices_include_tax.unwrap_or(false);
        ensure!(
            home.as_ref().is_none_or(|home| prices_include_tax && taxes.covers_all_of(home)),
            "catalog.prices_include_tax_of needs prices_include_tax = true, and a tax rule for the whole of that country"
        );
        Ok(Self {
            shipping: ShippingOptions::new(&config.shipping, currency)?,
            pickups: pickups::read(&config.pickup, currency, &taxes)?,
            discounts: Discounts::new(config)?,
            currency,
            prices_include_tax,
            home,
            taxes,
        })
    }

    pub fn charges_tax(&self) -> bool {
        self.taxes.charges_any()
    }

    /// Returns a configuration problem for each tax rule for a class of products that would charge tax in a place whose
    /// standard rate is 0%.
    pub fn tax_conflicts(&self) -> impl Iterator<Item = Fault> {
        self.taxes.overridden_exemptions().into_iter().map(|(class, place)| {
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
                format!(
                    "add [[taxes]] with that country, class = {} and its percent. If the standard rate is right, list the class in catalog.standard_rate_classes",
                    quoted(class)
                ),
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
            .filter(|country| self.taxes.covers_any_of(country) && !self.taxes.covers_all_of(country));
        let partly = partly.map(|country| {
            format!("only parts of {} have a tax rule, so the rest cannot buy", country.as_str())
        });
        let unknown = self.discounts.products().filter(|(_, id)| listings.siblings(id).is_empty());
        let unknown = unknown.map(|(code, id)| {
            format!("the discount {code:?} names {}, which is not in the catalog", quoted(id))
        });
        let weightless =
            listings.all().iter().find(|listing| listing.needs_shipping && listing.weight.is_none());
        let weightless = weightless.filter(|_| self.shipping.depends_on_weight()).map(|listing| {
            format!("goods such as {} have no weight with a unit, so they cannot use a shipping option that depends on it. If the file's weights are bare numbers, set catalog.weight_unit", quoted(&listing.variant.id))
        });
        let used: BTreeSet<_> =
            listings.all().iter().filter_map(|listing| listing.variant.shipping_class.as_deref()).collect();
        let used: Vec<_> = used.into_iter().map(super::formats::tax_class).collect();
        let unused = self.shipping.classes().filter(|class| !used.contains(class));
        let unused =
            unused.map(|class| format!("[[shipping]] names the class {class:?}, which no product has"));
        partly.chain(unknown).chain(weightless).chain(unused).collect()
    }

    /// Returns the warnings about shipping, tax and discount settings, for the log and the `catalog check` command.
    pub fn warnings(&self, listings: &Listings) -> Vec<String> {
        let unshipped = listings.all().iter().any(|listing| listing.needs_shipping)
            && self.shipping.is_empty()
            && self.pickups.is_empty();
        let unshipped = unshipped.then(|| "goods that need shipping cannot be bought until there is a way to ship them; add [[shipping]]".into());
        let gaps = self.tax_gaps(listings).into_iter().map(|(what, remedy)| format!("{what}; {remedy}"));
        unshipped.into_iter().chain(gaps).chain(self.doubts(listings)).collect()
    }
}
