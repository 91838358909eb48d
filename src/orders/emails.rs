//! Deciding who is emailed about each order change. An email is queued in the same transaction as the change.

use crate::model::id::QuoteId;
use crate::model::{Adjustment, AdjustmentKind, AdjustmentState, Attempt, Email, Order, Receiver};
use crate::store::{Result, Tx};
use crate::util::clock;

/// The shop-wide daily limit on emails about orders that cost nothing. Anyone can place such an order, with any
/// address.
const COSTLESS_EMAILS_A_DAY: u64 = 20;

/// The settings for who is notified about orders. The agent platform that placed an order gets its webhooks regardless.
#[derive(Clone, Copy, Default)]
pub(crate) struct NotificationSettings {
    /// Whether the merchant has configured a webhook to be notified of orders.
    pub merchant: bool,
    /// Whether buyers are emailed about their orders.
    pub buyers: bool,
    /// Whether the merchant's staff are emailed about new orders and disputes.
    pub staff: bool,
    /// Whether the merchant's own system emails confirmations, parcels and refunds, so that ours would repeat them.
    pub backend_mails: bool,
    /// Whether the shop's URL is public, meaning not on loopback.
    pub is_public: bool,
}

/// A change to an order that webhooks and emails announce.
#[derive(Clone, Copy)]
pub(super) enum OrderChange<'a> {
    Placed,
    /// A parcel was shipped. The value is the parcel's index in the order's shipments.
    Shipped(usize),
    Tracked(usize),
    ShipmentUndone,
    Readdressed,
    Noted,
    Withdrawn,
    WithdrawalClosed,
    Delivered,
    Canceled,
    Adjusted(&'a Adjustment),
}

impl NotificationSettings {
    pub(super) fn queue_emails(self, tx: &mut Tx, change: OrderChange, order: Order) -> Result<()> {
        let quote = order.sale.attempt.quote_id.clone();
        let order = Box::new(order);
        let has_address = order.session.as_ref().is_some_and(|session| session.cart.email().is_some());
        let mails_buyer = self.buyers && has_address;
        let email = match change {
            OrderChange::Shipped(_) | OrderChange::Tracked(_) if self.backend_mails => None,
            OrderChange::Adjusted(found) if self.backend_mails && found.kind == AdjustmentKind::Refund => {
                None
            }
            OrderChange::Placed => {
                if self.staff && self.may_mail(tx, &order.sale.attempt, "costless letters to staff")? {
                    self.mail_staff(tx, &quote, &Email::Sale(order.clone()))?;
                }
                // Only our confirmation links to the page where the buyer can withdraw.
                let can_withdraw =
                    order.session.iter().any(|session| session.priced.withdrawal_days.is_some());
                let is_needed = mails_buyer && (can_withdraw || !self.backend_mails);
                (is_needed && self.may_mail(tx, &order.sale.attempt, "costless letters")?)
                    .then_some(Email::Confirmation(order))
            }
            OrderChange::Withdrawn => {
                if self.staff && self.may_mail(tx, &order.sale.attempt, "costless letters to staff")? {
                    self.mail_staff(tx, &quote, &Email::WithdrawalForStaff(order.clone()))?;
                }
                (mails_buyer && self.may_mail(tx, &order.sale.attempt, "costless letters")?)
                    .then_some(Email::Withdrawal(order))
            }
            OrderChange::Readdressed | OrderChange::Noted | OrderChange::WithdrawalClosed => None,
            OrderChange::Shipped(_)
            | OrderChange::ShipmentUndone
            | OrderChange::Tracked(_)
            | OrderChange::Delivered
            | OrderChange::Canceled
                if !(mails_buyer && self.may_mail(tx, &order.sale.attempt, "costless letters")?) =>
            {
                None
            }
            OrderChange::Shipped(parcel) => Some(Email::Shipment(order, parcel)),
            OrderChange::Tracked(parcel) => Some(Email::Tracking(order, parcel)),
            OrderChange::ShipmentUndone => Some(Email::ShipmentUndone(order)),
            OrderChange::Delivered => Some(Email::Delivery(order)),
            OrderChange::Canceled => Some(Email::Cancellation(order)),
            OrderChange::Adjusted(found) => match (found.kind, found.state) {
                // A failed refund is emailed as an alert instead.
                (AdjustmentKind::Refund, AdjustmentState::Pending | AdjustmentState::FailedOrWon) => None,
                (AdjustmentKind::Refund, AdjustmentState::Done) => Some(Email::Refund(order, found.clone())),
                _ => return self.mail_staff(tx, &quote, &Email::Dispute(quote.order(), found.clone())),
            },
        };
        email
            .filter(|_| mails_buyer)
            .map_or(Ok(()), |email| tx.queue_email(&Receiver::Buyer, Some(&quote), &email))
    }

    /// Returns whether an email about this purchase may be sent. Orders that cost nothing count against a daily limit,
    /// so that they cannot be used to spam the merchant or anyone else.
    fn may_mail(self, tx: &mut Tx, Attempt { details, .. }: &Attempt, counter: &str) -> Result<bool> {
        if !details.is_costless(self.is_public) {
            return Ok(true);
        }
        let today = format!("{counter} {}", clock::day(tx.now));
        let has_room = tx.counter(&today)? < COSTLESS_EMAILS_A_DAY;
        tx.count(&today, 1).map(|()| has_room)
    }

    pub(super) fn mail_staff(self, tx: &mut Tx, quote: &QuoteId, email: &Email) -> Result<()> {
        if self.staff { tx.queue_email(&Receiver::Staff, Some(quote), email) } else { Ok(()) }
    }
}
