//! Converts the checkouts, priced carts and refunds in stored JSON from the formats of releases 0.1 and 0.2.

use counterfoil_verify::jose::json::Object;
use serde::Deserialize as _;
use serde_json::{Value, json};

use crate::model::{LineShare, LineTax, PricedCart, apportion};
use crate::store::{Result, failed};

/// Converts each checkout, hosted payment, reservation and refund in `document` to the current format, however deeply it is nested.
pub(super) fn update(document: &mut Value) -> Result<()> {
    match document {
        Value::Array(elements) => elements.iter_mut().try_for_each(update),
        Value::Object(members) => {
            if members.contains_key("priced") {
                update_checkout(members)?;
            }
            if let Some(reservation) = members.get_mut("basket").and_then(Value::as_object_mut)
                && let Some(code) = reservation.remove("code")
            {
                reservation.insert("code_counters".into(), json!([code]));
            }
            // In releases up to 0.2, an empty id meant that the payment processor had not acknowledged the refund.
            if members.contains_key("payment") && members.get("id").is_some_and(|id| id == "") {
                members.insert("id".into(), Value::Null);
            }
            members.values_mut().try_for_each(update)
        }
        _ => Ok(()),
    }
}

/// Converts a stored checkout, or a hosted payment with its draft cart, to the current format.
fn update_checkout(checkout: &mut Object) -> Result<()> {
    let Some(priced) = checkout.get_mut("priced").and_then(Value::as_object_mut) else { return Ok(()) };
    let lines = update_prices(priced)?;
    // Release 0.1 stored no channel, and did not record whether the platform had asked for shipping.
    let is_from_0_1 = checkout.contains_key("cart") && !checkout.contains_key("channel");
    for (_, cart) in checkout.iter_mut().filter(|(name, _)| matches!(name.as_str(), "cart" | "draft")) {
        let Some(cart) = cart.as_object_mut() else { continue };
        let lines_made = cart.get("lines_made").and_then(Value::as_u64).unwrap_or(0);
        cart.insert("lines_made".into(), lines_made.max(lines).into());
        if is_from_0_1 && cart.get("destination").is_some_and(Value::is_object) {
            cart.insert("asks_for_shipping".into(), true.into());
        }
    }
    // Release 0.1 stored one shipment, or null.
    if let Some(order) = checkout.get_mut("order").and_then(Value::as_object_mut)
        && let Some(shipment) = order.remove("shipment")
    {
        order.insert("shipments".into(), if shipment.is_null() { json!([]) } else { json!([shipment]) });
    }
    Ok(())
}

/// Converts a stored priced cart to the current format, and returns its number of lines.
fn update_prices(priced: &mut Object) -> Result<u64> {
    let mut lines = 0;
    // Release 0.1 identified a line by its position.
    for line in priced.get_mut("lines").and_then(Value::as_array_mut).into_iter().flatten() {
        lines += 1;
        if let Some(line) = line.as_object_mut() {
            line.entry("id").or_insert_with(|| format!("line_{lines}").into());
        }
    }
    // Releases up to 0.2 had one discount, as its code and its amount. An empty code meant that it needed none.
    let discount = priced.remove("discount").filter(Value::is_array).map(
        |pair| json!({"code": Some(&pair[0]).filter(|code| *code != ""), "goods": pair[1], "shipping": 0}),
    );
    priced.entry("discounts").or_insert_with(|| discount.into_iter().collect());
    // Release 0.2 had one tax for a line, whose members stood in the line's share.
    for share in priced.entry("shares").or_insert_with(|| json!([])).as_array_mut().into_iter().flatten() {
        let is_taxed = share["rate"].is_string() || share["tax"] != 0;
        let taxes = if is_taxed { json!([share]) } else { json!([]) };
        if let Some(share) = share.as_object_mut() {
            share.entry("taxes").or_insert(taxes);
        }
    }
    let typed =
        PricedCart::deserialize(&*priced).map_err(|_| failed("a stored checkout's prices cannot be read"))?;
    if typed.shares.len() != typed.lines.len() {
        priced.insert("shares".into(), json!(shares_of_totals(&typed)));
    }
    Ok(lines)
}

/// Returns each line's share of the cart's discount, shipping and tax. Release 0.1 stored only their totals, and did
/// not store its single tax rate.
fn shares_of_totals(priced: &PricedCart) -> Vec<LineShare> {
    let amounts: Vec<_> = priced.lines.iter().map(|line| line.amount()).collect();
    let discounts = apportion(priced.subtotal() - priced.discounted(), &amounts);
    let shipping = apportion(priced.shipping(), &amounts);
    let lines = amounts.iter().zip(&discounts).zip(&shipping);
    let bases: Vec<_> =
        lines.flat_map(|((amount, discount), shipping)| [amount - discount, *shipping]).collect();
    let taxes = apportion(priced.tax.unwrap_or(0), &bases);
    let share = |((discount, shipping), [on_goods, shipping_tax]): ((u64, u64), &[u64; 2])| LineShare {
        discount,
        shipping,
        taxes: vec![LineTax {
            tax: on_goods + shipping_tax,
            shipping_tax: *shipping_tax,
            ..LineTax::default()
        }],
    };
    discounts.into_iter().zip(shipping).zip(taxes.as_chunks().0).map(share).collect()
}
