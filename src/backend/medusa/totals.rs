//! Converts Medusa's unrounded amounts into line amounts that add up exactly to Medusa's rounded total.

use counterfoil_verify::text::quoted;
use rust_decimal::Decimal;

use super::pricing::Quote;
use super::wire::{self, Amount};
use crate::backend::remote::{ItemFigures, share_among_lines};
use crate::model::{Cart, Delivery, Discount, Field, Message, PricedCart};

/// Copies each line's unit price and shipping requirement from Medusa's quote, and returns the shipping options
/// and pickups.
/// Returns `None` if the quote lacks an item or has an invalid amount.
pub(super) fn price_lines(priced: &mut PricedCart, quote: &Quote) -> Option<Vec<Delivery>> {
    let currency = priced.currency;
    priced.tax_is_included = quote.cart.items.iter().all(|item| item.taxable.is_tax_inclusive);
    for line in &mut priced.lines {
        let item = item_of(quote, &line.item)?;
        line.price = item.unit_price.exactly(currency)?.minor();
        line.is_virtual = !item.requires_shipping;
        line.list_price = line.list_price.filter(|usual| *usual > line.price);
    }
    let delivery = |option: &wire::ShippingOption| {
        let address = option.pickup_address().map(Box::new);
        Some(Delivery {
            id: format!("{}{}", if address.is_some() { Delivery::PICKUP } else { "" }, option.id),
            title: option.name.clone(),
            price: option.amount?.minor(currency)?,
            address,
        })
    };
    quote.options.iter().map(delivery).collect()
}

fn item_of<'a>(quote: &'a Quote, variant: &str) -> Option<&'a wire::CartItem> {
    quote.cart.items.iter().find(|item| item.variant_id == variant)
}

/// Sets the shipping, discount and tax from Medusa's quote, so that the total matches Medusa's. A rounding difference
/// goes into the discount if there is one, and otherwise into the tax. Returns `None` if the amounts do not add up.
pub(super) fn add_up(priced: &mut PricedCart, quote: &Quote) -> Option<()> {
    let cart = &quote.cart;
    let currency = priced.currency;
    let is_included = priced.tax_is_included;
    let shown = |total: Amount, tax: Amount| if is_included { total } else { Amount(total.0 - tax.0) };
    // A discount on shipping is shown as a lower shipping price.
    let shipping = shown(cart.shipping_total, cart.shipping_tax_total).minor(currency)?;
    if let Some(delivery) = &mut priced.delivery {
        delivery.price = shipping;
        let listed = priced
            .options
            .iter_mut()
            .flatten()
            .chain(&mut priced.pickups)
            .filter(|option| option.id == delivery.id);
        listed.for_each(|option| option.price = shipping);
    }
    let total = cart.total.minor(currency)?;
    let mut tax = cart.tax_total.minor(currency)?;
    let before = priced.subtotal().checked_add(priced.shipping())?;
    if cart.items.iter().any(|item| !item.taxable.adjustments.is_empty()) {
        let off = (before + if is_included { 0 } else { tax }).checked_sub(total)?;
        priced.discounts.extend((off <= priced.subtotal()).then_some(Discount {
            code: None,
            goods: off,
            shipping: 0,
        }));
    } else if !is_included {
        tax = total.checked_sub(before).filter(|rest| rest.abs_diff(tax) <= 1)?;
    }
    let is_taxed = cart.items.iter().any(|item| !item.taxable.tax_lines.is_empty());
    priced.tax = (is_taxed || tax > 0).then_some(tax);
    let items: Vec<_> =
        priced.lines.iter().map(|line| figures(item_of(quote, &line.item)?)).collect::<Option<_>>()?;
    share_among_lines(priced, &items, cart.shipping_tax_total.minor(currency)?.min(tax))?;
    (priced.total() == total).then_some(())
}

fn figures(item: &wire::CartItem) -> Option<ItemFigures> {
    let rates = &item.taxable.tax_lines;
    let rate = Decimal::try_from(rates.iter().map(|line| line.rate).sum::<f64>()).ok()?;
    Some(ItemFigures {
        paid: item.total.0 - if item.taxable.is_tax_inclusive { 0.0 } else { item.tax_total.0 },
        tax: item.tax_total.0,
        rate: (!rates.is_empty()).then(|| rate.round_dp(6).normalize().to_string()),
        bears_shipping: item.requires_shipping,
    })
}

/// Labels the cart's discount with the discount code that Medusa applied, and adds a warning for each code that had no
/// effect. Only the first code that the buyer entered is used.
pub(super) fn explain_codes(priced: &mut PricedCart, cart: &Cart, quote: &Quote) {
    let on_items = quote.cart.items.iter().map(|item| &item.taxable);
    let applied = || on_items.clone().chain(&quote.cart.shipping_methods).flat_map(|each| &each.adjustments);
    for (index, code) in cart.codes.iter().enumerate() {
        let is_it = |known: &&String| known.to_uppercase() == code.0.trim().to_uppercase();
        let (reason, why) = match applied().filter_map(|each| each.code.as_ref()).find(is_it) {
            _ if index > 0 => ("combination_disallowed", "cannot be combined with another"),
            Some(known) => {
                let mut off_items = on_items.clone().flat_map(|each| &each.adjustments);
                let is_in_the_discount = off_items.any(|each| each.code.as_ref() == Some(known));
                priced
                    .discounts
                    .iter_mut()
                    .filter(|_| is_in_the_discount)
                    .for_each(|discount| discount.code = Some(known.clone()));
                continue;
            }
            None if quote.is_code_limited => ("not_applicable", "can be used only on the shop's own site"),
            None => ("invalid", "is not valid for this checkout"),
        };
        let content = format!("The code {} {why}.", quoted(&code.0));
        priced.messages.push(Message::warning(
            &format!("discount_code_{reason}"),
            Field::discount_code(index),
            content,
        ));
    }
}
