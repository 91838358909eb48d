//! Display text for orders, refunds and disputes in the console.

use crate::model::{Adjustment, AdjustmentKind, AdjustmentState, Order, OrderState, Shipment};

pub(super) fn queue_length(length: &u64) -> String {
    format!("{length}{}", if *length >= crate::orders::Orders::MAX_COUNTED { "+" } else { "" })
}

impl OrderState {
    pub(super) fn label(self) -> &'static str {
        match self {
            Self::Exercise => "Test purchase",
            Self::Disputed => "Disputed",
            Self::ChargedBack => "Charged back",
            Self::RefundDue => "Refund due",
            Self::Canceled => "Canceled",
            Self::Refunded => "Refunded",
            Self::Withdrawn => "Withdrawn",
            Self::ToShip => "To ship",
            Self::ToDeliver => "To deliver",
            Self::Shipped => "Shipped",
            Self::Delivered => "Delivered",
            Self::Paid => "Paid, nothing to ship",
        }
    }

    pub(super) fn tone(self) -> &'static str {
        match self {
            Self::Disputed | Self::ChargedBack | Self::RefundDue => "bad",
            Self::ToShip | Self::ToDeliver | Self::Withdrawn => "due",
            Self::Shipped | Self::Delivered | Self::Paid => "good",
            Self::Exercise | Self::Canceled | Self::Refunded => "soft",
        }
    }

    pub(super) fn name(self) -> &'static str {
        self.into()
    }
}

impl Order {
    pub(super) fn state_label(&self) -> &'static str {
        match self.state() {
            OrderState::ToShip if self.is_collected() => "To prepare for pickup",
            OrderState::Shipped if self.is_collected() => "Ready for pickup",
            OrderState::Delivered if self.is_collected() => "Picked up",
            state => state.label(),
        }
    }

    pub(super) fn is_digital(&self, shipment: &Shipment) -> bool {
        self.session.iter().any(|session| session.is_digital(&shipment.lines))
    }

    /// Returns the shipping recipient's name, or else the buyer's.
    pub(super) fn recipient(&self) -> String {
        self.session.as_ref().map(|session| session.cart.recipient()).unwrap_or_default()
    }

    pub(super) fn email(&self) -> &str {
        self.session.as_ref().and_then(|session| session.cart.email()).unwrap_or_default()
    }

    /// Returns the name of the person who paid, if it is not the recipient's.
    pub(super) fn payer(&self) -> Option<String> {
        let buyer = self.session.as_ref()?.cart.buyer.as_ref()?;
        let parts: Vec<_> =
            [&buyer.first_name, &buyer.last_name].into_iter().flatten().map(|part| part.0.trim()).collect();
        Some(parts.join(" ")).filter(|name| !name.trim().is_empty() && *name != self.recipient())
    }

    pub(super) fn last_note(&self) -> Option<String> {
        Some(counterfoil_verify::text::clipped(&self.placed()?.notes.last()?.text, 80))
    }

    pub(super) fn shipping_option(&self) -> Option<&str> {
        Some(&self.session.as_ref()?.priced.delivery.as_ref()?.title)
    }

    /// Summarizes the order as its first line and the number of other lines, such as "2 × Mug, and 3 more". An order
    /// that is waiting to be shipped shows only what is left to ship.
    pub(super) fn contents(&self) -> String {
        let is_partly_done = self.state() == OrderState::ToShip
            && self.progress().iter().any(|line| line.shipped + line.refunded > 0);
        let units = |line: &crate::model::LineProgress| {
            if is_partly_done { line.to_ship() } else { line.line.quantity }
        };
        let progress = self.progress();
        let mut lines = progress.iter().filter(|line| units(line) > 0);
        let Some(first) = lines.next() else { return "A flight".into() };
        let more = Some(lines.count()).filter(|more| *more > 0).map(|more| format!(", and {more} more"));
        let prefix = if is_partly_done { "Left: " } else { "" };
        format!("{prefix}{} × {}{}", units(first), first.line.title, more.unwrap_or_default())
    }

    /// Returns the lines of the shipping address, as on an envelope. The buyer's name is used if the address has none.
    pub(super) fn address(&self) -> Vec<String> {
        self.session
            .iter()
            .filter(|_| !self.is_collected())
            .flat_map(|session| session.cart.address())
            .collect()
    }

    pub(super) fn phone(&self) -> Option<&str> {
        let cart = &self.session.as_ref()?.cart;
        let to = cart.destination.as_ref().and_then(|to| to.phone_number.as_ref());
        Some(&to.or(cart.buyer.as_ref().and_then(|buyer| buyer.phone_number.as_ref()))?.0)
    }

    /// Returns the contents of a shipment, as (quantity, title, item id) for each line.
    pub(super) fn packed_in(&self, shipment: &Shipment) -> Vec<(u32, String, String)> {
        let progress = self.progress();
        let units = self.session.iter().flat_map(|session| session.lines_in(shipment));
        let lines = units.filter_map(|units| {
            Some((units.quantity, progress.iter().find(|line| line.id == units.id)?.line))
        });
        lines.map(|(quantity, line)| (quantity, line.title.clone(), line.item.clone())).collect()
    }

    /// Returns each parcel with its number.
    pub(super) fn parcels(&self) -> Vec<(usize, &Shipment)> {
        self.session.iter().flat_map(|session| session.parcels()).collect()
    }
}

impl Adjustment {
    /// Returns the bank's reason for a dispute, such as "product not received".
    pub(super) fn reason(&self) -> Option<String> {
        Some(self.stage.as_ref()?.reason.as_ref()?.replace('_', " "))
    }

    pub(super) fn label(&self) -> &'static str {
        match (self.kind, self.state) {
            _ if self.is_appeal() => "Chargeback lost, and open to appeal",
            (AdjustmentKind::Refund, AdjustmentState::Done) => "Refunded",
            (AdjustmentKind::Refund, AdjustmentState::Pending) => "Refund pending",
            (AdjustmentKind::Refund, AdjustmentState::FailedOrWon) => "Refund failed",
            (AdjustmentKind::Dispute, AdjustmentState::Pending) => "Chargeback open",
            (AdjustmentKind::Dispute, AdjustmentState::Done) => "Chargeback lost",
            (AdjustmentKind::Dispute, AdjustmentState::FailedOrWon) => "Chargeback won",
            (AdjustmentKind::Inquiry, AdjustmentState::Pending) => "Bank's inquiry open",
            (AdjustmentKind::Inquiry, _) => "Bank's inquiry closed",
        }
    }
}
