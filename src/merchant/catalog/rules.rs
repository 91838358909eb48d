//! Shipping options, discount codes and tax rates, checked once at start.

use anyhow::{anyhow, bail, ensure};
use jiff::civil::Date;
use rust_decimal::prelude::ToPrimitive as _;
use rust_decimal::{Decimal, RoundingStrategy};

use super::price;
use crate::config::{self, Figure};
use crate::model::Country;
use crate::money::{Currency, Money};

pub(crate) struct PricingTables<'a> {
    pub currency: Currency,
    pub prices_include_tax: bool,
    pub shipping: &'a [config::Shipping],
    pub discounts: &'a [config::Discount],
    pub taxes: &'a [config::Tax],
}

pub(crate) struct PricingRules {
    pub currency: Currency,
    pub prices_include_tax: bool,
    pub shipping: Vec<Shipping>,
    discounts: Vec<Discount>,
    taxes: Vec<Tax>,
}

pub(crate) struct Shipping {
    pub id: String,
    pub title: String,
    pub price: Money,
    countries: Vec<Country>,
}

pub(crate) struct Discount {
    pub code: String,
    pub reduction: Reduction,
    pub last_day: Option<Date>,
}

#[derive(Clone, Copy)]
pub(crate) enum Reduction {
    Percent(Percent),
    Amount(Money),
}

pub(crate) struct Tax {
    pub rate: Percent,
    pub on_shipping: bool,
    place: (Option<Country>, Option<String>),
}

#[derive(Clone, Copy)]
pub(crate) struct Percent(pub Decimal);

impl Percent {
    fn read(Figure(text): &Figure, owner: &str) -> anyhow::Result<Self> {
        let number = text.trim().trim_end_matches('%').trim().replace(',', ".").parse().ok();
        let number = number.filter(|number: &Decimal| {
            (Decimal::ZERO..=Decimal::ONE_HUNDRED).contains(number) && number.scale() <= 6
        });
        number.map(Self).ok_or_else(|| anyhow!("{owner}: percent {text:?} must be a number from 0 to 100"))
    }

    pub fn of(self, minor: u64) -> u64 {
        self.share(minor, Decimal::ONE_HUNDRED)
    }

    /// The part of a gross amount that is this tax.
    pub fn within(self, minor: u64) -> u64 {
        self.share(minor, Decimal::ONE_HUNDRED + self.0)
    }

    fn share(self, minor: u64, whole: Decimal) -> u64 {
        let exact = Decimal::from(minor) * self.0 / whole;
        exact.round_dp_with_strategy(0, RoundingStrategy::MidpointAwayFromZero).to_u64().unwrap_or(minor)
    }
}

impl PricingRules {
    pub fn new(tables: &PricingTables) -> anyhow::Result<Self> {
        let money = |Figure(text): &Figure, owner: &str| {
            price::parse(text, tables.currency).map_err(|why| anyhow!("{owner}: {text:?} {why}"))
        };
        let PricingTables { currency, prices_include_tax, .. } = *tables;
        let mut rules = Self {
            currency,
            prices_include_tax,
            shipping: Vec::new(),
            discounts: Vec::new(),
            taxes: Vec::new(),
        };
        for listed in tables.shipping {
            let (id, title, owner) =
                (listed.id.clone(), listed.title.clone(), format!("the shipping option {:?}", listed.id));
            ensure!(
                rules.shipping.iter().all(|other| other.id != id && other.title != title),
                "{owner} needs an id and a title of its own"
            );
            rules.shipping.push(Shipping {
                id,
                title,
                price: money(&listed.price, &owner)?,
                countries: listed.countries.clone(),
            });
        }
        for listed in tables.discounts {
            let owner = format!("the discount {:?}", listed.code);
            ensure!(
                rules.discount(&listed.code).is_none(),
                "{owner} is listed twice; letter case makes no difference"
            );
            let reduction = match (&listed.percent, &listed.amount) {
                (Some(percent), None) => Reduction::Percent(Percent::read(percent, &owner)?),
                (None, Some(amount)) => Reduction::Amount(money(amount, &owner)?),
                _ => bail!("{owner} needs exactly one of percent and amount"),
            };
            rules.discounts.push(Discount {
                code: listed.code.trim().into(),
                reduction,
                last_day: listed.last_day.as_ref().map(|day| day.0),
            });
        }
        for listed in tables.taxes {
            let place =
                (listed.country.clone(), listed.region.as_ref().map(|region| region.trim().to_uppercase()));
            let owner = format!("the tax for {}", place.0.as_ref().map_or("everywhere", Country::as_str));
            ensure!(rules.taxes.iter().all(|other| other.place != place), "{owner} is listed twice");
            ensure!(
                place.1.as_deref().is_none_or(|region| place.0.is_some() && is_region_code(region)),
                "{owner}: a region needs its country, and is a code such as NY"
            );
            ensure!(
                place.0.is_none() || !rules.shipping.is_empty(),
                "{owner} could never apply, since no address is asked for without [[shipping]]; remove its country"
            );
            rules.taxes.push(Tax {
                rate: Percent::read(&listed.percent, &owner)?,
                on_shipping: listed.on_shipping.unwrap_or(true),
                place,
            });
        }
        Ok(rules)
    }

