//! The configured tax rules, and finding the rule for a product's tax class at an address.

use std::collections::BTreeMap;

use anyhow::{Context as _, ensure};

use super::formats::tax_class;
use super::percent::Percent;
use crate::config::{self, Figure};
use crate::model::{Country, Destination, Field, Message, Text};

pub(super) struct Taxes(Vec<Tax>);

/// WooCommerce's name for the tax class that is taxed at 0%.
const ZERO_RATE: &str = "zero-rate";

struct Tax {
    rate: Percent,
    on_shipping: bool,
    scope: Scope,
}

/// The tax rate for a product at an address, and whether it also applies to shipping.
#[derive(Clone, Copy)]
pub(super) struct Rule {
    pub rate: Percent,
    pub on_shipping: bool,
}

fn own_class(class: Option<&str>) -> Option<&str> {
    class.filter(|class| *class != "standard")
}

/// The tax class and the place that a tax rule applies to.
#[derive(PartialEq)]
struct Scope {
    class: Option<String>,
    country: Option<Country>,
    region: Option<String>,
    postal_codes: Vec<PostalCodes>,
}

impl Scope {
    fn is_whole_country(&self) -> bool {
        self.region.is_none() && self.postal_codes.is_empty()
    }

    fn is_same_place(&self, other: &Self) -> bool {
        (&self.country, &self.region, &self.postal_codes)
            == (&other.country, &other.region, &other.postal_codes)
    }

    fn surrounds(&self, other: &Self) -> bool {
        self.is_whole_country()
            && (self.country.is_none() || self.country == other.country)
            && !self.is_same_place(other)
    }
}

/// A postal code pattern in a tax rule. Codes are stored in upper case, without spaces or hyphens.
#[derive(PartialEq)]
enum PostalCodes {
    Exactly(String),
    /// Matches postal codes whose prefix is between the first value and the second, inclusive. Both values have the
    /// same length.
    Between(String, String),
}

fn compact(code: &str) -> String {
    code.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_uppercase).collect()
}

impl PostalCodes {
    fn read(Figure(text): &Figure) -> Option<Self> {
        let (from, to) = text.split_once("...").unwrap_or((text, text));
        let from = compact(from);
        let to = compact(to);
        // An all-digit code is also treated as a prefix, so that 10001 covers 10001-1234.
        let is_start =
            from != to || text.trim_end().ends_with('*') || from.bytes().all(|byte| byte.is_ascii_digit());
        let is_well_formed = !from.is_empty()
            && from.len() == to.len()
            && from <= to
            && !text.trim().trim_end_matches('*').contains(['*', ',']);
        is_well_formed.then_some(if is_start { Self::Between(from, to) } else { Self::Exactly(from) })
    }

    /// Returns how specifically this pattern matches a postal code (higher is more specific), or `None` if it does not
    /// match.
    fn fit(&self, code: &str) -> Option<usize> {
        match self {
            Self::Exactly(only) => (only == code).then_some(2 * only.len() + 1),
            Self::Between(from, to) => {
                let is_between =
                    code.get(..from.len()).is_some_and(|start| (from.as_str()..=to).contains(&start));
                is_between.then_some(2 * from.len() + usize::from(from == to))
            }
        }
    }
}

impl Taxes {
    pub fn new(tables: &[config::Tax]) -> anyhow::Result<Self> {
        let mut taxes = Vec::<Tax>::new();
        for listed in tables {
            let owner =
                format!("the tax for {}", listed.country.as_ref().map_or("everywhere", Country::as_str));
            let postal_codes = |each: &Figure| {
                PostalCodes::read(each).with_context(|| format!("{owner}: {:?} is not a postal code, a start such as \"35*\", or a range such as \"35000...35999\"", each.0))
            };
            let scope = Scope {
                class: listed.class.as_deref().map(tax_class).filter(|class| class != "standard"),
                country: listed.country.clone(),
                region: listed.region.as_ref().map(|region| region.trim().to_uppercase()),
                postal_codes: listed.postal_codes.iter().map(postal_codes).collect::<anyhow::Result<_>>()?,
            };
            ensure!(taxes.iter().all(|other| other.scope != scope), "{owner} is listed twice");
            ensure!(
                scope
                    .region
                    .as_deref()
                    .is_none_or(|region| scope.country.is_some() && is_region_code(region)),
                "{owner}: a region needs its country, and is a code such as NY"
            );
            ensure!(
                scope.postal_codes.is_empty() || scope.country.is_some(),
                "{owner}: postal_codes need their country"
            );
            taxes.push(Tax {
                rate: Percent::read(&listed.percent, &owner)?,
                on_shipping: listed.on_shipping.unwrap_or(true),
                scope,
            });
        }
        Ok(Self(taxes))
    }

    pub fn charges_any(&self) -> bool {
        self.0.iter().any(|tax| tax.rate > Percent::default())
    }

    pub fn depends_on_place(&self) -> bool {
        self.0.iter().any(|tax| tax.scope.country.is_some())
    }

