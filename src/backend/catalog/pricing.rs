//! Calculates a cart's discount, shipping, tax and total from the catalog and the pricing rules.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;

use super::rules::PricingRules;
use super::shipping::Parcel;
use super::taxes::{self, Place};
use crate::backend::{delivery, lines};
use crate::model::{Cart, Destination, Field, Line, LineShare, Message, PricedCart, Refusal, apportion};
use crate::products::{Listing, Listings, Taxed};

/// The stock levels and discount code usage, read from the database, that pricing a cart needs.
pub(super) struct Counts {
    /// The units left to sell, keyed by variant id, or by product id if the variants share stock. Items with unlimited
    /// stock are absent.
    pub left: HashMap<String, u64>,
    /// The counters of discount code uses that have reached their limit.
    pub used_up: HashSet<String>,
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
    priced.lines.iter_mut().for_each(|line| line.awaits_staff = line.is_virtual && line.files.is_empty());

    let has_parcel = listings.is_empty() || listings.iter().any(|listing| listing.needs_shipping);
    priced.pickups = if has_parcel { rules.pickups.clone() } else { Vec::new() };
    let only_collects = rules.shipping.is_empty() && cart.destination.is_none() && !priced.pickups.is_empty();
    let is_collected = has_parcel && (cart.wanted_pickup().is_some() || only_collects);
    let is_shipped = has_parcel && !is_collected && !(rules.shipping.is_empty() && rules.pickups.is_empty());
    let uncollected = is_collected.then(|| delivery::collect(&mut priced, cart).err()).flatten();
    let pickup = priced.pickup_address().cloned();
    let to = if is_collected { pickup.as_ref() } else { cart.taxed_at(is_shipped).0 };

    let place = rules.taxes.place(to);
    let is_taxed = |listing: &Listing| listing.taxed != Taxed::Never;
    let mut by_class = BTreeMap::new();
    for class in
        listings.iter().filter(|listing| is_taxed(listing)).map(|listing| listing.tax_class.as_deref())
    {
        by_class.entry(class).or_insert_with(|| rules.taxes.find(class, &place));
    }
    let charges_on = |listing: &&Listing| {
        let found = by_class.iter().find(|(class, _)| **class == listing.tax_class.as_deref());
        found.filter(|_| is_taxed(listing))?.1.as_deref()
    };
    // Until the buyer's country is known, prices stay as they are at home.
    let home = rules.home.as_ref().filter(|_| to.is_some_and(|to| to.country().is_some()));
    for (line, listing) in priced.lines.iter_mut().zip(&listings) {
        let Some((home, abroad)) = home.zip(charges_on(listing)) else { continue };
        match rules.taxes.find(listing.tax_class.as_deref(), &Place::anywhere_in(home)) {
            _ if listing.taxed != Taxed::Wholly => {}
            Some(at_home) => taxes::keep_net_prices(line, &at_home, abroad),
            None => priced.messages.push(no_tax_rule()),
        }
    }
    lines::within_limit(priced.subtotal(), &priced)?;
    let codes = rules.discounts.apply(&mut priced, &listings, cart, &counts.used_up, now);

    let classes: Vec<_> = by_class.keys().copied().chain(by_class.is_empty().then_some(None)).collect();
    let has_rules = by_class.values().all(Option::is_some);
    if is_shipped {
        ship(&mut priced, cart, &listings, &classes, rules);
    } else if is_collected {
        priced.messages.extend(uncollected.or((!has_rules).then(no_tax_rule)));
    } else if !by_class.is_empty() {
        priced.messages.extend(match to.zip(to.and_then(Destination::country)) {
            Some((to, country)) => rules.taxes.faults(&classes, &country, to, Field::billing),
            None if rules.taxes.depends_on_place() => vec![delivery::billing_country_needed()],
            None => (!has_rules).then(no_tax_rule).into_iter().collect(),
        });
    }
    codes.apply_to_shipping(&mut priced, cart);
    share_shipping(&mut priced);

    priced.tax_country = to.and_then(Destination::country).map(|country| country.as_str().into());
    // A shop that charges no tax anywhere shows no tax line.
    if rules.taxes.charges_any() || rules.taxes.depends_on_place() {
        let charges: Vec<_> =
            listings.iter().map(|listing| charges_on(listing).unwrap_or_default()).collect();
        taxes::add_tax(&mut priced, &listings, &charges);
        let has_tax_line = charges.iter().any(|each| !each.is_empty())
            || (listings.is_empty() && rules.taxes.find(None, &place).is_some());
        priced.tax = has_tax_line.then(|| priced.shares.iter().map(LineShare::tax).sum());
    }
    lines::within_limit(priced.total(), &priced).map(|()| priced)
}

fn no_tax_rule() -> Message {
    Message::error("address_undeliverable", Field::LINES, "The shop has no tax rule for some of these goods.")
}

/// Sets the shipping options, and adds a message for whatever the address still lacks.
fn ship(
    priced: &mut PricedCart,
    cart: &Cart,
    listings: &[&Listing],
    classes: &[Option<&str>],
    rules: &PricingRules,
) {
    let to = cart.destination.as_ref();
    let parcel = Parcel::of(&priced.lines, listings, priced.discounted());
    let options = |country: &_| to.map(|to| rules.shipping.to(country, to, &parcel)).unwrap_or_default();
    let tax_faults = |country: &_| {
        to.map(|to| rules.taxes.faults(classes, country, to, Field::address)).unwrap_or_default()
    };
    if let Err(general) = delivery::arrange(priced, cart, options, tax_faults) {
        let obstacle =
            to.filter(|_| general.code == "address_undeliverable").and_then(|to| rules.shipping.obstacle(to));
        priced.messages.push(obstacle.unwrap_or(general));
    }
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
