//! One tax rule, and whether it applies in a place.

use std::sync::Arc;

use anyhow::{Context as _, ensure};
use unicode_normalization::UnicodeNormalization as _;

use crate::backend::catalog::formats::tax_class;
use crate::backend::catalog::percent::Percent;
use crate::backend::catalog::postal_codes::{PostalCodes, compact};
use crate::config;
use crate::model::Country;

/// The parts of EU countries that are outside the EU's VAT area (article 6 of directive 2006/112/EC), by the starts of
/// their postal codes: Heligoland and Büsingen; the Canary Islands, Ceuta and Melilla; Åland; overseas France; Mount
/// Athos; Livigno and Campione d'Italia.
const OUTSIDE_THE_VAT_AREA: [(&str, &[&str]); 6] = [
    ("DE", &["27498", "78266"]),
    ("ES", &["35", "38", "51", "52"]),
    ("FI", &["22"]),
    ("FR", &["97", "984", "986", "987", "988"]),
    ("GR", &["63086", "63087"]),
    ("IT", &["23041", "22061"]),
];

pub(super) struct Rule {
    pub charge: Charge,
    pub layer: Layer,
    pub is_from_the_file: bool,
    pub scope: Scope,
}

/// What a rule charges.
#[derive(Clone)]
pub(in crate::backend::catalog) struct Charge {
    pub(super) name: Option<Arc<str>>,
    pub(super) rate: Percent,
    pub(super) on_shipping: bool,
    /// Whether it is also charged on the other taxes.
    pub(super) is_compound: bool,
}

/// Of the rules in one layer, only the most specific applies. The layers add up.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Layer {
    /// A row's priority in the rate file. A rule with no name has the priority 1.
    Priority(u8),
    /// A rule's name, in lower case.
    Named(String),
}

/// The tax class and the place that a rule applies to.
#[derive(PartialEq)]
pub(super) struct Scope {
    pub class: Option<String>,
    pub country: Option<Country>,
    pub region: Option<String>,
    pub postal_codes: Vec<PostalCodes>,
    pub cities: Vec<String>,
}

/// An address in the form that rules are compared with.
#[derive(Default)]
pub(in crate::backend::catalog) struct Place {
    pub(super) country: Option<Country>,
    pub(super) region: Option<String>,
    pub(super) postal_code: String,
    pub(super) city: String,
}

/// Returns a tax class's normal form, which is `None` for the standard class.
pub(super) fn own_class(text: &str) -> Option<String> {
    Some(tax_class(text)).filter(|class| !is_standard(class))
}

pub(super) fn is_standard(class: &str) -> bool {
    matches!(class, "" | "standard" | "standard-rate")
}

pub(super) fn is_region_code(text: &str) -> bool {
    (1..=3).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// Returns a city's name without its accents, spaces and letter case.
pub(super) fn city_key(name: &str) -> String {
    compact(&name.nfkd().collect::<String>())
}

impl Rule {
    pub fn configured(table: &config::Tax, owner: &str) -> anyhow::Result<Self> {
        let postal_codes = table.postal_codes.iter().map(|pattern| {
            let country = table.country.as_ref();
            let country = country.with_context(|| format!("{owner}: postal_codes need their country"))?;
            PostalCodes::read(&pattern.0, country, owner)
        });
        let scope = Scope {
            class: table.class.as_deref().and_then(own_class),
            country: table.country.clone(),
            region: table.region.as_ref().map(|region| region.trim().to_uppercase()),
            postal_codes: postal_codes.collect::<anyhow::Result<_>>()?,
            cities: Vec::new(),
        };
        ensure!(
            scope.region.as_deref().is_none_or(|region| scope.country.is_some() && is_region_code(region)),
            "{owner}: a region needs its country, and is a code such as NY"
        );
        let name = table.name.as_deref().map(str::trim).filter(|name| !name.is_empty());
        Ok(Self {
            layer: name.map_or(Layer::Priority(1), |name| Layer::Named(name.to_lowercase())),
            charge: Charge {
                name: name.map(Into::into),
                rate: Percent::read(&table.percent.0, owner)?,
                on_shipping: table.on_shipping.unwrap_or(true),
                is_compound: false,
            },
            is_from_the_file: false,
            scope,
        })
    }

    pub fn is_zero(&self) -> bool {
        self.charge.rate == Percent::default()
    }
}

impl Scope {
    pub fn is_whole_country(&self) -> bool {
        self.region.is_none() && self.postal_codes.is_empty() && self.cities.is_empty()
    }

    /// Returns how specifically this scope covers goods of a class in a place, or `None` if it does not. The class counts
    /// most, and then the postal code, the city, the region and the country.
    pub fn fit(&self, class: Option<&str>, place: &Place) -> Option<(bool, usize, bool, bool, bool)> {
        fn fit<T: PartialEq>(ours: Option<T>, theirs: Option<T>) -> Option<bool> {
            (ours.is_none() || ours == theirs).then_some(ours.is_some())
        }
        let postal = match self.postal_codes.as_slice() {
            [] => 0,
            listed => listed.iter().filter_map(|codes| codes.fit(&place.postal_code)).max()?,
        };
        // A matching postal code is enough, so that another spelling of the city cannot lower the tax.
        let is_in_the_city = self.cities.contains(&place.city);
        (is_in_the_city || self.cities.is_empty() || postal > 0).then_some(())?;
        Some((
            fit(self.class.as_deref(), class)?,
            postal,
            is_in_the_city,
            fit(self.region.as_ref(), place.region.as_ref())?,
            fit(self.country.as_ref(), place.country.as_ref())?,
        ))
    }

    /// Returns one place that this scope covers.
    pub fn example(&self) -> Place {
        Place {
            country: self.country.clone(),
            region: self.region.clone(),
            postal_code: self.postal_codes.first().map(PostalCodes::example).unwrap_or_default(),
            city: self.cities.first().cloned().unwrap_or_default(),
        }
    }
}

impl Place {
    pub fn anywhere_in(country: &Country) -> Self {
        Self { country: Some(country.clone()), ..Self::default() }
    }

    pub(super) fn is_outside_the_vat_area(&self) -> bool {
        let country = self.country.as_ref().map_or("", Country::as_str);
        let starts =
            OUTSIDE_THE_VAT_AREA.iter().filter(|(code, _)| *code == country).flat_map(|(_, starts)| *starts);
        self.postal_code.len() == 5 && starts.into_iter().any(|start| self.postal_code.starts_with(start))
    }
}
