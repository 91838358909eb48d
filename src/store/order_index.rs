//! The table that lists and queues orders. Apart from the running number, its rows only copy from each order.

use jiff::Timestamp;

use super::sql::{Param, Row, params};
use super::{Db, Lookup, Result, Tx, Wanted};
use crate::model::id::QuoteId;
use crate::model::{Order, OrderFilter, OrderState, OrderWords, Sale};

/// The counter of the running numbers that have been given out.
pub(super) const ORDER_NUMBERS: &str = "order numbers";
/// The number before the first order's, so that no order looks like a quantity.
pub(super) const NUMBER_BEFORE_THE_FIRST: u64 = 1000;

/// Normalizes an email address for searching: trimmed and in lower case, since case makes no difference in practice.
pub(super) fn email_key(email: &str) -> String {
    email.trim().to_lowercase().replace('\0', "")
}

impl Wanted {
    pub fn next_order_number(&mut self) {
        self.add(Lookup::COUNTER, ORDER_NUMBERS);
    }
}

impl Tx<'_> {
    pub fn next_order_number(&mut self) -> Result<u64> {
        self.count(ORDER_NUMBERS, 1)?;
        Ok(NUMBER_BEFORE_THE_FIRST + self.counter(ORDER_NUMBERS)?)
    }
}

impl Db {
    /// Writes an order's row. A job then adds its words to the search index.
    pub fn put_order(&mut self, order: &Order) -> Result<()> {
        let attempt = &order.sale.attempt;
        let email = order.session.as_ref().and_then(|session| session.cart.email()).map(email_key);
        self.execute(
            "INSERT INTO orders (at, quote_id, state, email, may_owe, number, due_at, words)
             VALUES (?1, ?2, ?3, NULLIF(?4, ''), ?5, ?6, ?7, ?8)
             ON CONFLICT (at, quote_id) DO UPDATE SET state = excluded.state, email = excluded.email,
                 may_owe = excluded.may_owe, number = excluded.number, due_at = excluded.due_at, words = excluded.words",
            params![
                attempt.at,
                attempt.quote_id.as_str(),
                <&str>::from(order.state()),
                &email.unwrap_or_default(),
                u64::from(order.is_refund_due()),
                order.number,
                order.due_at(),
                &OrderWords::of(order).0,
            ],
        )
    }

    /// Brings a changed order's row and its entries in the search index up to date.
    pub fn index_order(&mut self, order: &Order) -> Result<()> {
        self.replace_words(order)?;
        self.put_order(order)
    }

    pub(super) fn order_number(&mut self, Sale { attempt, .. }: &Sale) -> Result<Option<u64>> {
        let statement = "SELECT number FROM orders WHERE at = ?1 AND quote_id = ?2 AND number IS NOT NULL";
        self.first(statement, params![attempt.at, attempt.quote_id.as_str()], Row::number)
    }

    /// Finds a sale by its running number or any of its ids. Numbers are easy to guess, so this is only for staff.
    pub fn sale_for_staff(&mut self, name: &str) -> Result<Option<Sale>> {
        let name = name.trim().replace('\0', "");
        let Ok(number) = name.trim_start_matches('#').parse::<u64>() else { return self.sale(&name) };
        let quote =
            self.first("SELECT quote_id FROM orders WHERE number = ?1", params![number], Row::text)?;
        quote.map_or(Ok(None), |quote| self.sale(&quote))
    }

    /// Counts the orders in a queue, up to `most`.
    pub fn queue_length(&mut self, state: OrderState, most: u64) -> Result<u64> {
        let statement = "SELECT count(*) FROM (SELECT 1 FROM orders WHERE state = ?1 LIMIT ?2) AS queue";
        Ok(self.first(statement, params![<&str>::from(state), most], Row::number)?.unwrap_or(0))
    }

