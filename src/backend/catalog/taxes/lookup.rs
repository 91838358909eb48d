//! Finds the taxes on a class of goods at an address. Rules are indexed by place, so a large table costs no time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context as _, ensure};

use super::rate_file;
use super::rule::{Charge, Layer, Place, Rule, Scope, city_key, is_region_code, is_standard, own_class};
use crate::backend::catalog::percent::Percent;
use crate::config::Config;
use crate::model::{Country, Destination, Field, Message, Text};

/// WooCommerce's name for the tax class that is taxed at 0%.
const ZERO_RATE: &str = "zero-rate";

#[derive(Default)]
pub(in crate::backend::catalog) struct Taxes {
    /// The configured rules, and then the rate file's.
    pub(super) rules: Vec<Rule>,
    /// Rules with no country are under `None`.
    by_country: BTreeMap<Option<Country>, CountryRules>,
    charges_any: bool,
    /// The tax classes that get the standard rate wherever they have no rule.
    standard_rate_classes: Vec<String>,
}

/// The positions of one country's rules in `Taxes::rules`, by their most specific condition.
#[derive(Default)]
struct CountryRules {
    /// Keyed by what every matching postal code starts with.
    by_postal_code: HashMap<String, Vec<usize>>,
    by_city: HashMap<String, Vec<usize>>,
    by_region: BTreeMap<Option<String>, Vec<usize>>,
    regions: BTreeSet<String>,
    /// The highest rate of the rules that name a region, by their layer, their class and whether they tax shipping.
    regional_rates: BTreeMap<(Layer, Option<String>, bool), Percent>,
}

impl CountryRules {
    fn add(&mut self, position: usize, Rule { scope, charge, layer, .. }: &Rule) {
        if !scope.postal_codes.is_empty() {
            for codes in &scope.postal_codes {
                self.by_postal_code.entry(codes.common_start().into()).or_default().push(position);
            }
        } else if !scope.cities.is_empty() {
            scope.cities.iter().for_each(|city| self.by_city.entry(city.clone()).or_default().push(position));
        } else {
            self.by_region.entry(scope.region.clone()).or_default().push(position);
        }
        if let Some(region) = &scope.region {
            self.regions.insert(region.clone());
            let highest = self
                .regional_rates
                .entry((layer.clone(), scope.class.clone(), charge.on_shipping))
                .or_default();
            *highest = charge.rate.max(*highest);
        }
    }

    fn near<'a>(&'a self, place: &'a Place) -> impl Iterator<Item = usize> + 'a {
        let starts = (0..=place.postal_code.len()).filter_map(|length| place.postal_code.get(..length));
        let lists = starts.map(|start| self.by_postal_code.get(start));
        let wider =
            [self.by_city.get(&place.city), self.by_region.get(&place.region), self.by_region.get(&None)];
        lists.chain(wider).flatten().flatten().copied()
    }
}

