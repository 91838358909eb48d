//! Choosing how a cart is shipped, and saying what that still lacks.

use crate::model::{Cart, Country, Delivery, Field, Message, PricedCart, Text};

/// Lists the options for the address, and takes the selected one. Nothing is ever substituted.
///
/// `tax_faults` says what the tax needs of an address in that country.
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
        true => missing(Field::SHIPPING, "a shipping address"),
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

/// For a cart with nothing to ship, whose tax depends on where the buyer is.
pub(super) fn billing_country_needed() -> Message {
    let why = "The tax depends on the buyer's country. Update the checkout with a billing_address in payment.instruments.";
    Message::error("missing", Field::billing("address_country"), why)
}
