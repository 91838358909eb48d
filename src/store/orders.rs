use super::{Db, Result, Tx, failed};
use crate::model::id::QuoteId;
use crate::model::{Adjustment, Order, OrderEvent, Receiver, Sale, Session};

#[derive(Clone, Copy)]
pub(crate) enum OrderChange<'a> {
    Placed,
    /// This and the next have their parcel's position.
    Shipped(usize),
    Tracked(usize),
    Delivered,
    Canceled,
    Adjusted(&'a Adjustment),
}

impl Db {
    pub fn order(&mut self, sale: Sale) -> Result<Order> {
        let session = self.session(&sale.attempt.quote_id)?;
        self.order_with(sale, session)
    }

    /// For a quote that is known to be sold.
    pub fn order_of(&mut self, quote: &QuoteId) -> Result<Order> {
        let sale =
            self.sale(quote.as_str())?.ok_or_else(|| failed(format!("the sale of {quote} is missing")))?;
        self.order(sale)
    }

    fn order_with(&mut self, sale: Sale, session: Option<Session>) -> Result<Order> {
        let (mut unanswered, acknowledged): (Vec<_>, Vec<_>) = self
            .adjustments(&sale.attempt.id)?
            .into_iter()
            .partition(|(_, adjustment)| adjustment.id.is_empty());
        unanswered.retain(|(_, refund)| refund.withholds());
        Ok(Order {
            adjustments: acknowledged.into_iter().map(|(_, adjustment)| adjustment).collect(),
            unanswered,
            sale,
            session,
        })
    }
}

impl Tx<'_> {
    /// Saves the session, and tells all who hear of orders. It follows the change's ledger entry, whose position keeps
    /// the messages in order.
    pub fn save_order(&mut self, change: OrderChange, sale: &Sale, session: Option<Session>) -> Result<()> {
        session.iter().try_for_each(|session| self.save_session(session))?;
        let (event, order) = match change {
            OrderChange::Placed => (
                OrderEvent::Created,
                Order { sale: sale.clone(), session, adjustments: Vec::new(), unanswered: Vec::new() },
            ),
            _ => (OrderEvent::Updated, self.order_with(sale.clone(), session)?),
        };
        self.index_order(&order)?;
        let platform = order.placed().and_then(|placed| placed.channel.webhook.clone());
        let merchant = self.notifications.merchant.then_some(Receiver::Merchant);
        for to in merchant.into_iter().chain(platform.map(Receiver::Platform)) {
            self.queue(&to, Some(&sale.attempt.quote_id), &(event, &order))?;
        }
        self.queue_emails(change, order)
    }
}
