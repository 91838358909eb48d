//! What a sale or a refund comes to at each tax rate.

use super::{LineUnits, Order, Portion, PricedCart, apportion};

/// One for each rate, in the order of their first appearance.
fn by_rate(portions: impl IntoIterator<Item = Portion>) -> Vec<Portion> {
    let mut sums = Vec::<Portion>::new();
    for portion in portions.into_iter().filter(|portion| portion.amount > 0) {
        match sums.iter_mut().find(|sum| sum.rate == portion.rate) {
            Some(sum) => (sum.amount, sum.tax) = (sum.amount + portion.amount, sum.tax + portion.tax),
            None => sums.push(portion),
        }
    }
    sums
}

/// `whole` times `part` over `of`, rounded down.
fn fraction(whole: u64, part: u64, of: u64) -> u64 {
    (u128::from(whole) * u128::from(part)).checked_div(of.into()).unwrap_or(0) as u64
}

impl PricedCart {
    /// What was paid for each line's goods and then its shipping. Together they are the total.
    fn parts(&self) -> Vec<Portion> {
        let parts = self.lines.iter().zip(&self.shares).flat_map(|(line, share)| {
            [
                (line.amount() - share.discount, share.tax - share.shipping_tax),
                (share.shipping, share.shipping_tax),
            ]
            .map(|(amount, tax)| Portion {
                amount: amount + if self.tax_is_included { 0 } else { tax },
                rate: share.rate.clone(),
                tax,
            })
        });
        let parts: Vec<_> = parts.collect();
        // The rail's rounding comes off them all.
        let rounded = apportion(self.total(), &parts.iter().map(|part| part.amount).collect::<Vec<_>>());
        parts
            .into_iter()
            .zip(rounded)
            .map(|(part, amount)| Portion { amount, tax: part.tax.min(amount), ..part })
            .collect()
    }
}

impl Order {
    pub fn portions(&self) -> Vec<Portion> {
        let untaxed = || vec![Portion { amount: self.sale.amount().minor(), rate: None, tax: 0 }];
        by_rate(self.session.as_ref().map_or_else(untaxed, |session| session.priced.parts()))
    }

    /// What is left at each rate, after the reversals that stand.
    fn portions_left(&self) -> Vec<Portion> {
        let mut left = self.portions();
        for gone in self.withholding().flat_map(|adjustment| self.portions_of(adjustment)) {
            for portion in left.iter_mut().filter(|portion| portion.rate == gone.rate) {
                portion.amount = portion.amount.saturating_sub(gone.amount);
                portion.tax = portion.tax.saturating_sub(gone.tax);
            }
        }
        left
    }

    /// An adjustment's amount at each tax rate. One with no portions of its own takes its share of the whole sale.
    pub fn portions_of(&self, adjustment: &super::Adjustment) -> Vec<Portion> {
        match adjustment.portions.as_slice() {
            [] => spread(adjustment.amount.minor(), &self.portions()),
            stored => stored.to_vec(),
        }
    }

    /// For a new reversal of an amount. The one that takes the last of the money takes the last of the tax.
    pub fn share_of(&self, amount: u64) -> Vec<Portion> {
        let left = self.portions_left();
        // A bank can take back the whole payment after part of it was refunded.
        spread(
            amount,
            &if left.iter().map(|portion| portion.amount).sum::<u64>() < amount {
                self.portions()
            } else {
                left
            },
        )
    }

    /// For a new refund of these units, without their shipping. A line's units come to exactly what the line did.
    pub fn worth_of(&self, units: &[LineUnits]) -> Vec<Portion> {
        let Some(session) = &self.session else { return Vec::new() };
        let goods = session.priced.parts().into_iter().step_by(2);
        let worth = self.progress().into_iter().zip(goods).filter_map(|(line, whole)| {
            let before = u64::from(line.refunded);
            let all = line.line.quantity.into();
            let after = before + u64::from(units.iter().find(|units| units.id == line.id)?.quantity);
            let [amount, tax] =
                [whole.amount, whole.tax].map(|sum| fraction(sum, after, all) - fraction(sum, before, all));
            Some(Portion { amount, tax: tax.min(amount), ..whole })
        });
        let worth = by_rate(worth);
        let left = self.portions_left();
        let fits = |part: &Portion| {
            left.iter().any(|left| {
                left.rate == part.rate
                    && part.amount <= left.amount
                    && part.tax <= left.tax
                    && part.amount - part.tax <= left.amount.saturating_sub(left.tax)
            })
        };
        // An earlier refund by amount may have given back some of this very tax.
        if worth.iter().all(fits) { worth } else { self.share_of(worth.iter().map(|part| part.amount).sum()) }
    }
}

fn spread(amount: u64, over: &[Portion]) -> Vec<Portion> {
    let parts = apportion(amount, &over.iter().map(|portion| portion.amount).collect::<Vec<_>>());
    let part = |(whole, amount): (&Portion, u64)| {
        let nearest = fraction(2 * whole.tax, amount, whole.amount).div_ceil(2);
        Portion { amount, rate: whole.rate.clone(), tax: nearest.min(amount) }
    };
    by_rate(over.iter().zip(parts).map(part))
}
