//! Who is mailed about what. A letter is queued with the change that it tells of.

use super::{OrderChange, Result, Tx};
use crate::model::id::QuoteId;
use crate::model::{AdjustmentKind, AdjustmentState, Attempt, Email, Order, Receiver};
use crate::util::clock;

/// For the whole shop. Anyone can place such an order, with any address.
const COSTLESS_EMAILS_A_DAY: u64 = 20;

impl Tx<'_> {
    pub(super) fn queue_emails(&mut self, change: OrderChange, order: Order) -> Result<()> {
        let (quote, order) = (order.sale.attempt.quote_id.clone(), Box::new(order));
        let has_address = order.session.as_ref().is_some_and(|session| session.cart.email().is_some());
        let mails_buyer = self.notifications.buyers && has_address;
        let email = match change {
            OrderChange::Placed => {
                if self.notifications.staff
                    && self.may_mail(&order.sale.attempt, "costless letters to staff")?
                {
                    self.mail_staff(Some(&quote), &Email::Sale(order.clone()))?;
                }
                (mails_buyer && self.may_mail(&order.sale.attempt, "costless letters")?)
                    .then_some(Email::Confirmation(order))
            }
            OrderChange::Shipped(_)
            | OrderChange::Tracked(_)
            | OrderChange::Delivered
            | OrderChange::Canceled
                if !(mails_buyer && self.may_mail(&order.sale.attempt, "costless letters")?) =>
            {
                None
            }
            OrderChange::Shipped(parcel) => Some(Email::Shipment(order, parcel)),
            OrderChange::Tracked(parcel) => Some(Email::Tracking(order, parcel)),
            OrderChange::Delivered => Some(Email::Delivery(order)),
            OrderChange::Canceled => Some(Email::Cancellation(order)),
            OrderChange::Adjusted(found) => match (found.kind, found.state) {
                // A failed refund is mailed from the list of alerts.
                (AdjustmentKind::Refund, AdjustmentState::Pending | AdjustmentState::FailedOrWon) => None,
                (AdjustmentKind::Refund, AdjustmentState::Done) => Some(Email::Refund(order, found.clone())),
                _ => return self.mail_staff(Some(&quote), &Email::Dispute(quote.order(), found.clone())),
            },
        };
        email
            .filter(|_| mails_buyer)
            .map_or(Ok(()), |email| self.queue(&Receiver::Buyer, Some(&quote), &email))
    }

    /// An order that cost nothing must not be a way to mail strangers, or the owner, in bulk.
    fn may_mail(&mut self, Attempt { details, .. }: &Attempt, counter: &str) -> Result<bool> {
        if !details.is_costless(self.notifications.is_public) {
            return Ok(true);
        }
        let today = format!("{counter} {}", clock::day(self.now));
        let has_room = self.counter(&today)? < COSTLESS_EMAILS_A_DAY;
        self.count(&today, 1).map(|()| has_room)
    }

    pub fn mail_staff(&mut self, quote: Option<&QuoteId>, email: &Email) -> Result<()> {
        if self.notifications.staff { self.queue(&Receiver::Staff, quote, email) } else { Ok(()) }
    }
}
