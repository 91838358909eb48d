//! The configured shipping options, and their availability and price for a destination.

use anyhow::ensure;
use counterfoil_verify::money::Currency;

use super::price;
use crate::config;
use crate::model::{Country, Delivery};

pub(super) struct ShippingOptions(Vec<Shipping>);

struct Shipping {
    delivery: Delivery,
    /// The subtotal after discounts, in minor units, at or above which this shipping option is free.
    free_over: Option<u64>,
    /// The countries that this option ships to. An empty list means every country.
    countries: Vec<Country>,
}

impl ShippingOptions {
    pub fn new(tables: &[config::Shipping], currency: Currency) -> anyhow::Result<Self> {
        let mut options = Vec::<Shipping>::new();
        for config::Shipping { id, title, price, free_over, countries } in tables {
            let owner = format!("the shipping option {id:?}");
            ensure!(
                options.iter().all(|other| other.delivery.id != *id && other.delivery.title != *title),
                "{owner} needs an id and a title of its own"
            );
            let amount = |figure| price::configured(figure, currency, &owner);
            options.push(Shipping {
                delivery: Delivery { id: id.clone(), title: title.clone(), price: amount(price)? },
                free_over: free_over.as_ref().map(amount).transpose()?,
                countries: countries.clone(),
            });
        }
        Ok(Self(options))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the countries named by any shipping option, sorted and without duplicates.
    pub fn countries(&self) -> Vec<Country> {
        let mut all: Vec<_> = self.0.iter().flat_map(|option| option.countries.clone()).collect();
        all.sort_by(|a, b| a.as_str().cmp(b.as_str()));
        all.dedup();
        all
    }

    pub fn to(&self, country: &Country, goods: u64) -> Vec<Delivery> {
        let serving =
            self.0.iter().filter(|option| option.countries.is_empty() || option.countries.contains(country));
        let priced = |option: &Shipping| match option.free_over {
            Some(threshold) if goods >= threshold => Delivery { price: 0, ..option.delivery.clone() },
            _ => option.delivery.clone(),
        };
        serving.map(priced).collect()
    }
}
