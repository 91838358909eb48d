//! Validates discount codes and applies them to carts.

use std::collections::HashMap;

use anyhow::{bail, ensure};
use counterfoil_verify::money::Currency;
use counterfoil_verify::text::quoted;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::percent::Percent;
use super::price;
use crate::backend::Listing;
use crate::config;
use crate::model::{Cart, Field, Message, Particular, PricedCart, Text, apportion};

pub(super) struct Discounts(Vec<Discount>);

pub(super) struct Discount {
    pub code: String,
    pub max_uses: Option<u64>,
    reduction: Reduction,
    pub is_once_per_customer: bool,
    is_for_sale_items: bool,
    starts_at: Option<Timestamp>,
    ends_at: Option<Timestamp>,
    /// The minimum subtotal of the whole cart for the code to apply, in minor units.
    minimum: u64,
    /// The ids of the products or variants that the code applies to. An empty list means all products except gift
    /// cards.
    products: Vec<String>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct CodeUses {
    pub in_all: u64,
    pub by_this_customer: u64,
}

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
    pub fn new(tables: &[config::Discount], currency: Currency, zone: &TimeZone) -> anyhow::Result<Self> {
        let mut discounts = Self(Vec::new());
        for listed in tables {
            let owner = format!("the discount {:?}", listed.code);
            let amount = |figure| price::configured(figure, currency, &owner);
            ensure!(
                discounts.find(&listed.code).is_none(),
                "{owner} is listed twice; letter case makes no difference"
            );
            let reduction = match (&listed.percent, &listed.amount) {
                (Some(percent), None) => Reduction::Percent(Percent::read(percent, &owner)?),
                (None, Some(off)) => Reduction::Amount(amount(off)?),
                _ => bail!("{owner} needs exactly one of percent and amount"),
            };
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
                is_once_per_customer: listed.once_per_customer == Some(true),
                is_for_sale_items: listed.on_sale_items == Some(true),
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

    /// Applies the cart's first valid discount code to `priced`, and adds a warning for every other code. An order gets
    /// at most one code, because a merchant might not expect discounts to add up.
    ///
    /// `listings` has the listing of each priced line, and `uses` has the use counts by code.
    pub fn apply(
        &self,
        priced: &mut PricedCart,
        listings: &[&Listing],
        cart: &Cart,
        uses: &HashMap<String, CodeUses>,
        now: Timestamp,
    ) {
        let uses = |found: &Discount| uses.get(&found.code).copied().unwrap_or_default();
        for (index, Text(code)) in cart.codes.iter().enumerate() {
            let (reason, why) = match (self.find(code), &priced.discount) {
                (None, _) => ("invalid", "is not known".into()),
                (Some(found), _) if found.starts_at.is_some_and(|start| now < start) => {
                    ("invalid", "is not valid yet".into())
                }
                (Some(found), _) if found.ends_at.is_some_and(|end| end < now) => {
                    ("expired", "has expired".into())
                }
                (Some(found), _) if found.max_uses.is_some_and(|most| uses(found).in_all >= most) => {
                    ("expired", "has been used up".into())
                }
                (Some(found), _) if found.is_once_per_customer && uses(found).by_this_customer > 0 => {
                    ("user_ineligible", "can be used only once for each email address".into())
                }
                (Some(found), Some((Some(applied), _))) if found.code == *applied => {
                    ("already_applied", "is applied already".into())
                }
                (Some(_), Some(_)) => ("combination_disallowed", "cannot be combined with another".into()),
                (Some(found), None) if priced.subtotal() < found.minimum => (
                    "minimum_not_met",
                    format!("needs goods worth {} or more", priced.amount_text(found.minimum.cast_signed())),
                ),
                (Some(found), None)
                    if !listings.is_empty() && !listings.iter().any(|listing| found.covers(listing, now)) =>
                {
                    ("not_applicable", "is for other products".into())
                }
                (Some(found), None) => {
                    found.take_off(priced, listings, now);
                    if found.is_once_per_customer && cart.email().is_none() {
                        priced.messages.push(Message::error(
                            "missing",
                            Field::EMAIL,
                            "This code needs the buyer's email address.",
                        ));
                    }
                    continue;
                }
            };
            let path = Field::discount_code(index);
            let content = format!("The code {} {why}.", quoted(code));
            let minimum = self.find(code).filter(|_| reason == "minimum_not_met");
            let particular = minimum.map(|found| Particular::MinimumSpend(found.minimum));
            let warning = Message::warning(&format!("discount_code_{reason}"), path, content);
            priced.messages.push(Message { particular, ..warning });
        }
    }
}

impl Discount {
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
        let lines = priced.lines.iter().zip(listings);
        let covered: Vec<_> =
            lines.map(|(line, listing)| if self.covers(listing, now) { line.amount() } else { 0 }).collect();
        let amount = match self.reduction {
            Reduction::Percent(percent) => percent.of(covered.iter().sum()),
            Reduction::Amount(amount) => amount.min(covered.iter().sum()),
        };
        priced
            .shares
            .iter_mut()
            .zip(apportion(amount, &covered))
            .for_each(|(share, part)| share.discount = part);
        priced.discount = Some((Some(self.code.clone()), amount)).filter(|_| amount > 0);
    }
}
