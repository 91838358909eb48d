//! Orders, and the state that is derived from their shipments, refunds and disputes.

use std::collections::BTreeMap;
use std::num::NonZeroU16;

use counterfoil_verify::text::quoted;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::id::QuoteId;
use super::{
    Adjustment, AdjustmentKind, AdjustmentName, AdjustmentState, BackendParcel, LineProgress, LineUnits,
    Period, PlacedOrder, Sale, Session, Shipment, WantedUnits, Withdrawal, WithdrawalPeriod,
};

/// A completed sale, with its checkout, shipments, refunds and disputes.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Order {
    /// The short running number, such as 1042. Only a message that an earlier release queued has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub number: Option<u64>,
    pub sale: Sale,
    /// The shop checkout that was bought. `None` for a flight.
    pub session: Option<Session>,
    /// The refunds and disputes that the payment processor has acknowledged, oldest first.
    #[serde(rename = "reversals")]
    pub adjustments: Vec<Adjustment>,
    /// The refund requests that may have been sent but that the payment processor has not acknowledged, as pairs of a
    /// database key and the refund.
    #[serde(skip)]
    pub unanswered: Vec<(AdjustmentName, Adjustment)>,
}

/// The overall state of an order. If several variants apply, the order has the one that is listed first.
#[derive(
    Clone, Copy, PartialEq, Serialize, Deserialize, strum::IntoStaticStr, strum::EnumIter, strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum OrderState {
    /// A purchase that the caller tagged as a test, and in which no real money moved.
    Exercise,
    Disputed,
    ChargedBack,
    /// The order was canceled or a refund failed, and the buyer has not been paid back yet.
    RefundDue,
    Canceled,
    Refunded,
    /// The buyer has withdrawn from goods that staff have yet to refund.
    Withdrawn,
    ToShip,
    /// Staff have yet to deliver goods that are not shipped, such as a license key.
    ToDeliver,
    Shipped,
    Delivered,
    /// The order is paid and has nothing to ship.
    Paid,
}

/// A filter for listing orders, newest first. An order must match every condition that is set.
#[derive(Clone, Default)]
pub(crate) struct OrderFilter {
    pub state: Option<OrderState>,
    pub period: Period,
    pub email: Option<String>,
    /// An order's number or id, or its quote id or payment intent id.
    pub id: Option<String>,
    /// What staff typed in the search box. A search gives its best matches, and has no further pages.
    pub search: Option<String>,
    /// Whether to list the most urgent first, if `state` is one of [`OrderState::QUEUES`].
    pub by_urgency: bool,
    /// The pagination cursor: the quote id of the last order on the previous page.
    pub after: Option<QuoteId>,
    pub limit: u64,
}

impl OrderState {
    /// The states in which an order waits for staff, the most urgent first.
    pub const QUEUES: [Self; 5] =
        [Self::Disputed, Self::RefundDue, Self::Withdrawn, Self::ToShip, Self::ToDeliver];
}

impl Order {
    /// Returns what people call this order: its running number, or else its id.
    pub fn label(&self) -> String {
        self.number.map_or_else(|| self.sale.order_id().to_string(), |number| number.to_string())
    }

    /// Whether the buyer paid extra for shipping. A free option beside two paid ones is taken for a parcel shop, so the
    /// cheaper of those two is the ordinary one.
    pub fn is_express(&self) -> bool {
        self.session.iter().any(|Session { priced, .. }| {
            let chosen = priced.delivery.as_ref().map_or(0, |delivery| delivery.price);
            let prices = || priced.options.iter().flatten().map(|option| option.price);
            let is_dearest = prices().all(|price| price <= chosen);
            prices().any(|price| price < chosen && (is_dearest || price > 0))
        })
    }

    pub fn is_collected(&self) -> bool {
        self.session.iter().any(|session| session.priced.is_collected())
    }

    /// Returns the time that places this order in its queue, or `None` if it is in none. A dispute has its deadline.
    /// An express order goes ahead of the ordinary orders of the two days before it.
    pub fn due_at(&self) -> Option<Timestamp> {
        let placed_at = self.sale.attempt.at;
        match self.state() {
            OrderState::Disputed => Some(self.deadline().unwrap_or(Timestamp::MAX)),
            OrderState::ToShip if !self.is_express() => {
                placed_at.checked_add(SignedDuration::from_hours(48)).ok()
            }
            OrderState::ToShip | OrderState::ToDeliver | OrderState::RefundDue => Some(placed_at),
            OrderState::Withdrawn => {
                self.withdrawals().iter().find(|each| self.is_open(each)).map(|each| each.at)
            }
            _ => None,
        }
    }

