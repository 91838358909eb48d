//! Calculates a cart's discount, shipping, tax and total from the catalog and the pricing rules.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;

use super::discounts::CodeUses;
use super::percent::Percent;
use super::rules::PricingRules;
use crate::backend::{Listing, Listings, Taxed, delivery, lines};
use crate::model::{Cart, Destination, Field, Line, LineShare, Message, PricedCart, Refusal, apportion};

/// The stock levels and discount code usage, read from the database, that pricing a cart needs.
pub(super) struct Counts {
    /// The units left to sell, keyed by variant id, or by product id if the variants share stock. Items with unlimited
    /// stock are absent.
    pub left: HashMap<String, u64>,
    /// The use counts by discount code. Only codes with a usage limit are counted.
    pub code_uses: HashMap<String, CodeUses>,
}

pub(super) fn price(
    cart: &Cart,
    catalog: &Listings,
    counts: &Counts,
    rules: &PricingRules,
    now: Timestamp,
) -> Result<PricedCart, Refusal> {
    let mut priced = PricedCart::empty(rules.currency, rules.prices_include_tax);
    let listings = lines::add(&mut priced, cart, catalog, |id| counts.left.get(id).copied(), now)?;
    priced.shares = vec![LineShare::default(); listings.len()];
    rules.discounts.apply(&mut priced, &listings, cart, &counts.code_uses, now);

    let taxed = listings.iter().filter(|listing| listing.taxed != Taxed::Never);
    let mut classes: Vec<_> = taxed.clone().map(|listing| listing.tax_class.as_deref()).collect();
    classes.sort_unstable();
    classes.dedup();
    if classes.is_empty() {
        classes.push(None);
    }
    let needs_shipping = listings.is_empty() || listings.iter().any(|listing| listing.needs_shipping);
    let is_shipped = needs_shipping && !rules.shipping.is_empty();
    let (to, field) = cart.taxed_at(is_shipped);
    let tax_faults = |country: &_| {
        to.iter().flat_map(|to| rules.taxes.faults(&classes, country, to, field)).collect::<Vec<_>>()
    };
    if is_shipped {
        let goods = priced.discounted();
        let unarranged =
            delivery::arrange(&mut priced, cart, |country| rules.shipping.to(country, goods), tax_faults)
                .err();
        priced.messages.extend(unarranged);
    } else if taxed.count() > 0 {
        priced.messages.extend(match to.and_then(Destination::country) {
            Some(country) => tax_faults(&country),
            None if rules.taxes.depends_on_place() => vec![delivery::billing_country_needed()],
            None if classes.iter().all(|class| rules.taxes.find(*class, None).is_some()) => Vec::new(),
            None => vec![Message::error(
                "address_undeliverable",
                Field::LINES,
                "The shop has no tax rule for some of these goods.",
            )],
        });
    }
    share_shipping(&mut priced);
    add_tax(&mut priced, &listings, to, rules);
    lines::within_limit(priced.total(), &priced).map(|()| priced)
}

/// Splits the shipping cost among the shipped lines, in proportion to their discounted amounts. If those are all zero,
/// the amounts before the discount are used.
fn share_shipping(priced: &mut PricedCart) {
    let weights = |is_discounted: bool| {
        let weight = |(line, share): (&Line, &LineShare)| match line.is_virtual {
            true => 0,
            false => line.amount() - if is_discounted { share.discount } else { 0 },
        };
        priced.lines.iter().zip(&priced.shares).map(weight).collect::<Vec<_>>()
    };
    let weights = Some(weights(true))
        .filter(|weights| weights.iter().any(|weight| *weight > 0))
        .unwrap_or_else(|| weights(false));
    let parts = apportion(priced.shipping(), &weights);
    priced.shares.iter_mut().zip(parts).for_each(|(share, part)| share.shipping = part);
}

/// Calculates the cart's tax. The tax for each rate is rounded once, as on an invoice, and then split among the lines
/// with that rate.
fn add_tax(priced: &mut PricedCart, listings: &[&Listing], to: Option<&Destination>, rules: &PricingRules) {
    priced.tax_country = to.and_then(Destination::country).map(|country| country.as_str().into());
    // A shop that charges no tax anywhere shows no tax line.
    if !rules.taxes.charges_any() && !rules.taxes.depends_on_place() {
        return;
    }
    let mut by_class = HashMap::new();
    let mut by_rate = BTreeMap::<Percent, Vec<(&mut LineShare, [u64; 2])>>::new();
    for ((line, share), listing) in priced.lines.iter().zip(&mut priced.shares).zip(listings) {
        let class = listing.tax_class.as_deref();
        let rule = *by_class.entry(class).or_insert_with(|| rules.taxes.find(class, to));
        let Some(rule) = rule.filter(|_| listing.taxed != Taxed::Never) else { continue };
        let goods = if listing.taxed == Taxed::Wholly { line.amount() - share.discount } else { 0 };
        let base = [goods, if rule.on_shipping { share.shipping } else { 0 }];
        by_rate.entry(rule.rate).or_default().push((share, base));
    }
    let is_taxed = !by_rate.is_empty() || (listings.is_empty() && rules.taxes.find(None, to).is_some());
    for (rate, lines) in by_rate {
        let bases: Vec<_> = lines.iter().map(|(_, [goods, shipping])| goods + shipping).collect();
        let whole = bases.iter().sum();
        let tax = if priced.tax_is_included { rate.within(whole) } else { rate.of(whole) };
        for ((share, base), tax) in lines.into_iter().zip(apportion(tax, &bases)) {
            share.rate = Some(rate.to_string());
            share.tax = tax;
            share.shipping_tax = apportion(tax, &base).pop().unwrap_or(0);
            let base = base.iter().sum::<u64>();
            share.taxable = if priced.tax_is_included { base - tax } else { base };
        }
    }
    priced.tax = is_taxed.then(|| priced.shares.iter().map(|share| share.tax).sum());
}
