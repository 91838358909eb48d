//! Who is mailed about what. A letter is queued with the change that it tells of.

use super::{OrderChange, Result, Tx};
use crate::model::id::QuoteId;
use crate::model::{Attempt, Letter, Order, Receiver, ReversalKind, ReversalState};
use crate::util::clock;

/// For the whole shop. Anyone can place such an order, with any address.
const COSTLESS_LETTERS_A_DAY: u64 = 20;

impl Tx<'_> {
    pub(super) fn queue_letters(&mut self, change: OrderChange, order: Order) -> Result<()> {
        let (quote, order) = (order.sale.attempt.quote_id.clone(), Box::new(order));
        let has_address = order.session.as_ref().is_some_and(|session| session.cart.email().is_some());
        let mails_buyer = self.audience.buyers && has_address;
        let letter = match change {
            OrderChange::Placed => {
                if self.audience.staff && self.may_mail(&order.sale.attempt, "costless letters to staff")? {
                    self.mail_staff(Some(&quote), &Letter::Sale(order.clone()))?;
                }
                (mails_buyer && self.may_mail(&order.sale.attempt, "costless letters")?)
                    .then_some(Letter::Confirmation(order))
            }
            OrderChange::Shipped(_)
            | OrderChange::Tracked(_)
            | OrderChange::Delivered
            | OrderChange::Canceled
                if !(mails_buyer && self.may_mail(&order.sale.attempt, "costless letters")?) =>
            {
                None
            }
            OrderChange::Shipped(parcel) => Some(Letter::Shipment(order, parcel)),
            OrderChange::Tracked(parcel) => Some(Letter::Tracking(order, parcel)),
            OrderChange::Delivered => Some(Letter::Delivery(order)),
            OrderChange::Canceled => Some(Letter::Cancellation(order)),
            OrderChange::Reversed(found) => match (found.kind, found.state) {
                // A failed refund is mailed from the list of alerts.
                (ReversalKind::Refund, ReversalState::Pending | ReversalState::Void) => None,
                (ReversalKind::Refund, ReversalState::Done) => Some(Letter::Refund(order, found.clone())),
                _ => return self.mail_staff(Some(&quote), &Letter::Dispute(quote.order(), found.clone())),
            },
        };
        letter
            .filter(|_| mails_buyer)
            .map_or(Ok(()), |letter| self.queue(&Receiver::Buyer, Some(&quote), &letter))
    }

    /// An order that cost nothing must not be a way to mail strangers, or the owner, in bulk.
    fn may_mail(&mut self, Attempt { details, .. }: &Attempt, counter: &str) -> Result<bool> {
        if !details.is_costless(self.audience.is_public) {
            return Ok(true);
        }
        let today = format!("{counter} {}", clock::day(self.now));
        let has_room = self.counter(&today)? < COSTLESS_LETTERS_A_DAY;
        self.count(&today, 1).map(|()| has_room)
    }

    pub fn mail_staff(&mut self, quote: Option<&QuoteId>, letter: &Letter) -> Result<()> {
        if self.audience.staff { self.queue(&Receiver::Staff, quote, letter) } else { Ok(()) }
    }
}
