//! Divides an order's discount, shipping and tax among its lines.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// One line's share of the order's discount, shipping and tax. The shares of all lines sum exactly
/// to the order's amounts.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct LineShare {
    pub discount: u64,
    pub shipping: u64,
    pub tax: u64,
    /// The part of `tax` that is charged on shipping.
    pub shipping_tax: u64,
    /// The tax rate as a percentage, such as `7.5`. `None` if no tax rule applies, and in data stored by release 0.1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<String>,
    /// The amount that the tax rate was applied to, excluding the tax.
    pub taxable: u64,
}

/// The part of a payment or a refund that is taxed at one rate.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Portion {
    /// The amount in minor units, including tax.
    pub amount: u64,
    #[serde(rename = "percent")]
    pub rate: Option<String>,
    pub tax: u64,
}

#[derive(Serialize)]
pub(crate) struct TaxAtRate {
    pub percent: String,
    pub tax: u64,
    pub taxable: u64,
}

pub(crate) fn tax_by_rate(shares: &[LineShare]) -> Vec<TaxAtRate> {
    let mut sums = BTreeMap::<&String, (u64, u64)>::new();
    for (rate, share) in shares.iter().filter_map(|share| Some((share.rate.as_ref()?, share))) {
        let (tax, taxable) = sums.entry(rate).or_default();
        *tax += share.tax;
        *taxable += share.taxable;
    }
    sums.into_iter()
        .map(|(percent, (tax, taxable))| TaxAtRate { percent: percent.clone(), tax, taxable })
        .collect()
}

/// Splits `amount` in proportion to `weights`, so that the parts sum to it exactly, unless every weight is zero.
///
/// Leftover minor units go to the largest remainders, so each part is less than one unit away from its exact share.
pub(crate) fn apportion(amount: u64, weights: &[u64]) -> Vec<u64> {
    let whole = weights.iter().map(|weight| u128::from(*weight)).sum::<u128>();
    let exact = |weight: &u64| {
        let product = u128::from(amount) * u128::from(*weight);
        (product.checked_div(whole).unwrap_or(0) as u64, product.checked_rem(whole).unwrap_or(0))
    };
    let mut parts: Vec<_> = weights.iter().map(exact).collect();
    let odd = amount - parts.iter().map(|(part, _)| part).sum::<u64>();
    let mut by_remainder: Vec<_> = parts.iter_mut().filter(|(_, remainder)| *remainder > 0).collect();
    by_remainder.sort_by_key(|(_, remainder)| std::cmp::Reverse(*remainder));
    by_remainder.into_iter().take(odd as usize).for_each(|(part, _)| *part += 1);
    parts.into_iter().map(|(part, _)| part).collect()
}
