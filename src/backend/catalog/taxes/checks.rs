//! Finds gaps and likely mistakes in the tax rules, for `doctor` and the checks at startup.

use std::collections::BTreeSet;

use super::lookup::Taxes;
use super::rule::{Place, Rule, Scope};
use crate::backend::catalog::percent::Percent;
use crate::model::Country;

impl Taxes {
    fn standard_scopes(&self) -> impl Iterator<Item = &Scope> {
        self.rules.iter().map(|rule| &rule.scope).filter(|scope| scope.class.is_none())
    }

    /// Whether a rule for the standard tax class covers the whole country.
    pub fn covers_all_of(&self, country: &Country) -> bool {
        self.find(None, &Place::anywhere_in(country)).is_some()
    }

    /// Whether a rule for the standard tax class covers at least part of the country.
    pub fn covers_any_of(&self, country: &Country) -> bool {
        self.covers_all_of(country)
            || self.standard_scopes().any(|scope| scope.country.as_ref() == Some(country))
    }

    /// Returns the names of the places that have a standard rule but no rule that applies to this tax class.
    pub fn places_without(&self, class: &str) -> Vec<String> {
        let mut names = BTreeSet::new();
        for scope in self.standard_scopes() {
            let name = match &scope.country {
                Some(country) if scope.is_whole_country() => country.as_str().into(),
                Some(country) => format!("parts of {}", country.as_str()),
                None => "other countries".into(),
            };
            if !names.contains(&name) && self.find(Some(class), &scope.example()).is_none() {
                names.insert(name);
            }
        }
        names.into_iter().collect()
    }

    /// Whether any rule has no country and a rate above zero, and so charges tax worldwide.
    pub fn charges_everywhere(&self) -> bool {
        self.rules.iter().any(|rule| rule.scope.country.is_none() && !rule.is_zero())
    }

    /// Returns the configured rates that are small enough to be mistakes, such as 0.19 where 19 was meant. A named tax
    /// may be one of several small parts.
    pub fn tiny_rates(&self) -> impl Iterator<Item = Percent> {
        let alone = self.rules.iter().filter(|rule| !rule.is_from_the_file && rule.charge.name.is_none());
        alone.filter(|rule| !rule.is_zero()).map(|rule| rule.charge.rate).filter(|rate| rate.of(1000) < 3)
    }

    /// Finds configured rules for a class of goods that cover a wide area, and so would charge tax in a smaller place
    /// whose standard rate is 0%. Returns a (tax class, name of the place) pair for each.
    pub fn overridden_exemptions(&self) -> Vec<(&str, String)> {
        let configured = || self.rules.iter().take_while(|rule| !rule.is_from_the_file);
        let mut found = Vec::new();
        for exempt in configured().filter(|rule| rule.is_zero() && rule.scope.class.is_none()) {
            let (place, example) = (&exempt.scope, exempt.scope.example());
            let Some(country) = &place.country else { continue };
            let is_wider = |Rule { scope, layer, .. }: &&Rule| {
                let has_it =
                    scope.country.is_none() || (scope.country == place.country && !place.is_whole_country());
                scope.is_whole_country() && has_it && *layer == exempt.layer
            };
            for wide in configured().filter(|rule| !rule.is_zero()).filter(is_wider) {
                let Some(class) = wide.scope.class.as_deref() else { continue };
                let is_settled = configured().any(|Rule { scope, .. }| {
                    (&scope.class, &scope.country, &scope.region, &scope.postal_codes)
                        == (&wide.scope.class, &place.country, &place.region, &place.postal_codes)
                });
                let part = if place.is_whole_country() { "" } else { "a part of " };
                let is_an_export = place.postal_codes.len() == 1 && example.is_outside_the_vat_area();
                found.extend(
                    (!is_settled && !is_an_export).then(|| (class, format!("{part}{}", country.as_str()))),
                );
            }
        }
        found
    }
}