    /// Returns the quote ids of the orders that match `filter`. It returns up to one more than the limit, so that the
    /// caller can tell whether more follow.
    pub fn order_ids(&mut self, filter: &OrderFilter) -> Result<Vec<QuoteId>> {
        let only = filter.id.as_deref().map(|name| self.sale_for_staff(name)).transpose()?;
        let after = filter.after.as_ref().map(|last| self.sale(last.as_str())).transpose()?;
        match (only, after, &filter.search) {
            (Some(None), ..) | (_, Some(None), _) => Ok(Vec::new()),
            (Some(Some(sale)), ..) => Ok(Vec::from_iter(self.if_matching(sale, filter)?)),
            (.., Some(typed)) => self.search_orders(typed, filter),
            (_, after, _)
                if filter.by_urgency
                    && filter.state.is_some_and(|state| OrderState::QUEUES.contains(&state)) =>
            {
                self.most_urgent(filter, after.flatten())
            }
            (_, after, _) => self.newest(filter, after.flatten()),
        }
    }

    fn newest(&mut self, filter: &OrderFilter, after: Option<Sale>) -> Result<Vec<QuoteId>> {
        let until = (filter.period.until.unwrap_or(Timestamp::MAX), String::new());
        let before =
            after.map(|sale| (sale.attempt.at, sale.attempt.quote_id.0)).into_iter().fold(until, Ord::min);
        let email = filter.email.as_deref().map(email_key);
        let from = filter.period.from.unwrap_or(Timestamp::UNIX_EPOCH);
        let mut params = params![from, before.0, &before.1, filter.limit + 1].to_vec();
        let mut statement =
            "SELECT quote_id FROM orders WHERE at >= ?1 AND (at, quote_id) < (?2, ?3)".to_owned();
        let conditions = [("email", email.as_deref()), ("state", filter.state.map(<&str>::from))];
        for (column, value) in conditions.into_iter().filter_map(|(column, value)| Some((column, value?))) {
            // `|| ''` stops the planner from using a column's index, so that it uses the first condition's, which is
            // the best.
            let unindexed = if params.len() == 4 { "" } else { " || ''" };
            params.push(Param::Text(value));
            statement += &format!(" AND {column}{unindexed} = ?{}", params.len());
        }
        self.all(&(statement + " ORDER BY at DESC, quote_id DESC LIMIT ?4"), &params, Row::quote)
    }

    fn most_urgent(&mut self, filter: &OrderFilter, after: Option<Sale>) -> Result<Vec<QuoteId>> {
        // If the last page's last order has left the queue, the list starts again, so that no order is skipped.
        let after = after
            .map(|sale| self.order(sale))
            .transpose()?
            .filter(|order| Some(order.state()) == filter.state);
        let (due_at, number) = after.and_then(|order| order.due_at().zip(order.number)).unwrap_or_default();
        let statement = format!(
            "SELECT quote_id FROM orders WHERE {MATCHES} AND state = ?3 AND due_at IS NOT NULL
             AND (due_at, number) > (?5, ?6) ORDER BY due_at, number LIMIT ?7"
        );
        let email = email_of(filter);
        self.all(
            &statement,
            &[&matching(filter, &email), &params![due_at, number, filter.limit + 1][..]].concat(),
            Row::quote,
        )
    }

    pub(super) fn if_matching(
        &mut self,
        Sale { attempt, .. }: Sale,
        filter: &OrderFilter,
    ) -> Result<Option<QuoteId>> {
        let statement = format!("SELECT quote_id FROM orders WHERE {MATCHES} AND at = ?5 AND quote_id = ?6");
        let email = email_of(filter);
        self.first(
            &statement,
            &[&matching(filter, &email), &params![attempt.at, attempt.quote_id.as_str()][..]].concat(),
            Row::quote,
        )
    }
}

/// A filter's period, state and email, as a condition that uses no index. [`matching`] gives its four parameters.
pub(super) const MATCHES: &str =
    "at + 0 >= ?1 AND at + 0 < ?2 AND ?3 IN ('', state || '') AND ?4 IN ('', email || '')";

pub(super) fn email_of(filter: &OrderFilter) -> String {
    email_key(filter.email.as_deref().unwrap_or_default())
}

pub(super) fn matching<'a>(filter: &OrderFilter, email: &'a str) -> Vec<Param<'a>> {
    let from = filter.period.from.unwrap_or(Timestamp::UNIX_EPOCH);
    params![from, filter.period.until.unwrap_or(Timestamp::MAX), filter.state.map_or("", <&str>::from), email]
        .to_vec()
}
