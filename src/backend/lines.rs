//! Prices a cart's lines from the catalog, and checks their stock and quantity limits.

use std::collections::BTreeMap;

use counterfoil_verify::money::Money;
use counterfoil_verify::text::quoted;
use jiff::Timestamp;

use crate::model::{
    Availability, Cart, CartLine, Field, Line, Message, Particular, PricedCart, Refusal, SOLD_BY_THE_PIECE,
    shortage,
};
use crate::products::{Listing, Listings};

/// Adds the cart's lines to `priced` at catalog prices, with a message for each problem, and returns the catalog
/// listing of each added line. The `left` callback returns an item's units left to sell, or `None` if they are
/// unlimited.
pub(super) fn add<'a>(
    priced: &mut PricedCart,
    cart: &Cart,
    catalog: &'a Listings,
    left: impl Fn(&str) -> Option<u64>,
    now: Timestamp,
) -> Result<Vec<&'a Listing>, Refusal> {
    let mut wanted = BTreeMap::<&str, u64>::new();
    let mut listings = Vec::new();
    for line in &cart.lines {
        let id = &line.item.id.0;
        let quantity = line.quantity;
        let is_by_piece = line.item.is_by_the_piece();
        let Some(listing) = catalog.get(id).filter(|listing| is_by_piece && listing.is_offered_at(now))
        else {
            let (why, particular) = match catalog.siblings(id).first().filter(|_| catalog.get(id).is_none()) {
                _ if !is_by_piece => (SOLD_BY_THE_PIECE.into(), Particular::NotSold(id.clone())),
                Some(first) => (
                    format!("is a product; name one of its variants, such as {}", quoted(&first.variant.id)),
                    Particular::NeedsVariant(first.variant.details.title.clone()),
                ),
                None => ("is not in the catalog".into(), Particular::NotSold(id.clone())),
            };
            let message = Message::error("item_unavailable", Field::LINES, format!("{} {why}.", quoted(id)));
            priced.messages.push(message.about(particular));
            continue;
        };
        let so_far = wanted.entry(listing.stock_id()).or_default();
        *so_far += u64::from(quantity);
        if let Some(left) = left(listing.stock_id()).filter(|left| *left < *so_far) {
            priced.messages.push(
                Message::error("out_of_stock", Field::line(priced.lines.len()), shortage(id, left))
                    .about(Particular::Left(left)),
            );
        }
        let (fewest, most) = listing.order_sizes;
        if (fewest, most) != (1, u32::MAX) {
            // The quantity limit applies to the product, so count all of its variants in the cart.
            let is_same = |other: &&CartLine| {
                catalog
                    .get(&other.item.id.0)
                    .is_some_and(|other| other.variant.product_id() == listing.variant.product_id())
            };
            let units = cart
                .lines
                .iter()
                .filter(is_same)
                .fold(0, |sum: u32, other| sum.saturating_add(other.quantity));
            let limit = if units < fewest {
                Some(("at least", fewest, Particular::AtLeast(fewest)))
            } else {
                (units > most).then_some(("at most", most, Particular::AtMost(most)))
            };
            priced.messages.extend(limit.map(|(side, limit, particular)| {
                Message::error(
                    "quantity_not_allowed",
                    Field::line(priced.lines.len()),
                    format!("An order may have {side} {limit} of {}.", quoted(id)),
                )
                .about(particular)
            }));
        }
        let notice = |text| Message::warning(Message::CONSUMER_NOTICE, Field::line(priced.lines.len()), text);
        let notices: Vec<_> = listing.variant.details.notices.iter().cloned().map(notice).collect();
        priced.messages.extend(notices);
        let (price, list_price) = listing.prices_at(now);
        priced.lines.push(Line {
            id: line.id.clone().unwrap_or_else(|| format!("line_{}", priced.lines.len() + 1)),
            item: id.clone(),
            title: listing.variant.title(),
            image: listing.variant.images().next().cloned(),
            price: price.minor(),
            list_price: list_price.map(Money::minor),
            is_virtual: !listing.needs_shipping,
            stock_pool: listing
                .stock_pool
                .as_deref()
                .or((*id != listing.variant.id).then_some(&listing.variant.id))
                .map(Into::into),
            delay: Some(listing.variant.availability)
                .filter(|stated| matches!(stated, Availability::Preorder | Availability::Backorder)),
            files: listing.files.to_vec(),
            awaits_staff: false,
            quantity,
        });
        listings.push(listing);
    }
    within_limit(priced.subtotal(), priced).map(|()| listings)
}

pub(super) fn within_limit(minor: u64, priced: &PricedCart) -> Result<(), Refusal> {
    let too_large =
        |_| Refusal::invalid(format!("its total is above the limit of {} minor units", Money::MAX_MINOR));
    Money::new(minor, priced.currency).map(drop).map_err(too_large)
}
