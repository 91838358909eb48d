//! How far each line of an order has got.

use std::collections::HashMap;

use super::{Adjustment, Line, LineUnits, Session, Shipment};

/// How many units of one order line have been shipped, refunded and restocked.
pub(crate) struct LineProgress<'a> {
    pub id: String,
    pub line: &'a Line,
    pub shipped: u32,
    /// The units that were refunded. For a canceled order, that is all of them.
    pub refunded: u32,
    /// The number of refunded units on this order line that are marked for restocking.
    pub restocked: u32,
    /// The units that the buyer has withdrawn from, and that staff have yet to refund.
    pub withdrawn: u32,
    /// The units whose withdrawal staff closed without refunding them. They cannot be withdrawn from again.
    pub(super) closed: u32,
    /// Whether the buyer gave up the right to withdraw from this line, to have it delivered at once.
    is_waived: bool,
    /// The refunded units that had already been shipped.
    taken_back: u32,
    /// The number of units on this order line that have already been restocked. They stay on sale
    /// even if their refund fails.
    resold: u32,
}

impl LineProgress<'_> {
    /// Returns the number of units that have not been shipped, including refunded ones.
    pub fn unshipped(&self) -> u32 {
        self.line.quantity.saturating_sub(self.shipped)
    }

    /// Returns the number of units that the buyer still expects. A refund reduces this number unless it was marked as
    /// being for shipped units.
    fn outstanding(&self) -> u32 {
        let called_off = self.refunded.max(self.resold).saturating_sub(self.taken_back);
        self.line.quantity.saturating_sub(called_off + self.shipped)
    }

    pub fn to_ship(&self) -> u32 {
        if self.line.is_virtual { 0 } else { self.outstanding() }
    }

    /// Returns the number of units that staff have yet to deliver in another way than by shipping.
    pub fn to_deliver(&self) -> u32 {
        if self.line.awaits_staff { self.outstanding() } else { 0 }
    }

    pub fn to_take_back(&self) -> u32 {
        self.shipped.saturating_sub(self.taken_back).min(self.to_refund())
    }

    /// Whether taking `units` out of the shipped units would leave fewer than have been refunded as shipped.
    pub fn has_refunded_any_of(&self, units: u32) -> bool {
        self.shipped.saturating_sub(units)
            < self.taken_back.max(self.refunded.saturating_sub(self.unshipped()))
    }

    pub fn to_withdraw(&self) -> u32 {
        if self.is_waived { 0 } else { self.to_refund().saturating_sub(self.withdrawn + self.closed) }
    }

    pub fn to_refund(&self) -> u32 {
        self.line.quantity.saturating_sub(self.refunded)
    }
}

impl Session {
    /// Whether none of these units is shipped, so that they arrive at once.
    pub fn is_digital(&self, units: &[LineUnits]) -> bool {
        let mut shipped = self.priced.lines.iter().filter(|line| !line.is_virtual);
        !shipped.any(|line| units.is_empty() || units.iter().any(|units| units.id == line.id))
    }

    pub fn lines_in(&self, shipment: &Shipment) -> Vec<LineUnits> {
        let whole = |line: &Line| LineUnits { id: line.id.clone(), quantity: line.quantity };
        if shipment.lines.is_empty() {
            self.priced.lines.iter().map(whole).collect()
        } else {
            shipment.lines.clone()
        }
    }

    /// Returns each line's shipped, refunded and restocked units. Failed refunds, won disputes and inquiries among
    /// `adjustments` are ignored.
    pub fn progress<'a, 's>(
        &'s self,
        adjustments: impl Iterator<Item = &'a Adjustment>,
    ) -> Vec<LineProgress<'s>> {
        let mut sums = HashMap::<String, [u32; 4]>::new();
        for units in self.shipments().iter().flat_map(|shipment| self.lines_in(shipment)) {
            sums.entry(units.id).or_default()[0] += units.quantity;
        }
        for purpose in
            adjustments.filter(|adjustment| adjustment.withholds()).map(|adjustment| &adjustment.purpose)
        {
            for units in &purpose.lines {
                let [_, refunded, restocked, taken_back] = sums.entry(units.id.clone()).or_default();
                *taken_back += if purpose.shipped { units.quantity } else { 0 };
                *refunded += units.quantity;
                *restocked += if purpose.restock { units.quantity } else { 0 };
            }
        }
        let is_canceled = self.order.as_ref().is_some_and(|order| order.canceled_at.is_some());
        let progress = |(index, line): (usize, &'s Line)| {
            let id = line.id.clone();
            let resold =
                self.order.as_ref().and_then(|order| order.restocked.get(index).copied()).unwrap_or(0);
            let [shipped, refunded, restocked, taken_back] = sums.get(&id).copied().unwrap_or_default();
            // Canceling restocks only the remaining units. A unit that was refunded without restocking stays off sale.
            let canceled = if is_canceled { line.quantity.saturating_sub(refunded) } else { 0 };
            let [refunded, restocked] =
                [refunded, restocked].map(|units| (units + canceled).min(line.quantity));
            let unrefunded = |is_closed: bool| {
                let withdrawals = self.order.iter().flat_map(|order| &order.withdrawals);
                let each = withdrawals
                    .filter(|each| each.is_closed == is_closed)
                    .map(|each| each.unrefunded(&id, refunded));
                each.max().unwrap_or(0)
            };
            let closed = unrefunded(true);
            let withdrawn = unrefunded(false).saturating_sub(closed);
            let is_waived = line.is_virtual && self.cart.consents_to_download;
            LineProgress {
                id,
                line,
                shipped,
                refunded,
                restocked,
                withdrawn,
                closed,
                is_waived,
                taken_back,
                resold,
            }
        };
        self.priced.lines.iter().enumerate().map(progress).collect()
    }
}