impl Taxes {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let classes = config.catalog.standard_rate_classes.iter().filter_map(|class| own_class(class));
        let mut taxes = Self { standard_rate_classes: classes.collect(), ..Self::default() };
        for table in &config.taxes {
            let owner =
                format!("the tax for {}", table.country.as_ref().map_or("everywhere", Country::as_str));
            let rule = Rule::configured(table, &owner)?;
            ensure!(
                taxes.rules.iter().all(|other| (&other.scope, &other.layer) != (&rule.scope, &rule.layer)),
                "{owner} is listed twice; if both taxes are due, give each its own name"
            );
            taxes.rules.push(rule);
        }
        if let Some(file) = &config.tax_rates {
            let text = crate::util::files::read_text(&config.path(file))?;
            taxes.rules.extend(rate_file::read(&text).with_context(|| file.display().to_string())?);
        }
        Ok(taxes.indexed())
    }

    fn indexed(mut self) -> Self {
        for (position, rule) in self.rules.iter().enumerate() {
            self.by_country.entry(rule.scope.country.clone()).or_default().add(position, rule);
        }
        self.charges_any = !self.rules.iter().all(Rule::is_zero);
        self
    }

    pub fn charges_any(&self) -> bool {
        self.charges_any
    }

    pub fn depends_on_place(&self) -> bool {
        self.countries().next().is_some()
    }

    /// Returns the countries that any rule names.
    pub fn countries(&self) -> impl Iterator<Item = &Country> {
        self.by_country.keys().flatten()
    }

    pub fn place(&self, to: Option<&Destination>) -> Place {
        let Some((to, country)) = to.zip(to.and_then(Destination::country)) else { return Place::default() };
        let text = |part: &Option<Text>| part.as_ref().map_or(String::new(), |text| text.0.clone());
        Place {
            region: self.region(&country, &text(&to.address_region)),
            postal_code: country.plain_postal_code(&text(&to.postal_code)),
            city: city_key(&text(&to.address_locality)),
            country: Some(country),
        }
    }

    /// Returns the taxes on goods of a class in a place. `None` means that they cannot be sold there.
    ///
    /// A class with no rule of its own is taxed at 0% if it is `zero-rate` or the standard rate is zero. Otherwise its
    /// rate is unknown, unless the merchant has listed it in `standard_rate_classes`.
    pub fn find(&self, class: Option<&str>, place: &Place) -> Option<Vec<Charge>> {
        let class = class.filter(|class| !is_standard(class));
        let mut best = self.most_specific(class, place, |_| true);
        let zero = best.first().map(|rule| Charge { rate: Percent::default(), ..rule.charge.clone() })?;
        if place.is_outside_the_vat_area() {
            best = self.most_specific(class, place, |scope| !scope.is_whole_country());
        }
        let is_for_the_class = |rule: &Rule| rule.scope.class.as_deref() == class;
        // WooCommerce gives a class only its own rows, whatever other priorities the standard class has.
        let has_own_rule = best.iter().any(|rule| is_for_the_class(rule));
        let is_exempt = |rule: &Rule| class == Some(ZERO_RATE) || (rule.is_from_the_file && has_own_rule);
        best.retain(|rule| !rule.is_zero() && (is_for_the_class(rule) || !is_exempt(rule)));
        let is_listed = self.standard_rate_classes.iter().any(|listed| Some(listed.as_str()) == class);
        (is_listed || best.iter().all(|rule| is_for_the_class(rule))).then_some(())?;
        let charges = best.iter().map(|rule| rule.charge.clone());
        Some(charges.chain(best.is_empty().then_some(zero)).collect())
    }

    /// Returns the most specific rule of each layer, with compound taxes last. On a tie, the earlier rule wins,
    /// except that a whole country's configured 0% is only a fallback for the rate file.
    fn most_specific(&self, class: Option<&str>, place: &Place, is_wanted: fn(&Scope) -> bool) -> Vec<&Rule> {
        let countries = [None].into_iter().chain(place.country.clone().map(Some));
        let near =
            countries.filter_map(|country| self.by_country.get(&country)).flat_map(|rules| rules.near(place));
        let ranked = near.filter_map(|position| {
            let rule = self.rules.get(position).filter(|rule| is_wanted(&rule.scope))?;
            Some((Reverse(rule.scope.fit(class, place)?), position, rule))
        });
        let mut ranked: Vec<_> = ranked.collect();
        let is_fallback = |rule: &Rule| {
            !rule.is_from_the_file
                && rule.is_zero()
                && rule.scope.is_whole_country()
                && rule.scope.class.is_none()
        };
        ranked.sort_by_key(|(fit, position, rule)| (&rule.layer, *fit, is_fallback(rule), *position));
        ranked.dedup_by_key(|(.., rule)| &rule.layer);
        // A configured rule replaces the file's tax of the same name, which would otherwise be charged twice.
        let layers: Vec<_> = ranked.iter().map(|(.., rule)| &rule.layer).collect();
        let is_replaced = |Rule { charge, is_from_the_file, .. }: &Rule| {
            *is_from_the_file
                && charge.name.iter().any(|name| layers.contains(&&Layer::Named(name.to_lowercase())))
        };
        ranked.retain(|(.., rule)| !is_replaced(rule));
        ranked.sort_by_key(|(_, position, rule)| match rule.layer {
            Layer::Priority(priority) => (rule.charge.is_compound, priority, *position),
            Layer::Named(_) => (false, 1, *position),
        });
        ranked.into_iter().map(|(.., rule)| rule).collect()
    }

    /// Returns messages about what prevents taxing goods of these classes at an address: a missing or invalid region or
    /// postal code, or no applicable rule.
    pub fn faults(
        &self,
        classes: &[Option<&str>],
        country: &Country,
        to: &Destination,
        field: fn(&str) -> Field,
    ) -> Vec<Message> {
        let (place, rules) = (self.place(Some(to)), self.by_country.get(&Some(country.clone())));
        let code = |part| if Text::is_blank(part) { "missing" } else { "invalid" };
        let mut faults = Vec::new();
        if let Some((rules, example)) = rules.zip(rules.and_then(|rules| rules.regions.first()))
            && place.region.is_none()
        {
            let is_error = classes.iter().any(|class| self.region_could_raise(*class, country, rules));
            let why = format!(
                "The tax depends on the region of {}. Give one such as {example}, by its ISO 3166-2 code or its name.",
                country.as_str()
            );
            let fault = Message {
                is_error,
                ..Message::error(code(&to.address_region), field("address_region"), why)
            };
            faults.extend((is_error || to.address_region.is_some()).then_some(fault));
        }
        let is_valid = |Text(code): &Text| !code.trim().is_empty() && country.could_have_postal_code(code);
        if rules.is_some_and(|rules| !rules.by_postal_code.is_empty()) && !to.postal_code.iter().any(is_valid)
        {
            let why =
                format!("The tax depends on the postal_code in {}, so give a valid one.", country.as_str());
            faults.push(Message::error(code(&to.postal_code), field("postal_code"), why));
        }
        if !faults.iter().any(|fault| fault.is_error)
            && classes.iter().any(|class| self.find(*class, &place).is_none())
        {
            let what = if self.find(None, &place).is_some() { "some of these goods" } else { "goods" };
            let why = format!(
                "This shop does not sell {what} to that address in {}, since it has no tax rule for it.",
                country.as_str()
            );
            faults.push(Message::error("address_undeliverable", field("address_country"), why));
        }
        faults
    }

    /// Whether omitting or misspelling the address's region could lower the tax for this class in this country.
    fn region_could_raise(&self, class: Option<&str>, country: &Country, rules: &CountryRules) -> bool {
        let anywhere = Place::anywhere_in(country);
        let general = self.most_specific(class, &anywhere, |_| true);
        let is_more = |((layer, own, on_shipping), rate): (&(Layer, Option<String>, bool), &Percent)| {
            let covers = |Rule { charge, scope, layer: its, .. }: &&Rule| {
                let is_as_high = charge.rate >= *rate && (charge.on_shipping || !on_shipping);
                its == layer && is_as_high && (scope.class.is_some() || own.is_none())
            };
            own.as_deref().is_none_or(|own| Some(own) == class)
                && *rate > Percent::default()
                && !general.iter().any(covers)
        };
        self.find(class, &anywhere).is_none() || rules.regional_rates.iter().any(is_more)
    }

    /// Converts the region in an address, such as "New York", to the code that rules use, such as `NY`. Returns `None`
    /// if the region is unknown or leaves the rate unclear, such as a province that may lie in a region with its own rule.
    fn region(&self, country: &Country, text: &str) -> Option<String> {
        let listed = &self.by_country.get(&Some(country.clone()))?.regions;
        let text = text.trim().to_uppercase();
        if text.is_empty() || listed.is_empty() {
            return None;
        } else if listed.contains(&text) {
            return Some(text);
        }
        // A region's name cannot be matched to a code that the merchant made up. If a rule has one, accept only codes.
        let is_comparable = |code: &str, other: &String| {
            country.are_of_one_rank(code, other)
                && (is_region_code(&text) || country.region(other) == Some(other))
        };
        let is_clear =
            |code: &&str| listed.contains(*code) || listed.iter().all(|other| is_comparable(code, other));
        country.region(&text).filter(is_clear).map(Into::into)
    }
}

/// Reads a rate file for the fuzzer, and returns whether it is valid. Each row's own place must then have a tax.
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) fn fuzz_rate_file(text: &str) -> bool {
    let Ok(rules) = rate_file::read(text) else { return false };
    let taxes = Taxes { rules, ..Taxes::default() }.indexed();
    for Rule { scope, .. } in taxes.rules.iter().take(50) {
        assert!(!taxes.most_specific(scope.class.as_deref(), &scope.example(), |_| true).is_empty());
    }
    true
}
