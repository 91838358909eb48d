//! The search index of orders. Its rows only copy fields from each order's sale and checkout.

use jiff::Timestamp;

use super::sql::{Param, Row, params};
use super::{Db, Result};
use crate::model::id::QuoteId;
use crate::model::{Order, OrderFilter};

/// Normalizes an email address for searching: trimmed and in lower case, since case makes no difference in practice.
pub(super) fn email_key(email: &str) -> String {
    email.trim().to_lowercase().replace('\0', "")
}

impl Db {
    pub fn index_order(&mut self, order: &Order) -> Result<()> {
        let attempt = &order.sale.attempt;
        let email = order.session.as_ref().and_then(|session| session.cart.email()).map(email_key);
        self.execute(
            "INSERT INTO orders (at, quote_id, state, email, may_owe) VALUES (?1, ?2, ?3, NULLIF(?4, ''), ?5)
             ON CONFLICT (at, quote_id) DO UPDATE SET state = excluded.state, email = excluded.email, may_owe = ?5",
            params![
                attempt.at,
                attempt.quote_id.as_str(),
                <&str>::from(order.state()),
                &email.unwrap_or_default(), u64::from(order.is_refund_due())
            ],
        )
    }

    /// Returns the quote ids of the orders that match `filter`, newest first. It returns up to one more than the limit,
    /// so that the caller can tell whether another page follows.
    pub fn order_ids(&mut self, filter: &OrderFilter) -> Result<Vec<QuoteId>> {
        let mut from = filter.from.unwrap_or(Timestamp::UNIX_EPOCH);
        let mut before = (filter.to.unwrap_or(Timestamp::MAX), "~".to_owned());
        let mut narrow = |name: &str| -> Result<_> {
            Ok(self
                .sale(&name.trim().replace('\0', ""))?
                .map(|sale| (sale.attempt.at, sale.attempt.quote_id.0)))
        };
        let only = filter.id.as_deref().map(&mut narrow).transpose()?;
        let after = filter.after.as_ref().map(|last| narrow(last.as_str())).transpose()?;
        if only == Some(None) || after == Some(None) {
            return Ok(Vec::new());
        }
        let only = only.flatten();
        if let Some((at, _)) = &only {
            from = from.max(*at);
            before.0 = before.0.min(*at);
        }
        before = after.flatten().into_iter().fold(before, Ord::min);
        let email = filter.email.as_deref().map(email_key);
        let state = filter.state.map(<&str>::from);
        let conditions = [
            ("quote_id", only.as_ref().map(|(_, quote)| quote.as_str())),
            ("email", email.as_deref()),
            ("state", state),
        ];
        let mut statement =
            "SELECT quote_id FROM orders WHERE at >= ?1 AND (at, quote_id) < (?2, ?3)".to_owned();
        let mut params = params![from, before.0, &before.1, filter.limit + 1].to_vec();
        for (index, (column, value)) in
            conditions.into_iter().filter_map(|(column, value)| Some((column, value?))).enumerate()
        {
            params.push(Param::Text(value));
            // `|| ''` stops the planner from using a column's index, so that it uses the first condition's, which is
            // the best.
            statement +=
                &format!(" AND {column}{} = ?{}", if index == 0 { "" } else { " || ''" }, params.len());
        }
        self.all(&(statement + " ORDER BY at DESC, quote_id DESC LIMIT ?4"), &params, |row: &mut Row| {
            row.text().map(QuoteId)
        })
    }
}
