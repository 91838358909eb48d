//! Discount codes.

use std::collections::HashMap;

use anyhow::{bail, ensure};
use jiff::civil::Date;

use super::percent::Percent;
use super::price;
use crate::config;
use crate::merchant::Listing;
use crate::model::{Field, Message, PricedCart, Text, apportion};
use crate::money::Currency;
use crate::text::quoted;

pub(super) struct Discounts(Vec<Discount>);

pub(super) struct Discount {
    pub code: String,
    pub max_uses: Option<u64>,
    reduction: Reduction,
    first_day: Option<Date>,
    last_day: Option<Date>,
    /// Of the whole cart's goods.
    minimum: u64,
    /// Ids of products or variants. Empty is all.
    products: Vec<String>,
}

#[derive(Clone, Copy)]
enum Reduction {
    Percent(Percent),
    Amount(u64),
}

impl Discounts {
    pub fn new(tables: &[config::Discount], currency: Currency) -> anyhow::Result<Self> {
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
            let [first_day, last_day] =
                [&listed.first_day, &listed.last_day].map(|day| day.as_ref().map(|day| day.0));
            ensure!(
                last_day.is_none() || first_day <= last_day,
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
                first_day,
                last_day,
            });
        }
        Ok(discounts)
    }

    pub fn find(&self, code: &str) -> Option<&Discount> {
        self.0.iter().find(|discount| discount.code.to_lowercase() == code.trim().to_lowercase())
    }

    /// Each id that a code names, with that code.
    pub fn products(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter().flat_map(|discount| discount.products.iter().map(move |id| (&discount.code, id)))
    }

    /// One code applies. Stacking is something that a merchant should choose, not discover.
    ///
    /// `listings` are those of the priced lines, and `uses` is by code.
    pub fn apply(
        &self,
        priced: &mut PricedCart,
        listings: &[&Listing],
        codes: &[Text],
        uses: &HashMap<String, u64>,
        today: Date,
    ) {
        for (index, Text(code)) in codes.iter().enumerate() {
            let (reason, why) = match (self.find(code), &priced.discount) {
                (None, _) => ("invalid", "is not known".into()),
                (Some(found), _) if found.first_day.is_some_and(|first| today < first) => {
                    ("invalid", "is not valid yet".into())
                }
                (Some(found), _) if found.last_day.is_some_and(|last| last < today) => {
                    ("expired", "has expired".into())
                }
                (Some(found), _)
                    if found.max_uses.is_some_and(|most| uses.get(&found.code) >= Some(&most)) =>
                {
                    ("expired", "has been used up".into())
                }
                (Some(found), Some((applied, _))) if found.code == *applied => {
                    ("already_applied", "is applied already".into())
                }
                (Some(_), Some(_)) => ("combination_disallowed", "cannot be combined with another".into()),
                (Some(found), None) if priced.subtotal() < found.minimum => (
                    "minimum_not_met",
                    format!("needs goods worth {} or more", priced.amount_text(found.minimum.cast_signed())),
                ),
                (Some(found), None)
                    if !found.products.is_empty()
                        && !listings.iter().any(|listing| found.covers(listing)) =>
                {
                    ("not_applicable", "is for other products".into())
                }
                (Some(found), None) => {
                    found.take_off(priced, listings);
                    continue;
                }
            };
            let (path, content) = (Field::discount_code(index), format!("The code {} {why}.", quoted(code)));
            priced.messages.push(Message::warning(&format!("discount_code_{reason}"), path, content));
        }
    }
}

impl Discount {
    fn covers(&self, Listing { variant, .. }: &Listing) -> bool {
        self.products.is_empty()
            || self.products.iter().any(|id| *id == variant.id || id == variant.product_id())
    }

    fn take_off(&self, priced: &mut PricedCart, listings: &[&Listing]) {
        let lines = priced.lines.iter().zip(listings);
        let covered: Vec<_> =
            lines.map(|(line, listing)| if self.covers(listing) { line.amount() } else { 0 }).collect();
        let amount = match self.reduction {
            Reduction::Percent(percent) => percent.of(covered.iter().sum()),
            Reduction::Amount(amount) => amount.min(covered.iter().sum()),
        };
        priced
            .shares
            .iter_mut()
            .zip(apportion(amount, &covered))
            .for_each(|(share, part)| share.discount = part);
        priced.discount = Some((self.code.clone(), amount)).filter(|_| amount > 0);
    }
}