    pub fn shipping_to<'a>(&'a self, country: &'a Country) -> impl Iterator<Item = &'a Shipping> {
        self.shipping
            .iter()
            .filter(|option| option.countries.is_empty() || option.countries.contains(country))
    }

    pub fn discount(&self, code: &str) -> Option<&Discount> {
        self.discounts.iter().find(|discount| discount.code.to_lowercase() == code.trim().to_lowercase())
    }

    /// Whether leaving the region out, or misspelling it, could have lowered the tax.
    pub fn lacks_region(&self, country: &Country, region: Option<&str>) -> bool {
        let general = self.tax(Some(country), None);
        let could_be_more = |tax: &Tax| match general {
            Some(general) if general.rate.0 >= tax.rate.0 => {
                tax.on_shipping && !general.on_shipping && !tax.rate.0.is_zero()
            }
            _ => !tax.rate.0.is_zero(),
        };
        self.regional(country).any(could_be_more)
            && region.and_then(|region| self.region(country, region)).is_none()
    }

    pub fn a_taxed_region(&self, country: &Country) -> &str {
        self.regional(country).find_map(|tax| tax.place.1.as_deref()).unwrap_or_default()
    }

    /// The most specific rate.
    pub fn tax(&self, country: Option<&Country>, region: Option<&str>) -> Option<&Tax> {
        let region = country.zip(region).and_then(|(country, region)| self.region(country, region));
        [(country, region), (country, None), (None, None)].into_iter().find_map(|place| {
            self.taxes.iter().find(|tax| (tax.place.0.as_ref(), tax.place.1.as_deref()) == place)
        })
    }

    fn regional<'a>(&'a self, country: &Country) -> impl Iterator<Item = &'a Tax> {
        self.taxes.iter().filter(move |tax| tax.place.0.as_ref() == Some(country) && tax.place.1.is_some())
    }

    /// Whether a region was given, has a bearing on the tax, and is not understood.
    pub fn is_unknown_region(&self, country: &Country, region: Option<&str>) -> bool {
        self.regional(country).next().is_some()
            && region.is_some_and(|region| self.region(country, region).is_none())
    }

    /// A region's code, if that settles its rate. A province of a region that has a rate does not.
    fn region<'a>(&'a self, country: &Country, text: &'a str) -> Option<&'a str> {
        let listed = || self.regional(country).filter_map(|tax| tax.place.1.as_deref());
        let known = country.region(text);
        if let Some(code) =
            listed().find(|code| code.eq_ignore_ascii_case(text.trim()) || known == Some(code))
        {
            return Some(code);
        }
        // No name can be told from a code of the merchant's own, so beside one of those only codes are taken.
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