    /// Returns the time by which an open dispute must be answered.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.open_dispute().filter(|dispute| dispute.awaits_evidence())?.due_by
    }

    pub fn withdrawals(&self) -> &[Withdrawal] {
        self.placed().map_or(&[], |placed| &placed.withdrawals)
    }

    /// Whether a withdrawal still waits for staff.
    pub fn is_open(&self, withdrawal: &Withdrawal) -> bool {
        let waits = |line: &LineProgress| withdrawal.unrefunded(&line.id, line.refunded) > line.closed;
        !withdrawal.is_closed && self.progress().iter().any(waits)
    }

    /// Returns until when the buyer can withdraw. `days` is today's setting, which cannot shorten what they were promised.
    pub fn withdrawal_period(
        &self,
        days: Option<NonZeroU16>,
        zone: &TimeZone,
        now: Timestamp,
    ) -> WithdrawalPeriod {
        let days = days.max(self.session.as_ref().and_then(|session| session.priced.withdrawal_days));
        let progress = self.progress();
        match days.filter(|_| !self.is_paid_back() && progress.iter().any(|line| line.to_withdraw() > 0)) {
            None => WithdrawalPeriod::Over,
            Some(_) if progress.iter().any(|line| line.to_ship() > 0) => WithdrawalPeriod::NotStarted,
            Some(days) => {
                let parcels = self.shipments().iter().map(|parcel| (parcel.occurred_at, parcel.delivered_at));
                WithdrawalPeriod::after(self.sale.attempt.at, parcels, days, zone, now)
            }
        }
    }

    pub fn is_paid_back(&self) -> bool {
        self.refundable() == 0 && self.sale.amount().minor() > 0
    }

    pub fn placed(&self) -> Option<&PlacedOrder> {
        self.session.as_ref()?.order.as_ref()
    }

    pub fn shipments(&self) -> &[Shipment] {
        self.session.as_ref().map_or(&[], Session::shipments)
    }

    /// Returns the refunds and chargebacks whose money has gone back to the buyer or still may, including refunds that
    /// the payment processor has not acknowledged.
    pub fn withholding(&self) -> impl Iterator<Item = &Adjustment> {
        let all = self.adjustments.iter().chain(self.unanswered.iter().map(|(_, refund)| refund));
        all.filter(|adjustment| adjustment.withholds())
    }

    /// Returns the refund requests that the payment processor has not acknowledged, as pairs of the id that the
    /// operator chose and the refund.
    pub fn unanswered_ids(&self) -> impl Iterator<Item = (&str, &Adjustment)> {
        self.unanswered.iter().filter_map(|(name, refund)| Some((name.asked_id()?, refund)))
    }

    /// Returns the amount that can still be refunded, in minor units.
    pub fn refundable(&self) -> u64 {
        self.sale
            .amount()
            .minor()
            .saturating_sub(self.withholding().map(|adjustment| adjustment.amount.minor()).sum())
    }

    /// Returns the total of completed and pending refunds, in minor units. Chargebacks are not included.
    pub fn refunded(&self) -> u64 {
        self.withholding()
            .filter(|each| each.kind == AdjustmentKind::Refund)
            .map(|each| each.amount.minor())
            .sum()
    }

    /// Returns the amount that the buyer is still owed after a cancellation or a failed refund, in minor units.
    pub fn owed(&self) -> u64 {
        if self.is_canceled() {
            self.refundable()
        } else {
            Adjustment::owed(&self.adjustments).min(self.refundable())
        }
    }

    /// Whether the order is canceled and its automatic refund is still to be made. False if a refund failed after the
    /// cancellation and is still owed, because a person must handle that.
    pub fn is_cancellation_unfinished(&self) -> bool {
        let Some(canceled_at) = self.placed().and_then(|placed| placed.canceled_at) else { return false };
        let has_failed_since = self.adjustments.iter().any(|each| each.failed_at >= Some(canceled_at));
        self.refundable() > 0 && !(has_failed_since && Adjustment::owed(&self.adjustments) > 0)
    }

    pub fn open_dispute(&self) -> Option<&Adjustment> {
        self.adjustments.iter().find(|each| each.is_open_dispute())
    }

    /// Whether a chargeback is open, in which case Stripe refuses refunds. An inquiry does not
    /// count, since it does not block refunds.
    pub fn has_open_chargeback(&self) -> bool {
        self.adjustments
            .iter()
            .any(|each| each.state == AdjustmentState::Pending && each.kind == AdjustmentKind::Dispute)
    }

    pub fn progress(&self) -> Vec<LineProgress<'_>> {
        self.session.iter().flat_map(|session| session.progress(self.withholding())).collect()
    }

    pub fn is_canceled(&self) -> bool {
        self.placed().is_some_and(|placed| placed.canceled_at.is_some())
    }

    /// Returns the units in `parcel`, shipped from the merchant's own system, that this order has yet to record as
    /// shipped. Items that staff added to the order in that system are left out.
    pub fn unreported_units(&self, parcel: &BackendParcel) -> Vec<WantedUnits> {
        if self.shipments().iter().any(|ours| ours.reference.as_ref() == Some(&parcel.reference)) {
            return Vec::new();
        }
        let progress = self.progress();
        let mut by_item = BTreeMap::<&String, u32>::new();
        for (id, units) in &parcel.units {
            let sum = by_item.entry(id).or_default();
            *sum = sum.saturating_add(*units);
        }
        let within = |(id, units): (&String, u32)| {
            let lines = progress.iter().filter(|line| line.line.item == *id);
            let left = lines.map(LineProgress::unshipped).sum::<u32>().min(units);
            (left > 0).then(|| WantedUnits { id: id.clone(), quantity: Some(left) })
        };
        by_item.into_iter().filter_map(within).collect()
    }

    pub fn has_lost_its_address(&self) -> bool {
        self.session.iter().any(|session| session.priced.is_shipped() && session.is_forgotten())
    }

    /// Returns the reason why shipping this order is blocked: it is canceled, disputed or fully refunded, or its
    /// address was erased. `None` if it may be shipped.
    pub fn why_not_ship(&self) -> Option<&'static str> {
        if self.is_canceled() {
            Some("it is canceled")
        } else if self.open_dispute().is_some()
            || self.withholding().any(|adjustment| adjustment.kind == AdjustmentKind::Dispute)
        {
            Some("the buyer has disputed its payment")
        } else if self.has_lost_its_address() {
            Some("its address has been erased")
        } else if self.state() == OrderState::Withdrawn {
            Some("the buyer has withdrawn. Refund those goods first, or close the withdrawal")
        } else {
            self.is_paid_back().then_some("it is refunded")
        }
    }

    /// Whether the order was canceled or a refund failed, and the payment processor has not
    /// acknowledged paying the buyer back.
    pub fn is_refund_due(&self) -> bool {
        let returned =
            self.adjustments.iter().filter(|each| each.withholds()).map(|each| each.amount.minor());
        !self.sale.attempt.details.is_exercise()
            && returned.sum::<u64>() < self.sale.amount().minor()
            && (self.is_canceled() || Adjustment::owed(&self.adjustments) > 0)
    }

    /// Returns the order's state, counting only the refunds and disputes that the payment processor has acknowledged.
    pub fn state(&self) -> OrderState {
        let acknowledged = || self.adjustments.iter().filter(|adjustment| adjustment.withholds());
        let paid = self.sale.amount().minor();
        let returned = acknowledged().map(|each| each.amount.minor()).sum::<u64>();
        let progress: Vec<_> =
            self.session.iter().flat_map(|session| session.progress(acknowledged())).collect();
        if self.sale.attempt.details.is_exercise() {
            OrderState::Exercise
        } else if self.open_dispute().is_some() {
            OrderState::Disputed
        } else if acknowledged().any(|adjustment| adjustment.kind == AdjustmentKind::Dispute) {
            OrderState::ChargedBack
        } else if self.is_refund_due() {
            OrderState::RefundDue
        } else if self.is_canceled() {
            OrderState::Canceled
        } else if paid > 0 && returned >= paid {
            OrderState::Refunded
        } else if progress.iter().any(|line| line.withdrawn > 0) {
            OrderState::Withdrawn
        } else if progress.iter().any(|line| line.to_ship() > 0) {
            OrderState::ToShip
        } else if progress.iter().any(|line| line.to_deliver() > 0) {
            OrderState::ToDeliver
        } else if self.shipments().is_empty() {
            OrderState::Paid
        } else if self.shipments().iter().all(|shipment| shipment.delivered_at.is_some()) {
            OrderState::Delivered
        } else {
            OrderState::Shipped
        }
    }

    /// Resolves the lines or items in `wanted` to a quantity per order line. `left` returns how many units a line has
    /// available: asking for more is an error, and an empty `wanted` selects them all. `verb` names the action, such as
    /// "ship", in the error message.
    pub fn choose(
        &self,
        wanted: &[WantedUnits],
        left: impl Fn(&LineProgress) -> u32,
        verb: &str,
    ) -> Result<Vec<LineUnits>, String> {
        let progress = self.progress();
        let mut chosen: Vec<_> =
            progress.iter().map(|line| if wanted.is_empty() { left(line) } else { 0 }).collect();
        for WantedUnits { id, quantity } in wanted {
            let is_a_lines_id = progress.iter().any(|line| line.id == *id);
            let is_named =
                |line: &LineProgress| if is_a_lines_id { line.id == *id } else { line.line.item == *id };
            let mut named: Vec<_> =
                progress.iter().zip(&mut chosen).filter(|(line, _)| is_named(line)).collect();
            let room: u32 = named.iter().map(|(line, taken)| left(line) - **taken).sum();
            let mut rest = quantity.unwrap_or(room);
            if named.is_empty() {
                return Err(format!("it has no line or item {}", quoted(id)));
            } else if rest == 0 || rest > room {
                let title = named.first().map_or(id, |(line, _)| &line.line.title);
                return Err(format!("{} has {room} left to {verb}", quoted(title)));
            }
            for (line, taken) in &mut named {
                let more = rest.min(left(line) - **taken);
                **taken += more;
                rest -= more;
            }
        }
        let units =
            progress.into_iter().zip(chosen).map(|(line, quantity)| LineUnits { id: line.id, quantity });
        Ok(units.filter(|units| units.quantity > 0).collect())
    }
}
