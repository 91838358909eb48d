//! Reading an order: its sale, its checkout and its refunds and chargebacks.

use super::{Db, Result, failed};
use crate::model::id::QuoteId;
use crate::model::{Order, Sale, Session};

impl Db {
    pub fn order(&mut self, sale: Sale) -> Result<Order> {
        let session = self.session(&sale.attempt.quote_id)?;
        self.order_with(sale, session)
    }

    /// Loads the order for a quote that is known to be sold. Fails if the quote has no sale.
    pub fn order_of(&mut self, quote: &QuoteId) -> Result<Order> {
        let sale =
            self.sale(quote.as_str())?.ok_or_else(|| failed(format!("the sale of {quote} is missing")))?;
        self.order(sale)
    }

    pub fn order_with(&mut self, sale: Sale, session: Option<Session>) -> Result<Order> {
        let (mut unanswered, acknowledged): (Vec<_>, Vec<_>) = self
            .adjustments(&sale.attempt.id)?
            .into_iter()
            .partition(|(_, adjustment)| !adjustment.id.is_acknowledged());
        unanswered.retain(|(_, refund)| refund.withholds());
        Ok(Order {
            number: self.order_number(&sale)?,
            adjustments: acknowledged.into_iter().map(|(_, adjustment)| adjustment).collect(),
            unanswered,
            sale,
            session,
        })
    }
}
