//! Validates discount codes and applies them to carts.

use std::collections::HashSet;

use anyhow::{bail, ensure};
use counterfoil_verify::text::quoted;
use jiff::Timestamp;

use super::percent::Percent;
use super::price;
use crate::config::{self, Config};
use crate::model::{self, Cart, Field, Message, Particular, PricedCart, Text, apportion};
use crate::products::Listing;

pub(super) struct Discounts(Vec<Discount>);

pub(super) struct Discount {
    pub code: String,
    max_uses: Option<u64>,
    reduction: Option<Reduction>,
    /// The ids of the shipping options that the code makes free, if it makes any. An empty list means all.
    free_shipping: Option<Vec<String>>,
    /// Whether the code may be used with other codes that allow it too.
    combines: bool,
    is_once_per_customer: bool,
    is_for_sale_items: bool,
    starts_at: Option<Timestamp>,
    ends_at: Option<Timestamp>,
    /// The minimum subtotal of the whole cart for the code to apply, in minor units.
    minimum: u64,
    /// The ids of the products or variants that the code applies to. An empty list means all products except gift
    /// cards.
    products: Vec<String>,
}

/// The codes of a cart that meet their conditions, each with its position in the cart, in the configuration's order.
pub(super) struct Accepted<'a>(Vec<(usize, &'a Discount)>);

/// Phrases in a title or category that identify a gift card. Gift cards are excluded from general discounts, which
/// would sell them below face value.
const VOUCHERS: [&str; 11] = [
    "gift card",
    "gift voucher",
    "gift certificate",
    "giftcard",
    "gutschein",
    "geschenkkarte",
    "carte cadeau",
    "tarjeta regalo",
    "buono regalo",
    "cadeaubon",
    "cadeaukaart",
];

#[derive(Clone, Copy)]
enum Reduction {
    Percent(Percent),
    Amount(u64),
}

impl Discounts {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let (tables, currency, zone) = (&config.discounts, config.merchant.currency, &config.timezone());
        let mut discounts = Self(Vec::new());
        for listed in tables {
            let owner = format!("the discount {:?}", listed.code);
            let amount = |figure| price::configured(figure, currency, &owner);
            ensure!(
                discounts.find(&listed.code).is_none(),
                "{owner} is listed twice; letter case makes no difference"
            );
            let reduction = match (&listed.percent, &listed.amount) {
                (Some(percent), None) => Some(Reduction::Percent(Percent::read(&percent.0, &owner)?)),
                (None, Some(off)) => Some(Reduction::Amount(amount(off)?)),
                (None, None) if listed.free_shipping => None,
                _ => bail!("{owner} needs exactly one of percent and amount, or free_shipping = true"),
            };
            for id in &listed.shipping_options {
                ensure!(
                    listed.free_shipping,
                    "{owner} has shipping_options, so it needs free_shipping = true"
                );
                ensure!(
                    config.shipping.iter().any(|option| option.id == *id),
                    "{owner} names the shipping option {id:?}, and no [[shipping]] has that id"
                );
            }
            ensure!(
                !listed.code.contains(',') || tables.iter().all(|any| !any.combines),
                "{owner} has a comma, which is what buyers type between codes that combine"
            );
            let span = |day: &Option<config::Day>| day.as_ref().and_then(|day| day.span(zone));
            let starts_at = span(&listed.first_day).map(|(first, _)| first);
            let ends_at = span(&listed.last_day).map(|(_, last)| last);
            ensure!(
                ends_at.is_none() || starts_at <= ends_at,
                "{owner} has its last_day before its first_day"
            );
            ensure!(
                listed.products.as_ref().is_none_or(|ids| !ids.is_empty()),
                "{owner} has no products; leave that out to cover all"
            );
            discounts.0.push(Discount {
                code: listed.code.trim().into(),
                max_uses: listed.max_uses,
                minimum: listed.minimum.as_ref().map_or(Ok(0), amount)?,
                products: listed.products.iter().flatten().map(|id| id.0.trim().into()).collect(),
                reduction,
                free_shipping: listed.free_shipping.then(|| listed.shipping_options.clone()),
                combines: listed.combines,
                is_once_per_customer: listed.once_per_customer == Some(true),
                is_for_sale_items: listed.on_sale_items.unwrap_or(reduction.is_none()),
                starts_at,
                ends_at,
            });
        }
        Ok(discounts)
    }

    pub fn find(&self, code: &str) -> Option<&Discount> {
        self.0.iter().find(|discount| discount.code.to_lowercase() == code.trim().to_lowercase())
    }

    /// Returns a (code, id) pair for every product or variant id that a discount is restricted to.
    pub fn products(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter().flat_map(|discount| discount.products.iter().map(move |id| (&discount.code, id)))
    }

    /// Takes the cart's valid codes off its goods, and adds a warning for every other code. Codes add up only if each
    /// says that it combines. They apply in the configuration's order, so a buyer gains nothing by reordering them.
    ///
    /// `listings` has the listing of each priced line, and `used_up` has the counters that have reached their limit.
    pub fn apply(
        &self,
        priced: &mut PricedCart,
        listings: &[&Listing],
        cart: &Cart,
        used_up: &HashSet<String>,
        now: Timestamp,
    ) -> Accepted<'_> {
        let mut accepted = Vec::<(usize, &Discount)>::new();
        for (index, Text(code)) in cart.codes.iter().enumerate() {
            let Some(found) = self.find(code) else {
                priced.messages.push(refused(cart, index, "invalid", "is not known"));
                continue;
            };
            let others = || accepted.iter().map(|(_, other)| other);
            let (reason, why) = if found.starts_at.is_some_and(|start| now < start) {
                ("invalid", "is not valid yet")
            } else if found.ends_at.is_some_and(|end| end < now) {
                ("expired", "has expired")
            } else if used_up.contains(&found.code) {
                ("expired", "has been used up")
            } else if cart.customer_code(&found.code).is_some_and(|counter| used_up.contains(&counter)) {
                ("user_ineligible", "can be used only once for each email address")
            } else if found.misses_the_chosen_option(cart) {
                ("not_applicable", "is for another shipping option")
            } else if others().any(|other| other.code == found.code) {
                ("already_applied", "is applied already")
            } else if others().any(|other| !(other.combines && found.combines)) {
                ("combination_disallowed", "cannot be combined with another")
            } else if priced.subtotal() < found.minimum {
                let why =
                    format!("needs goods worth {} or more", priced.amount_text(found.minimum.cast_signed()));
                let warning = refused(cart, index, "minimum_not_met", &why);
                priced.messages.push(warning.about(Particular::MinimumSpend(found.minimum)));
                continue;
            } else if !listings.is_empty() && !listings.iter().any(|listing| found.covers(listing, now)) {
                ("not_applicable", "is for other products")
            } else {
                accepted.push((index, found));
                continue;
            };
            priced.messages.push(refused(cart, index, reason, why));
        }
        if accepted.iter().any(|(_, found)| found.is_once_per_customer) && cart.email().is_none() {
            priced.messages.push(Message::error(
                "missing",
                Field::EMAIL,
                "This code needs the buyer's email address.",
            ));
        }
        accepted.sort_by_key(|(_, found)| self.0.iter().position(|listed| listed.code == found.code));
        accepted.iter().for_each(|(_, found)| found.take_off(priced, listings, now));
        Accepted(accepted)
    }
}

