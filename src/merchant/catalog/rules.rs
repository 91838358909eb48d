//! Shipping options, discount codes and tax rates, checked when the configuration is read.

use super::discounts::Discounts;
use super::shipping::ShippingOptions;
use super::taxes::Taxes;
use crate::config;
use crate::merchant::Listings;
use crate::model::Country;
use crate::money::Currency;
use crate::text::quoted;

pub(crate) struct PricingTables<'a> {
    pub currency: Currency,
    pub prices_include_tax: bool,
    pub shipping: &'a [config::Shipping],
    pub discounts: &'a [config::Discount],
    pub taxes: &'a [config::Tax],
}

pub(crate) struct PricingRules {
    pub(super) currency: Currency,
    pub(super) prices_include_tax: bool,
    pub(super) shipping: ShippingOptions,
    pub(super) discounts: Discounts,
    pub(super) taxes: Taxes,
}

impl PricingRules {
    pub fn new(tables: &PricingTables) -> anyhow::Result<Self> {
        let PricingTables { currency, prices_include_tax, shipping, discounts, taxes } = *tables;
        Ok(Self {
            currency,
            prices_include_tax,
            shipping: ShippingOptions::new(shipping, currency)?,
            discounts: Discounts::new(discounts, currency)?,
            taxes: Taxes::new(taxes, !shipping.is_empty())?,
        })
    }

    /// The countries that are shipped to and have no tax rule, in words.
    pub fn untaxed(&self) -> Option<String> {
        match self.shipping.countries() {
            _ if self.taxes.covers(None) => None,
            None => Some("any country".into()),
            Some(countries) => {
                let untaxed = countries.iter().filter(|country| !self.taxes.covers(Some(country)));
                Some(untaxed.map(Country::as_str).collect::<Vec<_>>().join(", "))
                    .filter(|names| !names.is_empty())
            }
        }
    }

    pub fn tax_doubts(&self) -> Vec<String> {
        if self.taxes.is_empty() && self.untaxed().is_none() {
            return vec!["no order is taxed".into()];
        }
        self.taxes.doubts()
    }

    /// Where these rules and this catalog may not do what the merchant means.
    pub fn warnings(&self, listings: &Listings) -> Vec<String> {
        let untaxed = self.untaxed().map(|to| {
            format!("orders can be shipped to {to} with no tax rule, so no tax is worked out; add [[taxes]], with percent = 0 where none is due")
        });
        untaxed.into_iter().chain(self.mismatches(listings)).collect()
    }

    /// What the products need and the rules lack, and the reverse.
    pub fn mismatches(&self, listings: &Listings) -> Vec<String> {
        let unplaced = listings.all().iter().find(|listing| !listing.needs_shipping);
        let unplaced = unplaced.filter(|_| !self.taxes.is_empty() && !self.taxes.covers(None)).map(|listing| {
            let id = quoted(&listing.variant.id);
            format!("{id} needs no shipping, so an order of it alone has no address and no tax; add [[taxes]] with no country")
        });
        let classes: std::collections::BTreeSet<_> =
            listings.all().iter().filter_map(|listing| listing.tax_class.as_deref()).collect();
        let classless =
            classes.into_iter().filter(|class| *class != "standard" && !self.taxes.names(class)).take(20);
        let classless = classless.map(|class| {
            format!(
                "no [[taxes]] rule has class = {}, so those products are taxed like any other",
                quoted(class)
            )
        });
        let unknown = self.discounts.products().filter(|(_, id)| listings.siblings(id).is_empty());
        let unknown = unknown.map(|(code, id)| {
            format!("the discount {code:?} names {}, which is not in the catalog", quoted(id))
        });
        unplaced.into_iter().chain(classless).chain(unknown).collect()
    }
}
