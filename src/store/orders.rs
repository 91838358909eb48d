use super::{Db, Result, Tx};
use crate::model::{Order, OrderEvent, Receiver, Reversal, Sale, Session};

#[derive(Clone, Copy)]
pub(crate) enum OrderChange<'a> {
    Placed,
    Shipped,
    Reversed(&'a Reversal),
}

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
    /// Saves the session, and tells all who hear of orders. It follows the change's ledger entry, whose position keeps
    /// the messages in order.
    pub fn save_order(&mut self, change: OrderChange, sale: &Sale, session: Option<Session>) -> Result<()> {
        session.iter().try_for_each(|session| self.save_session(session))?;
        let platform = session.as_ref().and_then(|session| session.order.as_ref()?.channel.webhook.clone());
        let merchant = self.audience.merchant.then_some(Receiver::Merchant);
        let systems: Vec<_> = merchant.into_iter().chain(platform.map(Receiver::Platform)).collect();
        if systems.is_empty() && !self.audience.buyers {
            return Ok(());
        }
        let (event, order) = match change {
            OrderChange::Placed => {
                (OrderEvent::Created, Order { sale: sale.clone(), session, reversals: Vec::new() })
            }
            _ => (OrderEvent::Updated, self.order_with(sale.clone(), session)?),
        };
        for to in &systems {
            self.queue(to, Some(&sale.attempt.quote_id), &(event, &order))?;
        }
        self.queue_letters(change, order)
    }
}
