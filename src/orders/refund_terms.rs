//! Working out which units a refund is for, and what they are worth.

use counterfoil_verify::money::Money;
use counterfoil_verify::text::quoted;

use crate::model::{LineProgress, Order, Portion, RefundPurpose, RefundRequest};

/// Works out what a new refund covers, and returns (the units refunded, the amount at each tax rate). `left` is the
/// part of the payment that is not yet refunded.
pub(super) fn refund_terms(
    order: &Order,
    request: &RefundRequest,
    left: Money,
) -> Result<(RefundPurpose, Vec<Portion>), String> {
    let RefundRequest { amount, lines: wanted, restock, shipped, shipping, .. } = request;
    if *restock && wanted.is_empty() && (amount.is_some() || *shipping) {
        return Err("name the lines to restock".into());
    } else if *shipping && amount.is_some() {
        return Err("give either an amount or the shipping, and not both".into());
    } else if *shipping && order.shipping_to_refund() == 0 {
        return Err("no shipping is left to refund".into());
    }
    let names_lines = *restock || !wanted.is_empty();
    let room = |line: &LineProgress| match shipped {
        Some(true) => line.to_take_back(),
        Some(false) if line.to_ship() > 0 => line.to_ship(),
        _ => line.to_refund(),
    };
    let lines = if names_lines { order.choose(wanted, room, "refund")? } else { Vec::new() };
    let is_ambiguous = |line: &LineProgress| {
        let is_a_part = lines.iter().any(|units| units.id == line.id && units.quantity < line.to_refund());
        is_a_part && line.to_ship() > 0 && line.to_take_back() > 0
    };
    if let Some(line) = order.progress().into_iter().find(|line| shipped.is_none() && is_ambiguous(line)) {
        return Err(format!(
            "{} is partly shipped, so say whether these units are shipped or unshipped",
            quoted(&line.line.title)
        ));
    }
    let worth = order.worth_of(&lines, *shipping);
    let portions = match *amount {
        None if request.is_for_the_rest() => order.share_of(left.minor()),
        None => worth,
        Some(amount) if lines.is_empty() || amount == left.minor() => order.share_of(amount),
        Some(amount) if amount == worth.iter().map(|part| part.amount).sum::<u64>() => worth,
        Some(_) => {
            return Err(
                "give either the lines or an amount, since those lines are worth another amount".into()
            );
        }
    };
    Ok((
        RefundPurpose {
            lines,
            restock: *restock,
            shipped: *shipped == Some(true),
            shipping: *shipping,
            asked: request.lines_digest(),
        },
        portions,
    ))
}