fn refused(cart: &Cart, index: usize, reason: &str, why: &str) -> Message {
    let code = quoted(cart.codes.get(index).map_or("", |code| &code.0));
    Message::warning(
        &format!("discount_code_{reason}"),
        Field::discount_code(index),
        format!("The code {code} {why}."),
    )
}

impl Accepted<'_> {
    /// Takes the price of the chosen shipping option off, if a code makes it free. A code that has then taken nothing off
    /// is not applied, so it is not used up.
    pub fn apply_to_shipping(self, priced: &mut PricedCart, cart: &Cart) {
        let option = priced.delivery.as_ref().filter(|_| priced.is_shipped()).map(|option| option.id.clone());
        for (at, (index, found)) in self.0.into_iter().enumerate() {
            let Some((free, option)) = found.free_shipping.as_ref().zip(option.as_ref()) else { continue };
            let left = priced.shipping();
            match priced.discounts.get_mut(at) {
                Some(applied) if free.is_empty() || free.contains(option) => applied.shipping = left,
                _ if found.reduction.is_none() => priced.messages.push(refused(
                    cart,
                    index,
                    "not_applicable",
                    "is for another shipping option",
                )),
                _ => {}
            }
        }
        priced.discounts.retain(|applied| applied.amount() > 0);
    }
}

impl Discount {
    /// Returns the counters of this code's uses that have a limit, each with that limit.
    pub fn limits(&self, cart: &Cart) -> Vec<(String, u64)> {
        let in_all = self.max_uses.map(|most| (self.code.clone(), most));
        let by_this_buyer = cart.customer_code(&self.code).filter(|_| self.is_once_per_customer);
        in_all.into_iter().chain(by_this_buyer.map(|counter| (counter, 1))).collect()
    }

    /// Whether this code only makes shipping free, and not the way that the buyer chose. It must then block no other code.
    fn misses_the_chosen_option(&self, cart: &Cart) -> bool {
        let Some((free, Text(chosen))) = self.free_shipping.as_ref().zip(cart.option.as_ref()) else {
            return false;
        };
        self.reduction.is_none()
            && (cart.wanted_pickup().is_some() || !(free.is_empty() || free.contains(chosen)))
    }

    /// Whether this discount applies to the listing. A gift card qualifies only if the discount names it, and an item
    /// on sale only if the discount allows sale items.
    fn covers(&self, listing @ Listing { variant, .. }: &Listing, now: Timestamp) -> bool {
        let is_named = self.products.iter().any(|id| *id == variant.id || id == variant.product_id());
        let names =
            variant.details.categories.iter().map(|category| &category.value).chain([&variant.details.title]);
        let is_voucher = || {
            names.map(|name| name.to_lowercase()).any(|name| VOUCHERS.iter().any(|word| name.contains(word)))
        };
        (is_named || (self.products.is_empty() && !is_voucher()))
            && (self.is_for_sale_items || listing.prices_at(now).1.is_none())
    }

    fn take_off(&self, priced: &mut PricedCart, listings: &[&Listing], now: Timestamp) {
        let left = |((line, share), listing): ((&model::Line, &model::LineShare), &&Listing)| {
            if self.covers(listing, now) { line.amount() - share.discount } else { 0 }
        };
        let covered: Vec<_> = priced.lines.iter().zip(&priced.shares).zip(listings).map(left).collect();
        let goods = match self.reduction {
            Some(Reduction::Percent(percent)) => percent.of(covered.iter().sum()),
            Some(Reduction::Amount(amount)) => amount.min(covered.iter().sum()),
            None => 0,
        };
        priced
            .shares
            .iter_mut()
            .zip(apportion(goods, &covered))
            .for_each(|(share, part)| share.discount += part);
        priced.discounts.push(model::Discount { code: Some(self.code.clone()), goods, shipping: 0 });
    }
}
