//! Splits a cart's discount, shipping and tax among its lines, in proportion to a shop system's own figures.

use std::collections::HashMap;

use crate::model::{Line, LineShare, LineTax, PricedCart, apportion};

/// What the shop system says of all the units of one item. The amounts are only weights, so their unit does not matter.
pub(crate) struct ItemFigures {
    /// The amount after discounts. It includes the tax if the prices do.
    pub paid: f64,
    pub tax: f64,
    /// The tax rate as a percentage, if it is known.
    pub rate: Option<String>,
    pub bears_shipping: bool,
}

/// Sets `priced.shares` from the figures of each line's item. Returns `None` if the amounts do not add up.
pub(crate) fn share_among_lines(
    priced: &mut PricedCart,
    items: &[ItemFigures],
    shipping_tax: u64,
) -> Option<()> {
    let mut units = HashMap::<&str, f64>::new();
    for line in &priced.lines {
        *units.entry(&line.item).or_default() += f64::from(line.quantity);
    }
    let weights = |amount: fn(&ItemFigures) -> f64| -> Vec<u64> {
        let weight = |(line, item): (&Line, &ItemFigures)| {
            let all = units.get(line.item.as_str()).unwrap_or(&1.0);
            (amount(item) * f64::from(line.quantity) / all * 1e4).round() as u64
        };
        priced.lines.iter().zip(items).map(weight).collect()
    };
    let amounts: Vec<_> = priced.lines.iter().map(Line::amount).collect();
    let spread = |amount, weights: Vec<u64>| {
        [weights, amounts.clone(), vec![1; amounts.len()]]
            .into_iter()
            .find(|weights| weights.iter().any(|each| *each > 0))
            .map(|weights| apportion(amount, &weights))
    };
    // Split the discounted total, and derive the discounts from it, so that rounding cannot make a line negative.
    let paid = spread(priced.discounted(), weights(|item| item.paid))?;
    let discounts: Vec<_> =
        amounts.iter().zip(&paid).map(|(whole, paid)| whole.saturating_sub(*paid)).collect();
    let discounts = apportion(priced.subtotal() - priced.discounted(), &discounts);
    let shipped =
        || amounts.iter().zip(items).map(|(amount, item)| amount * u64::from(item.bears_shipping)).collect();
    let shipping = spread(priced.shipping(), shipped())?;
    let shipping_taxes = spread(shipping_tax, shipped())?;
    let taxes = spread(priced.tax.unwrap_or(0).checked_sub(shipping_tax)?, weights(|item| item.tax))?;
    let is_shipping_taxed = shipping_tax > 0 || priced.tax.unwrap_or(0) == 0;
    let share = |(index, item): (usize, &ItemFigures)| {
        let [amount, discount, shipping, goods_tax, shipping_tax] =
            [&amounts, &discounts, &shipping, &taxes, &shipping_taxes]
                .map(|parts| parts.get(index).copied().unwrap_or(0));
        let tax = goods_tax + shipping_tax;
        let taxed = amount.checked_sub(discount)? + if is_shipping_taxed { shipping } else { 0 };
        let taxable = taxed.saturating_sub(if priced.tax_is_included { tax } else { 0 });
        let tax = (item.rate.is_some() || tax > 0).then(|| LineTax {
            name: None,
            rate: item.rate.clone(),
            tax,
            shipping_tax,
            taxable,
        });
        Some(LineShare { discount, shipping, taxes: tax.into_iter().collect() })
    };
    priced.shares = items.iter().enumerate().map(share).collect::<Option<_>>()?;
    Some(())
}
