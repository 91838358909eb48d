//! From a cart to exact totals.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::cart::{Cart, Text, invalid};
use super::message::Message;
use crate::catalog::{Availability, Product, Reduction, Tariff};
use crate::config::Country;
use crate::money::{Currency, Money};
use crate::seller::{Refusal, Seller};
use crate::store::Db;
use crate::text::quoted;

const DESTINATION: &str = "$.fulfillment.methods[0].destinations[0]";
pub(super) const OPTION: &str = "$.fulfillment.methods[0].groups[0].selected_option_id";

/// A session's terms. Amounts are minor units of `currency`, and their sum is known to be in range.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Priced {
    pub(super) currency: Currency,
    pub(super) lines: Vec<Line>,
    pub(super) discount: Option<(String, u64)>,
    /// `None` in a shop that does not ship.
    pub(super) options: Option<Vec<Delivery>>,
    pub(super) delivery: Option<Delivery>,
    pub(super) tax: Option<u64>,
    pub(super) tax_is_included: bool,
    /// What is taken off, so that the rail can charge the total exactly.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) rounding: Option<u64>,
    pub(super) messages: Vec<Message>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Line {
    pub item: String,
    pub title: String,
    pub image: Option<String>,
    pub price: u64,
    pub quantity: u32,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Delivery {
    pub id: String,
    pub title: String,
    pub price: u64,
}

impl Line {
    pub fn amount(&self) -> u64 {
        self.price.saturating_mul(self.quantity.into())
    }
}

impl Priced {
    pub(super) fn subtotal(&self) -> u64 {
        self.lines.iter().map(Line::amount).fold(0, u64::saturating_add)
    }

    fn discounted(&self) -> u64 {
        self.subtotal() - self.discount.as_ref().map_or(0, |(_, amount)| *amount)
    }

    fn shipping(&self) -> u64 {
        self.delivery.as_ref().map_or(0, |delivery| delivery.price)
    }

    pub(super) fn total(&self) -> u64 {
        self.discounted() + self.shipping() + self.tax.filter(|_| !self.tax_is_included).unwrap_or(0)
            - self.rounding.unwrap_or(0)
    }

    pub(super) fn first_error(&self) -> Option<&Message> {
        self.messages.iter().find(|message| message.is_error)
    }

    pub(super) fn blocked(mut self, why: String) -> Self {
        self.messages = vec![Message::error("invalid", "$.line_items", why)];
        self
    }

    /// How many of each item, over all lines.
    pub(super) fn units(&self) -> BTreeMap<&str, u64> {
        let mut units = BTreeMap::new();
        self.lines
            .iter()
            .for_each(|line| *units.entry(line.item.as_str()).or_default() += u64::from(line.quantity));
        units
    }

    /// One code applies. Stacking is something that a merchant should choose, not discover.
    fn apply_codes(&mut self, codes: &[Text], tariff: &Tariff, today: jiff::civil::Date) {
        for (index, Text(code)) in codes.iter().enumerate() {
            let (reason, why) = match (tariff.discount(code), &self.discount) {
                (None, _) => ("invalid", "is not known"),
                (Some(found), _) if found.last_day.is_some_and(|last| last < today) => {
                    ("expired", "has expired")
                }
                (Some(found), Some((applied, _))) if found.code == *applied => {
                    ("already_applied", "is applied already")
                }
                (Some(_), Some(_)) => ("combination_disallowed", "cannot be combined with another"),
                (Some(found), None) => {
                    let amount = match found.reduction {
                        Reduction::Percent(percent) => percent.of(self.subtotal()),
                        Reduction::Amount(amount) => amount.minor().min(self.subtotal()),
                    };
                    self.discount = Some((found.code.clone(), amount)).filter(|_| amount > 0);
                    continue;
                }
            };
            let (path, content) =
                (format!("$.discounts.codes[{index}]"), format!("The code {} {why}.", quoted(code)));
            self.messages.push(Message::warning(&format!("discount_code_{reason}"), path, content));
        }
    }

    /// Lists the options for the address, and takes the selected one. Nothing is ever substituted.
    fn arrange_delivery(&mut self, cart: &Cart, tariff: &Tariff) -> Result<(), Message> {
        let options = self.options.insert(Vec::new());
        let missing =
            |path: String, what: &str| Message::error("missing", path, format!("The checkout needs {what}."));
        let to =
            cart.destination.as_ref().ok_or_else(|| missing("$.fulfillment".into(), "a shipping address"))?;
        let field = |name: &str| format!("{DESTINATION}.{name}");
        let (country, region) = cart.place();
        let country =
            country.ok_or_else(|| missing(field("address_country"), "the country as a two-letter code"))?;
        let delivery = |option: &crate::catalog::Shipping| Delivery {
            id: option.id.clone(),
            title: option.title.clone(),
            price: option.price.minor(),
        };
        options.extend(tariff.shipping_to(&country).map(delivery));
        if options.is_empty() {
            let why = format!("This shop does not ship to {}.", country.as_str());
            return Err(Message::error("address_undeliverable", field("address_country"), why));
        }
        let ids = options.iter().map(|option| option.id.as_str()).collect::<Vec<_>>().join(" or ");
        self.delivery = match (&cart.option, options.as_slice()) {
            (None, [only]) => Some(only.clone()),
            (None, _) => None,
            (Some(Text(id)), _) => {
                let unknown = || {
                    Message::error(
                        "invalid",
                        OPTION,
                        format!("The shipping option for this address must be {ids}."),
                    )
                };
                Some(options.iter().find(|option| option.id == *id).ok_or_else(unknown)?.clone())
            }
        };
        if tariff.lacks_region(&country, region) {
            return Err(missing(field("address_region"), "the region as its code, such as NY"));
        }
        let is_blank =
            |(_, value): &(&str, &Option<Text>)| value.as_ref().is_none_or(|text| text.0.trim().is_empty());
        if let Some((name, _)) =
            [("street_address", &to.street_address), ("address_locality", &to.address_locality)]
                .into_iter()
                .find(is_blank)
        {
            return Err(missing(field(name), &format!("the destination's {name}")));
        }
        self.delivery
            .as_ref()
            .map(drop)
            .ok_or_else(|| missing(OPTION.into(), &format!("a shipping option: {ids}")))
    }
}

impl Cart {
    fn place(&self) -> (Option<Country>, Option<&str>) {
        let Some(to) = &self.destination else { return (None, None) };
        (
            to.address_country.clone().and_then(|text| text.0.try_into().ok()),
            to.address_region.as_ref().map(|text| text.0.as_str()),
        )
    }
}

/// `None` where there is no limit.
pub(super) fn stock_left(db: &mut Db, product: &Product) -> crate::store::Result<Option<u64>> {
    if product.availability == Availability::OutOfStock {
        return Ok(Some(0));
    }
    product.quantity.map(|offered| Ok(offered.saturating_sub(db.stock_taken(&product.id)?))).transpose()
}

pub(super) fn shortage(item: &str, left: u64) -> String {
    if left == 0 {
        format!("{} is out of stock.", quoted(item))
    } else {
        format!("{} has only {left} left.", quoted(item))
    }
}

impl Seller {
    pub(super) fn price(&self, db: &mut Db, cart: &Cart) -> crate::store::Result<Result<Priced, Refusal>> {
        let (catalog, tariff) = (self.shelf.catalog(), &self.shelf.tariff);
        let mut priced = Priced {
            currency: self.config.merchant.currency,
            lines: Vec::new(),
            discount: None,
            options: None,
            delivery: None,
            tax: None,
            tax_is_included: self.config.catalog.prices_include_tax,
            rounding: None,
            messages: Vec::new(),
        };
        let mut wanted = BTreeMap::<&str, u64>::new();
        for wish in &cart.lines {
            let (id, quantity, path) =
                (&wish.item.id.0, wish.quantity, format!("$.line_items[{}]", priced.lines.len()));
            // C62 is the code for "each".
            let is_by_piece = wish.item.quantity_unit.as_ref().is_none_or(|unit| unit.unit.0 == "C62");
            let Some(product) = catalog.get(id).filter(|_| is_by_piece) else {
                let why = if is_by_piece { "is not in the catalog" } else { "is not sold in that unit" };
                priced.messages.push(Message::error(
                    "item_unavailable",
                    "$.line_items",
                    format!("{} {why}.", quoted(id)),
                ));
                continue;
            };
            let so_far = wanted.entry(id).or_default();
            *so_far += u64::from(quantity);
            if let Some(left) = stock_left(db, product)?.filter(|left| left < so_far) {
                priced.messages.push(Message::error("out_of_stock", path, shortage(id, left)));
            }
            let (title, image) = (product.title.clone(), product.image_link.clone());
            priced.lines.push(Line {
                item: id.clone(),
                price: product.price.minor(),
                title,
                image,
                quantity,
            });
        }
        let too_large =
            || Ok(Err(invalid(format!("its total is above the limit of {} minor units", Money::MAX_MINOR))));
        if priced.subtotal() > Money::MAX_MINOR {
            return too_large();
        }
        priced.apply_codes(&cart.codes, tariff, crate::clock::day(self.clock.now()));
        if !tariff.shipping.is_empty()
            && let Err(message) = priced.arrange_delivery(cart, tariff)
        {
            priced.messages.push(message);
        }
        let (country, region) = cart.place();
        priced.tax = tariff.tax(country.as_ref(), region).map(|tax| {
            let base = priced.discounted() + if tax.on_shipping { priced.shipping() } else { 0 };
            if priced.tax_is_included { tax.rate.within(base) } else { tax.rate.of(base) }
        });
        let Ok(total) = Money::new(priced.total(), priced.currency) else { return too_large() };
        match self.rail.chargeable(total) {
            Ok(rounded) => priced.rounding = Some(total.minor() - rounded.minor()).filter(|less| *less > 0),
            // Until nothing else is missing, this is not the total that would be charged.
            Err(why) if priced.first_error().is_none() => {
                priced.messages.push(Message::error("total_not_payable", "$.totals", why))
            }
            Err(_) => {}
        }
        Ok(Ok(priced))
    }
}
