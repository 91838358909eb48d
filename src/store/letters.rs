//! Who is mailed about what. A letter is queued with the change that it tells of.

use jiff::SignedDuration;

use super::{Command, OrderChange, Result, Tx};
use crate::clock;
use crate::id::{QuoteId, WebhookId};
use crate::model::{Alert, Attempt, Letter, Order, Receiver, ReversalKind, ReversalState};

/// For the whole shop. Anyone can place such an order, with any address.
const COSTLESS_LETTERS_A_DAY: u64 = 20;

/// Most unknown outcomes are resolved within seconds, and need nobody.
const PATIENCE: SignedDuration = SignedDuration::from_mins(5);

/// For an alert that comes with no other change.
pub(crate) struct SendAlert(pub Alert);

impl Command for SendAlert {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> Result<()> {
        tx.alert(None, self.0.clone())
    }
}

impl Tx<'_> {
    pub(super) fn queue_letters(&mut self, change: OrderChange, order: Order) -> Result<()> {
        let (quote, order) = (order.sale.attempt.quote_id.clone(), Box::new(order));
        let has_address = order.session.as_ref().is_some_and(|session| session.cart.email().is_some());
        let mails_buyer = self.audience.buyers && has_address;
        let letter = match change {
            OrderChange::Placed => {
                if self.audience.staff {
                    self.queue(&Receiver::Staff, Some(&quote), &Letter::Sale(order.clone()))?;
                }
                (mails_buyer && self.may_mail(&order.sale.attempt)?).then_some(Letter::Confirmation(order))
            }
            OrderChange::Shipped(_)
            | OrderChange::Tracked(_)
            | OrderChange::Delivered
            | OrderChange::Canceled
                if !(mails_buyer && self.may_mail(&order.sale.attempt)?) =>
            {
                None
            }
            OrderChange::Shipped(parcel) => Some(Letter::Shipment(order, parcel)),
            OrderChange::Tracked(parcel) => Some(Letter::Tracking(order, parcel)),
            OrderChange::Delivered => Some(Letter::Delivery(order)),
            OrderChange::Canceled => Some(Letter::Cancellation(order)),
            OrderChange::Reversed(found) => match (found.kind, found.state) {
                (ReversalKind::Refund, ReversalState::Pending) => None,
                (ReversalKind::Refund, ReversalState::Done) => Some(Letter::Refund(order, found.clone())),
                (ReversalKind::Refund, ReversalState::Void) => {
                    return self.alert(Some(&quote), Alert::RefundFailed(quote.order(), found.clone()));
                }
                _ => return self.alert(Some(&quote), Alert::Dispute(quote.order(), found.clone())),
            },
        };
        letter
            .filter(|_| mails_buyer)
            .map_or(Ok(()), |letter| self.queue(&Receiver::Buyer, Some(&quote), &letter))
    }

    /// An order that cost nothing must not be a way to mail strangers in bulk.
    fn may_mail(&mut self, Attempt { details, .. }: &Attempt) -> Result<bool> {
        if !details.is_costless(self.audience.is_public) {
            return Ok(true);
        }
        let today = format!("costless letters {}", clock::day(self.now));
        let has_room = self.counter(&today)? < COSTLESS_LETTERS_A_DAY;
        self.count(&today, 1).map(|()| has_room)
    }

    pub fn alert(&mut self, quote: Option<&QuoteId>, alert: Alert) -> Result<()> {
        if self.audience.staff { self.queue(&Receiver::Staff, quote, &Letter::Alert(alert)) } else { Ok(()) }
    }

    /// The alert has the attempt's id, so that [`Tx::call_off_alert`] finds it.
    pub fn alert_unless_resolved(&mut self, attempt: &Attempt) -> Result<()> {
        if !self.audience.staff {
            return Ok(());
        }
        let letter = Letter::Alert(Alert::PaymentUnresolved(attempt.id.clone(), attempt.details.amount));
        let (id, due_at) = (WebhookId(attempt.id.to_string()), clock::after(self.now, PATIENCE));
        self.queue_as(&id, due_at, &Receiver::Staff, Some(&attempt.quote_id), &letter)
    }

    pub fn call_off_alert(&mut self, attempt: &Attempt) -> Result<()> {
        self.drop_outgoing(&WebhookId(attempt.id.to_string()))
    }
}