    /// Returns the countries named by any tax rule, without duplicates.
    pub fn countries(&self) -> Vec<Country> {
        let named: BTreeMap<_, _> =
            self.0.iter().flat_map(|tax| &tax.scope.country).map(|each| (each.as_str(), each)).collect();
        named.into_values().cloned().collect()
    }

    /// Whether a rule for the standard tax class covers the whole country.
    pub fn covers_all_of(&self, country: &Country) -> bool {
        self.rule_for(None, Some(country), None, "").is_some()
    }

    /// Whether a rule for the standard tax class covers at least part of the country.
    pub fn covers_any_of(&self, country: &Country) -> bool {
        let is_within =
            |Tax { scope, .. }: &Tax| scope.class.is_none() && scope.country.as_ref() == Some(country);
        self.covers_all_of(country) || self.0.iter().any(is_within)
    }

    /// Returns the names of the places that have a standard tax rule but no rule that applies to this tax class.
    pub fn places_without(&self, class: &str) -> Vec<String> {
        let standard = self.0.iter().map(|tax| &tax.scope).filter(|scope| scope.class.is_none());
        let lacking = standard.filter(|Scope { country, region, postal_codes, .. }| {
            let code = postal_codes
                .first()
                .map_or("", |(PostalCodes::Exactly(code) | PostalCodes::Between(code, _))| code);
            self.rule_for(Some(class), country.as_ref(), region.as_deref(), code).is_none()
        });
        let names = lacking.map(|scope| match &scope.country {
            Some(country) if scope.is_whole_country() => country.as_str().into(),
            Some(country) => format!("parts of {}", country.as_str()),
            None => "other countries".into(),
        });
        names.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    /// Whether any tax rule has no country and a rate above zero, and so charges tax worldwide.
    pub fn charges_everywhere(&self) -> bool {
        self.0.iter().any(|tax| tax.scope.country.is_none() && tax.rate > Percent::default())
    }

    /// Returns the non-zero tax rates that are small enough to be mistakes, such as 0.19 where 19 was meant.
    pub fn tiny_rates(&self) -> impl Iterator<Item = Percent> {
        self.0.iter().map(|tax| tax.rate).filter(|rate| *rate != Percent::default() && rate.of(1000) < 3)
    }

    /// Finds tax rules for a class of products that cover a wide area, and so would charge tax in a smaller place whose
    /// standard rate is 0%. Returns a (tax class, name of the place) pair for each.
    pub fn overridden_exemptions(&self) -> impl Iterator<Item = (&str, String)> {
        let exempt = self.0.iter().filter(|tax| tax.rate == Percent::default() && tax.scope.class.is_none());
        exempt.flat_map(move |Tax { scope: place, .. }| {
            self.0.iter().filter(|tax| tax.rate > Percent::default()).filter_map(
                move |Tax { scope: wide, .. }| {
                    let class = wide.class.as_deref()?;
                    let is_settled = self
                        .0
                        .iter()
                        .any(|Tax { scope, .. }| scope.class == wide.class && scope.is_same_place(place));
                    let part = if place.is_whole_country() { "" } else { "a part of " };
                    let name = format!("{part}{}", place.country.as_ref()?.as_str());
                    (wide.surrounds(place) && !is_settled).then_some((class, name))
                },
            )
        })
    }

    /// Returns the tax rule for a product's tax class at an address. `None` means that the product cannot be sold
    /// there.
    pub fn find(&self, class: Option<&str>, to: Option<&Destination>) -> Option<Rule> {
        let country = to.and_then(Destination::country);
        let text = |part: fn(&Destination) -> &Option<Text>| {
            to.and_then(|to| part(to).as_ref()).map(|text| text.0.as_str())
        };
        let region = country
            .as_ref()
            .zip(text(|to| &to.address_region))
            .and_then(|(country, region)| self.region(country, region));
        self.rule_for(
            class,
            country.as_ref(),
            region,
            &compact(text(|to| &to.postal_code).unwrap_or_default()),
        )
    }

    /// Returns the tax rule for a class of products in a place. If the class has no rule of its own there, the result
    /// is 0% when the standard rate is zero or the class is `zero-rate`, and `None` otherwise.
    fn rule_for(
        &self,
        class: Option<&str>,
        country: Option<&Country>,
        region: Option<&str>,
        postal_code: &str,
    ) -> Option<Rule> {
        let Tax { rate, on_shipping, scope } =
            self.most_specific(own_class(class), country, region, postal_code)?;
        let rule = Rule { rate: *rate, on_shipping: *on_shipping };
        if scope.class.as_deref() == own_class(class) {
            return Some(rule);
        }
        (class == Some(ZERO_RATE) || *rate == Percent::default())
            .then(|| Rule { rate: Percent::default(), ..rule })
    }

    /// Returns the most specific matching tax rule, comparing class first, then postal code, region and country. On a
    /// tie, the first rule in the configuration wins.
    fn most_specific(
        &self,
        class: Option<&str>,
        country: Option<&Country>,
        region: Option<&str>,
        postal_code: &str,
    ) -> Option<&Tax> {
        fn fit<T: PartialEq>(ours: Option<T>, theirs: Option<T>) -> Option<bool> {
            (ours.is_none() || ours == theirs).then_some(ours.is_some())
        }
        let rank = |Tax { scope, .. }: &Tax| {
            let postal = match scope.postal_codes.as_slice() {
                [] => 0,
                listed => listed.iter().filter_map(|codes| codes.fit(postal_code)).max()?,
            };
            Some((
                fit(scope.class.as_deref(), class)?,
                postal,
                fit(scope.region.as_deref(), region)?,
                fit(scope.country.as_ref(), country)?,
            ))
        };
        self.0
            .iter()
            .rev()
            .filter_map(|tax| Some((rank(tax)?, tax)))
            .max_by_key(|(rank, _)| *rank)
            .map(|(_, tax)| tax)
    }

    /// Returns messages about what prevents taxing products of these classes at an address: a missing or invalid region
    /// or postal code, or no applicable tax rule.
    pub fn faults(
        &self,
        classes: &[Option<&str>],
        country: &Country,
        to: &Destination,
        field: fn(&str) -> Field,
    ) -> Vec<Message> {
        let given = to.address_region.as_ref().map(|text| text.0.as_str());
        let is_understood = given.and_then(|region| self.region(country, region)).is_some();
        let mut faults = Vec::new();
        if let Some(example) =
            self.regional(country).find_map(|tax| tax.scope.region.as_deref()).filter(|_| !is_understood)
        {
            let is_error = classes.iter().any(|class| self.region_could_raise(*class, country));
            let why = format!(
                "The tax depends on the region of {}. Give one such as {example}, by its ISO 3166-2 code or its name.",
                country.as_str()
            );
            let code = if Text::is_blank(&to.address_region) { "missing" } else { "invalid" };
            let fault = Message { is_error, ..Message::error(code, field("address_region"), why) };
            faults.extend((is_error || given.is_some()).then_some(fault));
        }
        let has_postal_rule = self.0.iter().any(|Tax { scope, .. }| {
            scope.country.as_ref() == Some(country) && !scope.postal_codes.is_empty()
        });
        if has_postal_rule
            && to
                .postal_code
                .as_ref()
                .is_none_or(|code| code.0.trim().is_empty() || !country.could_have_postal_code(&code.0))
        {
            let why =
                format!("The tax depends on the postal_code in {}, so give a valid one.", country.as_str());
            let code = if Text::is_blank(&to.postal_code) { "missing" } else { "invalid" };
            faults.push(Message::error(code, field("postal_code"), why));
        }
        if !faults.iter().any(|fault| fault.is_error)
            && classes.iter().any(|class| self.find(*class, Some(to)).is_none())
        {
            let what = if self.find(None, Some(to)).is_some() { "some of these goods" } else { "goods" };
            let why = format!(
                "This shop does not sell {what} to that address in {}, since it has no tax rule for it.",
                country.as_str()
            );
            faults.push(Message::error("address_undeliverable", field("address_country"), why));
        }
        faults
    }

    /// Whether omitting or misspelling the address's region could lower the tax for this class in this country.
    fn region_could_raise(&self, class: Option<&str>, country: &Country) -> bool {
        let general = self.rule_for(class, Some(country), None, "");
        if general.is_none() {
            return true;
        }
        let is_more = |tax: &Tax| match general {
            Some(general) if general.rate >= tax.rate => tax.on_shipping && !general.on_shipping,
            _ => true,
        };
        let for_class = self
            .regional(country)
            .filter(|tax| tax.scope.class.as_deref().is_none_or(|own| Some(own) == class));
        for_class.filter(|tax| tax.rate > Percent::default()).any(is_more)
    }

    fn regional<'a>(&'a self, country: &Country) -> impl Iterator<Item = &'a Tax> {
        self.0
            .iter()
            .filter(move |tax| tax.scope.country.as_ref() == Some(country) && tax.scope.region.is_some())
    }

    /// Converts the region in an address, such as "New York", to the code that tax rules use, such as `NY`. Returns
    /// `None` if the region is unknown or leaves the rate unclear, such as a province that may lie in a region with its
    /// own rule.
    fn region<'a>(&'a self, country: &Country, text: &'a str) -> Option<&'a str> {
        let listed = || self.regional(country).filter_map(|tax| tax.scope.region.as_deref());
        let known = country.region(text);
        if let Some(code) =
            listed().find(|code| code.eq_ignore_ascii_case(text.trim()) || known == Some(code))
        {
            return Some(code);
        }
        // A region name cannot be matched to a code that the merchant made up. If any rule uses such a code, accept
        // only codes.
        let is_comparable = |code: &&str| {
            listed().all(|other| {
                country.are_of_one_rank(code, other)
                    && (country.region(other) == Some(other) || is_region_code(text.trim()))
            })
        };
        known.filter(is_comparable)
    }
}

fn is_region_code(text: &str) -> bool {
    (1..=3).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}
