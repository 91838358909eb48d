//! Divides an order's discount, shipping and tax among its lines.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// One line's share of the order's discount, shipping and tax. The shares of all lines sum exactly
/// to the order's amounts.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct LineShare {
    pub discount: u64,
    pub shipping: u64,
    /// Most places charge one tax. Quebec, for example, charges two.
    pub taxes: Vec<LineTax>,
}

/// One tax on one line.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct LineTax {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The tax rate as a percentage, such as `7.5`. Release 0.1 stored none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<String>,
    pub tax: u64,
    /// The part of `tax` that is charged on shipping.
    pub shipping_tax: u64,
    /// The amount that the tax rate was applied to, excluding the tax.
    pub taxable: u64,
}

/// The part of a payment or a refund that belongs to one tax at one rate.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Portion {
    /// The amount in minor units, including tax.
    pub amount: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(rename = "percent")]
    pub rate: Option<String>,
    pub tax: u64,
    /// For a second tax on the same goods, the net amount that it is charged on. That amount is not part of `amount`,
    /// because the first tax's portion already has it.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub stacked_net: u64,
}

fn is_zero(amount: &u64) -> bool {
    *amount == 0
}

#[derive(Serialize)]
pub(crate) struct TaxAtRate {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub percent: String,
    pub tax: u64,
    pub taxable: u64,
}

impl LineShare {
    pub fn tax(&self) -> u64 {
        self.taxes.iter().map(|each| each.tax).sum()
    }
}

pub(crate) fn tax_by_rate(shares: &[LineShare]) -> Vec<TaxAtRate> {
    let mut sums = BTreeMap::<_, (u64, u64)>::new();
    for each in shares.iter().flat_map(|share| &share.taxes) {
        let Some(rate) = &each.rate else { continue };
        let (tax, taxable) = sums.entry((each.name.clone(), rate.clone())).or_default();
        *tax += each.tax;
        *taxable += each.taxable;
    }
    sums.into_iter()
        .map(|((name, percent), (tax, taxable))| TaxAtRate { name, percent, tax, taxable })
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
