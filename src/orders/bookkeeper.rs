//! Saving each change to an order together with the webhooks and emails that announce it.

use counterfoil_verify::money::Money;

use super::emails::{NotificationSettings, OrderChange};
use super::refund_terms::refund_terms;
use crate::model::{
    Adjustment, Call, Email, Event, Order, OrderEvent, Portion, Receiver, RefundPurpose, RefundRequest, Sale,
    Session,
};
use crate::payments::OrderKeeper;
use crate::store::{Result, Tx};

/// Saves changes to orders, and queues the webhooks and emails about them according to the notification settings.
#[derive(Clone, Copy)]
pub(crate) struct Bookkeeper(pub NotificationSettings);

impl Bookkeeper {
    /// Saves a changed order's checkout (`session`), and queues the webhooks and emails about the change. Call it after
    /// appending the change's ledger entry, because that entry's position keeps the messages in order.
    pub(super) fn save_order(
        self,
        tx: &mut Tx,
        change: OrderChange,
        sale: &Sale,
        session: Option<Session>,
    ) -> Result<()> {
        let Self(notifications) = self;
        session.iter().try_for_each(|session| tx.save_session(session))?;
        let (event, order) = match change {
            // A note is for staff alone, so nobody is told of it.
            OrderChange::Noted => return Ok(()),
            OrderChange::Placed => {
                let number = Some(tx.next_order_number()?);
                let order = Order {
                    number,
                    sale: sale.clone(),
                    session,
                    adjustments: Vec::new(),
                    unanswered: Vec::new(),
                };
                tx.put_order(&order).map(|()| (OrderEvent::Created, order))?
            }
            _ => {
                let order = tx.order_with(sale.clone(), session)?;
                tx.index_order(&order).map(|()| (OrderEvent::Updated, order))?
            }
        };
        let platform = order.placed().and_then(|placed| placed.channel.webhook.clone());
        let merchant = notifications.merchant.then_some(Receiver::Merchant);
        for to in merchant.into_iter().chain(platform.map(Receiver::Platform)) {
            tx.queue_webhook(&to, event, &order)?;
        }
        notifications.queue_emails(tx, change, order)
    }
}

impl OrderKeeper for Bookkeeper {
    fn order_placed(&self, tx: &mut Tx, sale: &Sale, session: Option<Session>) -> Result<()> {
        self.save_order(tx, OrderChange::Placed, sale, session)
    }

    fn order_adjusted(&self, tx: &mut Tx, call: &Call, sale: &Sale, adjustment: &Adjustment) -> Result<()> {
        let mut session = tx.session(&sale.attempt.quote_id)?;
        if let Some(session) = &mut session {
            session.record_adjustment(adjustment, tx.now);
            restock(tx, call, session)?;
        }
        self.save_order(tx, OrderChange::Adjusted(adjustment), sale, session)
    }

    fn appeal_opened(&self, tx: &mut Tx, sale: &Sale, dispute: Adjustment) -> Result<()> {
        self.0.mail_staff(tx, &sale.attempt.quote_id, &Email::Dispute(sale.order_id(), dispute))
    }

    /// Returns the most that may be refunded on a sale that is managed in the merchant's own system, which is the
    /// amount that staff have marked as refunded there. Returns `None` for any other sale.
    fn refund_limit(&self, tx: &mut Tx, sale: &Sale) -> Result<Option<u64>> {
        Ok(tx
            .backend_order_of(&sale.attempt.quote_id)?
            .map(|order| order.refunded.min(sale.amount().minor())))
    }

    fn refund_terms(
        &self,
        order: &Order,
        request: &RefundRequest,
        left: Money,
    ) -> std::result::Result<(RefundPurpose, Vec<Portion>), String> {
        refund_terms(order, request, left)
    }
}

/// Returns to stock the units that the order's cancellation or refunds call for, except those already restocked.
pub(super) fn restock(tx: &mut Tx, call: &Call, session: &mut Session) -> Result<()> {
    let Some(placed) = &session.order else { return Ok(()) };
    let mut restocked = placed.restocked.clone();
    let mut units = 0;
    restocked.resize(session.priced.lines.len(), 0);
    for (line, before) in session
        .progress(placed.adjustments.iter().map(|(_, adjustment)| adjustment))
        .iter()
        .zip(&mut restocked)
    {
        if let Some(more @ 1..) = line.restocked.checked_sub(*before) {
            tx.restock_units(&session.quote_id, line.line.stock_id(), more.into())?;
            *before = line.restocked;
            units += u64::from(more);
        }
    }
    let Some(placed) = session.order.as_mut().filter(|_| units > 0) else { return Ok(()) };
    placed.restocked = restocked;
    tx.append(call, &Event::Restocked { quote: &session.quote_id, units }).map(drop)
}
