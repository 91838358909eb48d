//! Calculates each tax on a cart, and shares it among the lines.

use std::collections::BTreeMap;

use counterfoil_verify::money::Money;
use rust_decimal::prelude::ToPrimitive as _;
use rust_decimal::{Decimal, RoundingStrategy};

use super::rule::Charge;
use crate::model::{Line, LineTax, PricedCart, apportion};
use crate::products::{Listing, Taxed};

/// One tax on one line, before rounding. Each array is for the goods, and then for the shipping.
struct Due {
    line: usize,
    slot: usize,
    prices: [u64; 2],
    /// The fraction of each price that this tax comes to.
    fractions: [Decimal; 2],
}

/// Rounds to a whole amount, with halves going up. Division leaves an error in the last digits, which is removed first.
fn rounded(exact: Decimal) -> u64 {
    let whole = exact.round_dp(10).round_dp_with_strategy(0, RoundingStrategy::MidpointAwayFromZero);
    whole.to_u64().unwrap_or(u64::MAX).min(Money::MAX_MINOR + 1)
}

/// Returns each tax as a fraction of the net price.
fn fractions(charges: &[Charge], is_shipping: bool) -> Vec<Decimal> {
    let mut gross = Decimal::ONE;
    let fraction = |charge: &Charge| {
        let rate = if is_shipping && !charge.on_shipping { Decimal::ZERO } else { charge.rate.fraction() };
        let fraction = if charge.is_compound { rate * gross } else { rate };
        gross += fraction;
        fraction
    };
    charges.iter().map(fraction).collect()
}

fn gross_over_net(charges: &[Charge], is_shipping: bool) -> Decimal {
    Decimal::ONE + fractions(charges, is_shipping).into_iter().sum::<Decimal>()
}

/// Changes a line's prices from including the taxes at `home` to including those `abroad`.
pub(in crate::backend::catalog) fn keep_net_prices(line: &mut Line, home: &[Charge], abroad: &[Charge]) {
    for price in [&mut line.price].into_iter().chain(&mut line.list_price) {
        *price = rounded(Decimal::from(*price) * gross_over_net(abroad, false) / gross_over_net(home, false))
            .max(1);
    }
}

/// Sets each line's taxes. `charges` has those of each line. Each tax at each rate is rounded once, as on an invoice.
pub(in crate::backend::catalog) fn add_tax(
    priced: &mut PricedCart,
    listings: &[&Listing],
    charges: &[&[Charge]],
) {
    let is_included = priced.tax_is_included;
    let mut by_tax = BTreeMap::<_, Vec<Due>>::new();
    let mut all_prices = Vec::new();
    let lines = priced.lines.iter().zip(&mut priced.shares).zip(listings.iter().zip(charges));
    for (index, ((line, share), (listing, charges))) in lines.enumerate() {
        let goods = if listing.taxed == Taxed::Wholly { line.amount() - share.discount } else { 0 };
        let [on_goods, on_shipping] = [false, true].map(|is_shipping| {
            let whole = if is_included { gross_over_net(charges, is_shipping) } else { Decimal::ONE };
            fractions(charges, is_shipping).into_iter().map(move |fraction| fraction / whole)
        });
        for (slot, (charge, fractions)) in charges.iter().zip(on_goods.zip(on_shipping)).enumerate() {
            let prices = [goods, if charge.on_shipping { share.shipping } else { 0 }];
            let due = Due { line: index, slot, prices, fractions: fractions.into() };
            by_tax.entry((&charge.name, charge.rate)).or_default().push(due);
            let name = charge.name.as_deref().map(Into::into);
            share.taxes.push(LineTax { name, rate: Some(charge.rate.to_string()), ..LineTax::default() });
        }
        all_prices.push([goods, share.shipping]);
    }
    for dues in by_tax.into_values() {
        for (due, [on_goods, on_shipping]) in dues.iter().zip(share_out(&dues)) {
            if let Some(each) =
                priced.shares.get_mut(due.line).and_then(|share| share.taxes.get_mut(due.slot))
            {
                (each.tax, each.shipping_tax) = (on_goods + on_shipping, on_shipping);
            }
        }
    }
    for ((share, prices), charges) in priced.shares.iter_mut().zip(all_prices).zip(charges) {
        set_taxable(&mut share.taxes, charges, prices, is_included);
    }
}

/// Rounds the sum of one tax, and returns its parts: on each line's goods and on its shipping.
fn share_out(dues: &[Due]) -> Vec<[u64; 2]> {
    let exact = |due: &Due| [0, 1].map(|part| Decimal::from(due.prices[part]) * due.fractions[part]);
    let tax = rounded(dues.iter().flat_map(exact).sum());
    let largest = dues.iter().flat_map(|due| due.fractions).max().unwrap_or_default();
    let weight =
        |exact: Decimal| exact.checked_div(largest).map_or(0, rounded).max((!exact.is_zero()).into());
    let weights: Vec<_> = dues.iter().map(|due| exact(due).map(weight)).collect();
    let by_line = apportion(tax, &weights.iter().map(|parts| parts.iter().sum()).collect::<Vec<_>>());
    let split = |(tax, weights): (u64, [u64; 2])| {
        let on_shipping = apportion(tax, &weights).pop().unwrap_or(0);
        [tax - on_shipping, on_shipping]
    };
    by_line.into_iter().zip(weights).map(split).collect()
}

/// Sets the amount that each of a line's taxes is charged on.
fn set_taxable(
    taxes: &mut [LineTax],
    charges: &[Charge],
    [mut goods, mut shipping]: [u64; 2],
    is_included: bool,
) {
    for each in taxes.iter_mut().filter(|_| is_included) {
        // Several taxes that each round up could exceed a price of a few cents.
        let on_goods = (each.tax - each.shipping_tax).min(goods);
        each.shipping_tax = each.shipping_tax.min(shipping);
        each.tax = on_goods + each.shipping_tax;
        (goods, shipping) = (goods - on_goods, shipping - each.shipping_tax);
    }
    let mut earlier = [0, 0];
    for (each, charge) in taxes.iter_mut().zip(charges) {
        let [more_goods, more_shipping] = if charge.is_compound { earlier } else { [0, 0] };
        each.taxable = goods + more_goods + if charge.on_shipping { shipping + more_shipping } else { 0 };
        earlier = [earlier[0] + each.tax - each.shipping_tax, earlier[1] + each.shipping_tax];
    }
}
