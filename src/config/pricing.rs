//! The configuration tables for a shop's shipping, pickups, discount codes and taxes.

use anyhow::ensure;
use serde::Deserialize;

use super::shop::{Day, Figure};
use crate::model::Country;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Shipping {
    pub id: String,
    pub title: String,
    pub price: Figure,
    pub free_over: Option<Figure>,
    #[serde(default, deserialize_with = "countries")]
    pub countries: Vec<Country>,
    #[serde(default)]
    pub regions: Vec<String>,
    #[serde(default)]
    pub except_regions: Vec<String>,
    #[serde(default)]
    pub postal_codes: Vec<Figure>,
    #[serde(default)]
    pub except_postal_codes: Vec<Figure>,
    #[serde(default)]
    pub classes: Vec<String>,
    #[serde(default)]
    pub except_classes: Vec<String>,
    pub min_weight: Option<Figure>,
    pub max_weight: Option<Figure>,
}

/// A place where buyers can collect their goods.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pickup {
    pub id: String,
    pub title: String,
    pub price: Option<Figure>,
    pub street: String,
    pub city: String,
    pub postal_code: Option<Figure>,
    pub region: Option<String>,
    pub country: Country,
}

/// Reads a list of countries, in which `EU` stands for all of its members.
fn countries<'de, D: serde::Deserializer<'de>>(written: D) -> Result<Vec<Country>, D::Error> {
    let mut members: Vec<_> =
        Country::all_codes().filter_map(Country::find).filter(Country::is_in_the_eu).collect();
    members.sort_by(|a, b| a.as_str().cmp(b.as_str()));
    let mut all = Vec::new();
    for named in Vec::<Country>::deserialize(written)? {
        for country in if named.as_str() == "EU" { members.clone() } else { vec![named] } {
            all.extend((!all.contains(&country)).then_some(country));
        }
    }
    Ok(all)
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Discount {
    pub code: String,
    pub percent: Option<Figure>,
    pub amount: Option<Figure>,
    pub minimum: Option<Figure>,
    pub products: Option<Vec<Figure>>,
    pub first_day: Option<Day>,
    pub last_day: Option<Day>,
    pub max_uses: Option<u64>,
    pub on_sale_items: Option<bool>,
    pub once_per_customer: Option<bool>,
    #[serde(default)]
    pub free_shipping: bool,
    /// The ids of the shipping options that `free_shipping` covers. An empty list means all.
    #[serde(default)]
    pub shipping_options: Vec<String>,
    #[serde(default)]
    pub combines: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tax {
    pub name: Option<String>,
    pub country: Option<Country>,
    /// Once the file is read, this is empty: each of its countries has a copy of the rule.
    #[serde(default, deserialize_with = "countries")]
    pub countries: Vec<Country>,
    pub region: Option<String>,
    #[serde(default)]
    pub postal_codes: Vec<Figure>,
    pub class: Option<String>,
    pub percent: Figure,
    pub on_shipping: Option<bool>,
}

/// Replaces each tax rule for a list of countries with one for each. A country's own rule goes before a list's.
pub(super) fn one_for_each_country(taxes: Vec<Tax>) -> anyhow::Result<Vec<Tax>> {
    let (lists, own): (Vec<_>, Vec<_>) = taxes.into_iter().partition(|tax| !tax.countries.is_empty());
    let mut all = own.clone();
    for list in lists {
        ensure!(
            list.country.is_none() && list.region.is_none() && list.postal_codes.is_empty(),
            "a [[taxes]] table with countries takes no country, region or postal_codes; write those in a table of their own"
        );
        let is_rival = |tax: &&Tax| {
            (&tax.class, &tax.name) == (&list.class, &list.name)
                && tax.region.is_none()
                && tax.postal_codes.is_empty()
        };
        let has_own_rule =
            |country: &Country| own.iter().filter(is_rival).any(|tax| tax.country.as_ref() == Some(country));
        let others = list.countries.iter().filter(|country| !has_own_rule(country));
        all.extend(others.map(|country| Tax {
            country: Some(country.clone()),
            countries: Vec::new(),
            ..list.clone()
        }));
    }
    Ok(all)
}
