//! From a cart to exact totals.

use std::collections::{BTreeMap, HashMap};

use jiff::civil::Date;

use super::rules::{Reduction, Shipping};
use super::{Catalog, PricingRules};
use crate::model::{
    Cart, Delivery, Field, Line, Message, PricedCart, Refusal, SOLD_BY_THE_PIECE, Text, shortage,
};
use crate::money::Money;
use crate::text::quoted;

/// `left` is the stock of each item that has a limit.
pub(super) fn price(
    cart: &Cart,
    catalog: &Catalog,
    left: &HashMap<String, u64>,
    rules: &PricingRules,
    today: Date,
) -> Result<PricedCart, Refusal> {
    let mut priced = PricedCart {
        currency: rules.currency,
        lines: Vec::new(),
        discount: None,
        options: None,
        delivery: None,
        tax: None,
        tax_is_included: rules.prices_include_tax,
        rounding: None,
        messages: Vec::new(),
    };
    let within_limit = |minor| {
        let too_large =
            |_| Refusal::invalid(format!("its total is above the limit of {} minor units", Money::MAX_MINOR));
        Money::new(minor, rules.currency).map_err(too_large)
    };
    add_lines(&mut priced, cart, catalog, left);
    within_limit(priced.subtotal())?;
    apply_codes(&mut priced, &cart.codes, rules, today);
    if !rules.shipping.is_empty()
        && let Err(message) = arrange_delivery(&mut priced, cart, rules)
    {
        priced.messages.push(message);
    }
    let (country, region) = cart.place();
    priced.tax = rules.tax(country.as_ref(), region).map(|tax| {
        let base = priced.discounted() + if tax.on_shipping { priced.shipping() } else { 0 };
        if priced.tax_is_included { tax.rate.within(base) } else { tax.rate.of(base) }
    });
    within_limit(priced.total()).map(|_| priced)
}

fn add_lines(priced: &mut PricedCart, cart: &Cart, catalog: &Catalog, left: &HashMap<String, u64>) {
    let mut wanted = BTreeMap::<&str, u64>::new();
    for line in &cart.lines {
        let (id, quantity) = (&line.item.id.0, line.quantity);
        let is_by_piece = line.item.is_by_the_piece();
        let Some(product) = catalog.get(id).filter(|_| is_by_piece) else {
            let why = if is_by_piece { "is not in the catalog" } else { SOLD_BY_THE_PIECE };
            priced.messages.push(Message::error(
                "item_unavailable",
                Field::LINES,
                format!("{} {why}.", quoted(id)),
            ));
            continue;
        };
        let so_far = wanted.entry(id).or_default();
        *so_far += u64::from(quantity);
        if let Some(left) = left.get(id).filter(|left| *left < so_far) {
            priced.messages.push(Message::error(
                "out_of_stock",
                Field::line(priced.lines.len()),
                shortage(id, *left),
            ));
        }
        let (title, image) = (product.title.clone(), product.image_link.clone());
        priced.lines.push(Line {
            id: line.id.clone(),
            item: id.clone(),
            price: product.price.minor(),
            title,
            image,
            quantity,
        });
    }
}

/// One code applies. Stacking is something that a merchant should choose, not discover.
fn apply_codes(priced: &mut PricedCart, codes: &[Text], rules: &PricingRules, today: Date) {
    for (index, Text(code)) in codes.iter().enumerate() {
        let (reason, why) = match (rules.discount(code), &priced.discount) {
            (None, _) => ("invalid", "is not known"),
            (Some(found), _) if found.last_day.is_some_and(|last| last < today) => ("expired", "has expired"),
            (Some(found), Some((applied, _))) if found.code == *applied => {
                ("already_applied", "is applied already")
            }
            (Some(_), Some(_)) => ("combination_disallowed", "cannot be combined with another"),
            (Some(found), None) => {
                let amount = match found.reduction {
                    Reduction::Percent(percent) => percent.of(priced.subtotal()),
                    Reduction::Amount(amount) => amount.minor().min(priced.subtotal()),
                };
                priced.discount = Some((found.code.clone(), amount)).filter(|_| amount > 0);
                continue;
            }
        };
        let (path, content) = (Field::discount_code(index), format!("The code {} {why}.", quoted(code)));
        priced.messages.push(Message::warning(&format!("discount_code_{reason}"), path, content));
    }
}

/// Lists the options for the address, and takes the selected one. Nothing is ever substituted.
fn arrange_delivery(priced: &mut PricedCart, cart: &Cart, rules: &PricingRules) -> Result<(), Message> {
    let options = priced.options.insert(Vec::new());
    let missing =
        |path: Field, what: &str| Message::error("missing", path, format!("The checkout needs {what}."));
    let to = cart.destination.as_ref().ok_or_else(|| match cart.other_destinations.is_empty() {
        true => missing(Field::SHIPPING, "a shipping address"),
        false => missing(Field::DESTINATION, "one of its destinations to be selected"),
    })?;
    let (country, region) = cart.place();
    let country = country.ok_or_else(|| match &to.address_country {
        None => missing(Field::address("address_country"), "the destination's address_country"),
        Some(_) => {
            let why = "There is no such country. Give its ISO 3166 code, such as DE, or its English name.";
            Message::error("invalid", Field::address("address_country"), why)
        }
    })?;
    let delivery = |option: &Shipping| Delivery {
        id: option.id.clone(),
        title: option.title.clone(),
        price: option.price.minor(),
    };
    options.extend(rules.shipping_to(&country).map(delivery));
    if options.is_empty() {
        let why = format!("This shop does not ship to {}.", country.as_str());
        return Err(Message::error("address_undeliverable", Field::address("address_country"), why));
    }
    let ids = options.iter().map(|option| option.id.as_str()).collect::<Vec<_>>().join(" or ");
    priced.delivery = match (&cart.option, options.as_slice()) {
        (None, [only]) => Some(only.clone()),
        (None, _) => None,
        (Some(Text(id)), _) => {
            let unknown = || {
                Message::error(
                    "invalid",
                    Field::SHIPPING_OPTION,
                    format!("The shipping option for this address must be {ids}."),
                )
            };
            Some(options.iter().find(|option| option.id == *id).ok_or_else(unknown)?.clone())
        }
    };
    let is_demanded = rules.lacks_region(&country, region);
    if is_demanded || rules.is_unknown_region(&country, region) {
        let why = format!(
            "The tax depends on the region of {}. Give one such as {}, by its ISO 3166-2 code or its name.",
            country.as_str(),
            rules.a_taxed_region(&country)
        );
        let code = if Text::is_blank(&to.address_region) { "missing" } else { "invalid" };
        priced.messages.push(Message {
            is_error: is_demanded,
            ..Message::error(code, Field::address("address_region"), why)
        });
    }
    for (name, value) in [("street_address", &to.street_address), ("address_locality", &to.address_locality)]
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
