use super::{Db, Result, Tx};
use crate::model::{Order, OrderEvent, Sale, Session};

impl Db {
    pub fn order(&mut self, sale: Sale) -> Result<Order> {
        let session = self.session(&sale.attempt.quote_id)?;
        self.order_with(sale, session)
    }

    fn order_with(&mut self, sale: Sale, session: Option<Session>) -> Result<Order> {
        let reversals = self.reversals(&sale.attempt.id)?.into_iter().map(|(_, reversal)| reversal);
        Ok(Order { reversals: reversals.filter(|reversal| !reversal.id.is_empty()).collect(), sale, session })
    }
}

impl Tx<'_> {
    /// Saves the session, and tells the merchant and the platform. It follows the change's ledger entry, whose position
    /// keeps the webhooks in order.
    pub fn save_order(&mut self, event: OrderEvent, sale: &Sale, session: Option<Session>) -> Result<()> {
        session.iter().try_for_each(|session| self.save_session(session))?;
        let platform = session.as_ref().and_then(|session| session.order.as_ref()?.channel.webhook.clone());
        let receivers: Vec<_> =
            self.tells_merchant.then_some(None).into_iter().chain(platform.as_ref().map(Some)).collect();
        if receivers.is_empty() {
            return Ok(());
        }
        let order = match event {
            OrderEvent::Created => Order { sale: sale.clone(), session, reversals: Vec::new() },
            OrderEvent::Updated => self.order_with(sale.clone(), session)?,
        };
        self.queue_webhooks(event, &order, &receivers)
    }
}
