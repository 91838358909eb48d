//! Splits the amount of a sale or a refund by tax and rate.

use super::{LineTax, LineUnits, Order, Portion, PricedCart, apportion};

impl Portion {
    fn is_of_the_same_tax(&self, other: &Self) -> bool {
        (&self.name, &self.rate) == (&other.name, &other.rate)
    }

    /// Returns this portion with `change` applied to each of its amounts.
    fn scaled(&self, change: impl Fn(u64) -> u64) -> Self {
        let amount = change(self.amount);
        Self {
            amount,
            tax: change(self.tax).min(amount),
            stacked_net: change(self.stacked_net),
            ..self.clone()
        }
    }
}

/// Sums `portions` into one entry for each tax and rate, in the order in which they first appear.
fn by_rate(portions: impl IntoIterator<Item = Portion>) -> Vec<Portion> {
    let mut sums = Vec::<Portion>::new();
    for portion in portions.into_iter().filter(|portion| portion.amount > 0) {
        match sums.iter_mut().find(|sum| sum.is_of_the_same_tax(&portion)) {
            Some(sum) => {
                sum.amount += portion.amount;
                sum.tax += portion.tax;
                sum.stacked_net += portion.stacked_net;
            }
            None => sums.push(portion),
        }
    }
    sums
}

/// Returns `whole * part / of`, rounded down, or 0 if `of` is 0.
fn fraction(whole: u64, part: u64, of: u64) -> u64 {
    (u128::from(whole) * u128::from(part)).checked_div(of.into()).unwrap_or(0) as u64
}

/// What was paid for one line, by tax.
struct PaidLine {
    goods: Vec<Portion>,
    shipping: Vec<Portion>,
}

impl PricedCart {
    /// Returns what was paid for each line. The amounts sum to the cart's total.
    fn paid_lines(&self) -> Vec<PaidLine> {
        let lines = self.lines.iter().zip(&self.shares).map(|(line, share)| {
            let goods = line.amount() - share.discount;
            // Untaxed shipping is kept apart, or it would count as a taxable sale.
            let is_on_shipping =
                |each: &&LineTax| each.shipping_tax > 0 || each.tax == 0 || each.taxable > goods;
            let on_shipping: Vec<_> = share.taxes.iter().filter(is_on_shipping).cloned().collect();
            PaidLine {
                goods: self.split(goods, &share.taxes, |each| each.tax - each.shipping_tax),
                shipping: self.split(share.shipping, &on_shipping, |each| each.shipping_tax),
            }
        });
        let mut lines: Vec<_> = lines.collect();
        // Spread the rounding that the payment processor requires across all the parts.
        let parts: Vec<_> =
            lines.iter_mut().flat_map(|line| line.goods.iter_mut().chain(&mut line.shipping)).collect();
        let rounded = apportion(self.total(), &parts.iter().map(|part| part.amount).collect::<Vec<_>>());
        for (part, amount) in parts.into_iter().zip(rounded) {
            (part.amount, part.tax) = (amount, part.tax.min(amount));
        }
        lines
    }

    /// Splits a price into a portion for each of its taxes. The first also gets the net amount.
    fn split(&self, price: u64, taxes: &[LineTax], tax_of: fn(&LineTax) -> u64) -> Vec<Portion> {
        let net = price.saturating_sub(if self.tax_is_included { taxes.iter().map(tax_of).sum() } else { 0 });
        let portion = |(index, each): (usize, &LineTax)| Portion {
            amount: tax_of(each) + if index == 0 { net } else { 0 },
            name: each.name.clone(),
            rate: each.rate.clone(),
            tax: tax_of(each),
            stacked_net: if index == 0 { 0 } else { net },
        };
        let untaxed = taxes.is_empty().then(|| Portion { amount: net, ..Portion::default() });
        taxes.iter().enumerate().map(portion).chain(untaxed).collect()
    }
}

impl Order {
    pub fn portions(&self) -> Vec<Portion> {
        let Some(session) = &self.session else {
            return by_rate([Portion { amount: self.sale.amount().minor(), ..Portion::default() }]);
        };
        by_rate(
            session
                .priced
                .paid_lines()
                .into_iter()
                .flat_map(|line| line.goods.into_iter().chain(line.shipping)),
        )
    }

    /// Returns the amount and tax that remain at each tax rate, after pending and completed refunds and chargebacks.
    fn portions_left(&self) -> Vec<Portion> {
        let mut left = self.portions();
        for gone in self.withholding().flat_map(|adjustment| self.portions_of(adjustment)) {
            for portion in left.iter_mut().filter(|portion| portion.is_of_the_same_tax(&gone)) {
                portion.amount = portion.amount.saturating_sub(gone.amount);
                portion.tax = portion.tax.saturating_sub(gone.tax);
                portion.stacked_net = portion.stacked_net.saturating_sub(gone.stacked_net);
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
        let parts = self
            .session
            .iter()
            .flat_map(|session| session.priced.paid_lines())
            .flat_map(|line| line.shipping);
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
        let paid = session.priced.paid_lines();
        let worth = self.progress().into_iter().zip(&paid).flat_map(|(line, paid)| {
            let (before, all) = (u64::from(line.refunded), line.line.quantity.into());
            let more =
                units.iter().find(|units| units.id == line.id).map_or(0, |units| u64::from(units.quantity));
            let part = move |sum| fraction(sum, before + more, all) - fraction(sum, before, all);
            paid.goods.iter().map(move |whole| whole.scaled(part))
        });
        let shipping = paid.iter().flat_map(|line| line.shipping.clone()).filter(|_| with_shipping);
        let worth = by_rate(worth.chain(shipping));
        let left = self.portions_left();
        let fits = |part: &Portion| {
            left.iter().any(|left| {
                left.is_of_the_same_tax(part)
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
        whole.scaled(|sum| fraction(2 * sum, amount, whole.amount).div_ceil(2))
    };
    by_rate(over.iter().zip(parts).map(part))
}
