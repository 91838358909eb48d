//! The settings of a WooCommerce shop that decide how a cart is priced, and addresses in the form that it takes.

use std::collections::HashMap;

use anyhow::{Context as _, ensure};
use counterfoil_verify::money::Currency;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::api::{Api, Error};
use super::wire::Number;
use crate::model::{AddressPart, Country, Destination, Field, Message, Text};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Settings {
    pub currency: String,
    pub prices_include_tax: bool,
    /// Which address decides the tax: `shipping`, `billing` or `base`.
    pub tax_basis: String,
    pub checkout_page: u64,
    /// The shop's own address, where pickups are collected.
    pub base: Place,
    pub street: String,
    /// The first hundred of the shop's tax rates. A cart lists only one rate for each tax name.
    pub tax_rates: Vec<TaxRate>,
    decimals: u64,
    /// The countries that the shop sells to, or `None` for all that are not excluded.
    only_countries: Option<Vec<String>>,
    excluded_countries: Vec<String>,
    states: HashMap<String, Vec<State>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct TaxRate {
    pub country: String,
    pub rate: Number,
}

#[derive(Clone, Serialize, Deserialize)]
struct State {
    code: Value,
    name: String,
}

/// The parts of an address that decide tax and shipping. They identify nobody, so carts priced with them leave no
/// personal data in WooCommerce.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Place {
    pub country: String,
    pub state: String,
    pub postcode: String,
    pub city: String,
}

#[derive(Deserialize)]
struct Setting {
    id: String,
    #[serde(default)]
    value: Value,
}

#[derive(Deserialize)]
struct CountryStates {
    code: String,
    states: Vec<State>,
}

impl Settings {
    pub async fn read(api: &Api) -> anyhow::Result<Self> {
        let mut all = HashMap::new();
        for group in ["general", "tax", "advanced"] {
            let group = match api
                .get::<Vec<Setting>>(&format!("wc/v3/settings/{group}"), &[("_fields", "id,value")])
                .await
            {
                Err(error) if error.code() == "rest_no_route" => Err(Error::Blocked(
                    "this WordPress has no active WooCommerce, or its API is turned off".into(),
                )),
                // A shop with taxes off may have no such group.
                Err(error) if error.code() == "rest_setting_setting_group_invalid" => continue,
                other => other,
            };
            all.extend(group?.into_iter().map(|Setting { id, value }| (id, value)));
        }
        let value = |name: &str| all.get(&format!("woocommerce_{name}")).unwrap_or(&Value::Null);
        let text = |name: &str| value(name).as_str().unwrap_or_default();
        let list = |name: &str| Vec::<String>::deserialize(value(name)).unwrap_or_default();
        let (country, state) =
            text("default_country").split_once(':').unwrap_or((text("default_country"), ""));
        let countries: Vec<CountryStates> =
            api.get("wc/v3/data/countries", &[("_fields", "code,states")]).await?;
        let with_states = countries.into_iter().filter(|country| !country.states.is_empty());
        Ok(Self {
            currency: text("currency").into(),
            tax_rates: api.get("wc/v3/taxes", &[("per_page", "100"), ("_fields", "country,rate")]).await?,
            decimals: Number::of(value("price_num_decimals")).count(),
            prices_include_tax: text("calc_taxes") == "yes" && text("prices_include_tax") == "yes",
            tax_basis: text("tax_based_on").into(),
            checkout_page: Number::of(value("checkout_page_id")).count(),
            base: Place {
                country: country.into(),
                state: state.into(),
                postcode: text("store_postcode").into(),
                city: text("store_city").into(),
            },
            street: text("store_address").into(),
            only_countries: (text("allowed_countries") == "specific")
                .then(|| list("specific_allowed_countries")),
            excluded_countries: if text("allowed_countries") == "all_except" {
                list("all_except_countries")
            } else {
                Vec::new()
            },
            states: with_states.map(|country| (country.code, country.states)).collect(),
        })
    }

    /// Returns the shop's currency, if its totals can be charged exactly.
    pub fn currency(&self) -> anyhow::Result<Currency> {
        let currency: Currency = self.currency.parse().ok().with_context(|| {
            format!("WooCommerce sells in {:?}, which is not a currency that can be charged", self.currency)
        })?;
        ensure!(
            self.decimals <= currency.exponent().into(),
            "WooCommerce's prices have {} decimals, and {currency} has {}; change that under Settings, General",
            self.decimals,
            currency.exponent()
        );
        Ok(currency)
    }

    /// Returns the country whose tax applies to a cart that was priced for these shipping and billing addresses.
    pub fn tax_country<'a>(&'a self, places: Option<&'a [Place; 2]>) -> &'a str {
        &places.filter(|_| self.tax_basis != "base").map_or(&self.base, |[_, billing]| billing).country
    }

    /// Converts an address to WooCommerce's codes, or says what is wrong with it. `field` builds the path of one of its
    /// parts.
    pub fn place(
        &self,
        to: &Destination,
        country: &Country,
        field: fn(&str) -> Field,
    ) -> Result<Place, Message> {
        let code = country.as_str().to_owned();
        if self.excluded_countries.contains(&code)
            || self.only_countries.as_ref().is_some_and(|only| !only.contains(&code))
        {
            let why = format!("This shop does not sell to {code}.");
            return Err(Message::error("address_undeliverable", field("address_country"), why));
        }
        let text = |part: &Option<Text>| part.as_ref().map_or("", |text| text.0.trim()).to_owned();
        let region = text(&to.address_region);
        // Without its state, an address could miss a tax or a shipping zone that names it.
        let has_a_state = country.needs_region()
            || (!field("").is_billing()
                && Country::address_layout(Some(country)).concat().contains(&AddressPart::Region));
        let state = match self.states.get(&code).map(|states| find_state(states, country, &region)) {
            None => region,
            Some(Some(state)) => state,
            Some(None) if !has_a_state => String::new(),
            Some(None) => {
                let why =
                    format!("An address in {code} needs one of its states or provinces as address_region.");
                let code = if region.is_empty() { "missing" } else { "invalid" };
                return Err(Message::error(code, field("address_region"), why));
            }
        };
        Ok(Place { country: code, state, postcode: text(&to.postal_code), city: text(&to.address_locality) })
    }
}

/// Returns WooCommerce's code for a region. It is the ISO 3166-2 code, alone or after the country's, as in `CA`, `DE-BE`
/// and `JP13`.
fn find_state(states: &[State], country: &Country, region: &str) -> Option<String> {
    let code = |state: &State| state.code.as_str().map_or_else(|| state.code.to_string(), Into::into);
    let iso = country.region(region);
    let is_named = |state: &&State| {
        [code(state), state.name.clone()].iter().any(|name| name.to_lowercase() == region.to_lowercase())
    };
    let has_the_iso_code = |state: &&State| {
        let own = code(state);
        let rest = own.strip_prefix(country.as_str()).map(|rest| rest.trim_start_matches('-'));
        iso.is_some() && (iso == Some(&own) || iso == rest || iso == country.region(&state.name))
    };
    states.iter().find(is_named).or_else(|| states.iter().find(has_the_iso_code)).map(code)
}
