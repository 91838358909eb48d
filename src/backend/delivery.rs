//! Selects a cart's shipping option or pickup, and reports missing or invalid shipping details.

use crate::model::{Cart, Country, Delivery, Field, Message, Particular, PricedCart, Text};

/// Sets the shipping options for the cart's address on `priced`, and selects the one that the buyer chose, or the only
/// one if the buyer chose none. An unavailable choice is an error, and is never replaced by another option.
///
/// `tax_faults` returns messages about the address fields that the tax calculation still needs in that country.
pub(super) fn arrange(
    priced: &mut PricedCart,
    cart: &Cart,
    options_to: impl FnOnce(&Country) -> Vec<Delivery>,
    tax_faults: impl FnOnce(&Country) -> Vec<Message>,
) -> Result<(), Message> {
    let options = priced.options.insert(Vec::new());
    let missing =
        |path: Field, what: &str| Message::error("missing", path, format!("The checkout needs {what}."));
    let to = cart.destination.as_ref().ok_or_else(|| match cart.other_destinations.is_empty() {
        true if priced.pickups.is_empty() => missing(Field::SHIPPING, "a shipping address"),
        true => missing(Field::SHIPPING, "a shipping address, or a method of the type pickup"),
        false => missing(Field::DESTINATION, "one of its destinations to be selected"),
    })?;
    let country = to.country().ok_or_else(|| match &to.address_country {
        None => missing(Field::address("address_country"), "the destination's address_country"),
        Some(_) => {
            let why = "There is no such country. Give its ISO 3166 code, such as DE, or its English name.";
            Message::error("invalid", Field::address("address_country"), why)
        }
    })?;
    *options = options_to(&country);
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

/// Selects the pickup that the buyer chose among `priced.pickups`, or the only one if they chose none.
pub(super) fn collect(priced: &mut PricedCart, cart: &Cart) -> Result<(), Message> {
    let wanted = cart.wanted_pickup().filter(|id| !id.is_empty());
    let is_it =
        |pickup: &&Delivery| wanted.map_or(priced.pickups.len() == 1, |id| pickup.location_id() == Some(id));
    priced.delivery = priced.pickups.iter().find(is_it).cloned();
    if priced.delivery.is_some() {
        return Ok(());
    }
    let ids: Vec<_> = priced.pickups.iter().filter_map(Delivery::location_id).collect();
    let why = match ids.as_slice() {
        [] => "These goods cannot be picked up. Use a method of the type shipping.".into(),
        _ => format!("A pickup needs the selected_destination_id {}.", ids.join(" or ")),
    };
    let code = if wanted.is_none() && !ids.is_empty() { "missing" } else { "invalid" };
    Err(Message::error(code, Field::DESTINATION, why).about(Particular::PickupNeeded))
}

/// Returns the error that asks for a billing country. It is used when a cart has nothing to ship and its tax depends on
/// the buyer's location.
pub(super) fn billing_country_needed() -> Message {
    let why = "The tax depends on the buyer's country. Update the checkout with a billing_address in payment.instruments.";
    Message::error("missing", Field::billing("address_country"), why)
}
