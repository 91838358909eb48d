//! Splits the amount of a sale or a refund by tax rate.

use super::{LineUnits, Order, Portion, PricedCart, apportion};

/// Sums the amounts and taxes in `portions` into one entry per tax rate, in the order in which the rates first appear.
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

/// Returns `whole * part / of`, rounded down, or 0 if `of` is 0.
fn fraction(whole: u64, part: u64, of: u64) -> u64 {
    (u128::from(whole) * u128::from(part)).checked_div(of.into()).unwrap_or(0) as u64
}

impl PricedCart {
    /// Returns two entries for each cart line, each with an amount and its tax: first the line's goods, then its
    /// shipping. The amounts sum to the cart's total.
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
        // Spread the rounding that the payment processor requires across all the parts.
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

    /// Returns the amount and tax that remain at each tax rate, after pending and completed refunds and chargebacks.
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

    /// Returns a refund's or chargeback's amount at each tax rate. If no split is stored with it, the amount is split
    /// in proportion to the whole sale.
    pub fn portions_of(&self, adjustment: &super::Adjustment) -> Vec<Portion> {
        match adjustment.portions.as_slice() {
            [] => spread(adjustment.amount.minor(), &self.portions()),
            stored => stored.to_vec(),
        }
    }

    /// Splits the amount of a new refund or chargeback by tax rate, in proportion to what remains of the order. The
    /// adjustment that returns the last of the money therefore also returns the last of the tax.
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

    /// Returns what was paid for shipping with its tax, unless a refund has included it.
    pub fn shipping_to_refund(&self) -> u64 {
        let parts =
            self.session.iter().flat_map(|session| session.priced.parts().into_iter().skip(1).step_by(2));
        if self.withholding().any(|refund| refund.purpose.shipping) {
            0
        } else {
            parts.map(|part| part.amount).sum()
        }
    }

    /// Returns the value of these units at each tax rate, and of the shipping if asked, for a new refund. Rounding is
    /// cumulative, so refunds of all of a line's units sum to exactly what was paid for its goods.
    pub fn worth_of(&self, units: &[LineUnits], with_shipping: bool) -> Vec<Portion> {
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
        let shipping = session.priced.parts().into_iter().skip(1).step_by(2).filter(|_| with_shipping);
        let worth = by_rate(worth.chain(shipping));
        let left = self.portions_left();
        let fits = |part: &Portion| {
            left.iter().any(|left| {
                left.rate == part.rate
                    && part.amount <= left.amount
                    && part.tax <= left.tax
                    && part.amount - part.tax <= left.amount.saturating_sub(left.tax)
            })
        };
        // An earlier refund of a plain amount may already have returned some of this tax.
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
