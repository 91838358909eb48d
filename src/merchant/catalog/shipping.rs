//! The shipping options, and choosing one for an address.

use anyhow::ensure;

use super::price;
use crate::config;
use crate::model::{Cart, Country, Delivery, Field, Message, PricedCart, Text};
use crate::money::Currency;

pub(super) struct ShippingOptions(Vec<Shipping>);

struct Shipping {
    delivery: Delivery,
    /// It costs nothing when the goods, after any discount, come to this or more.
    free_over: Option<u64>,
    /// Empty is anywhere.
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

    /// Each once, or `None` if some option goes anywhere.
    pub fn countries(&self) -> Option<Vec<Country>> {
        let mut all: Vec<_> = self.0.iter().flat_map(|option| option.countries.clone()).collect();
        all.sort_by(|a, b| a.as_str().cmp(b.as_str()));
        all.dedup();
        self.0.iter().all(|option| !option.countries.is_empty()).then_some(all)
    }

    fn to(&self, country: &Country, goods: u64) -> Vec<Delivery> {
        let serving =
            self.0.iter().filter(|option| option.countries.is_empty() || option.countries.contains(country));
        let priced = |option: &Shipping| match option.free_over {
            Some(threshold) if goods >= threshold => Delivery { price: 0, ..option.delivery.clone() },
            _ => option.delivery.clone(),
        };
        serving.map(priced).collect()
    }

    /// Lists the options for the address, and takes the selected one. Nothing is ever substituted.
    ///
    /// `tax_faults` says what the tax needs of an address in that country.
    pub fn arrange(
        &self,
        priced: &mut PricedCart,
        cart: &Cart,
        tax_faults: impl FnOnce(&Country) -> Vec<Message>,
    ) -> Result<(), Message> {
        let goods = priced.discounted();
        let options = priced.options.insert(Vec::new());
        let missing =
            |path: Field, what: &str| Message::error("missing", path, format!("The checkout needs {what}."));
        let to = cart.destination.as_ref().ok_or_else(|| match cart.other_destinations.is_empty() {
            true => missing(Field::SHIPPING, "a shipping address"),
            false => missing(Field::DESTINATION, "one of its destinations to be selected"),
        })?;
        let country = to.country().ok_or_else(|| match &to.address_country {
            None => missing(Field::address("address_country"), "the destination's address_country"),
            Some(_) => {
                let why =
                    "There is no such country. Give its ISO 3166 code, such as DE, or its English name.";
                Message::error("invalid", Field::address("address_country"), why)
            }
        })?;
        *options = self.to(&country, goods);
        if options.is_empty() {
            let why = format!("This shop does not ship to {}.", country.as_str());
            return Err(Message::error("address_undeliverable", Field::address("address_country"), why));
        }
        let ids = options.iter().map(|option| option.id.as_str()).collect::<Vec<_>>().join(" or ");
        priced.delivery = match (&cart.option, options.as_slice()) {
            (None, [only]) => Some(only.clone()),
            (None, _) => None,
            (Some(Text(id)), _) => {
                let why = || format!("The shipping option for this address must be {ids}.");
                let chosen = options.iter().find(|option| option.id == *id);
                Some(chosen.ok_or_else(|| Message::error("invalid", Field::SHIPPING_OPTION, why()))?.clone())
            }
        };
        priced.messages.extend(tax_faults(&country));
        for (name, value) in
            [("street_address", &to.street_address), ("address_locality", &to.address_locality)]
        {
            priced.messages.extend(
                Text::is_blank(value)
                    .then(|| missing(Field::address(name), &format!("the destination's {name}"))),
            );
        }
        priced
            .delivery
            .as_ref()
            .map(drop)
            .ok_or_else(|| missing(Field::SHIPPING_OPTION, &format!("a shipping option: {ids}")))
    }
}
