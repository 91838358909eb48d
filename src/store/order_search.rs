//! The index behind the desk's search box.
//!
//! A job adds new orders to it, so that no sale waits for that. Until then, a search reads their words directly.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::order_index::{MATCHES, email_of, matching};
use super::sql::{Param, Row, params};
use super::{Command, Db, Result, Tx};
use crate::model::id::{QuoteId, SessionToken, recorded_id};
use crate::model::{Filter, Order, OrderFilter, OrderWords, Sale};

/// How many orders one turn of the job adds. It bounds the job's share of the writer during a rush.
const ORDERS_A_TURN: u64 = 128;
/// How many of a term's matches are counted to find the rarest term.
const COUNTED: u64 = 100;

/// A command that adds the oldest orders that are not in the search index to it.
pub(crate) struct MakeSearchable;

impl Command for MakeSearchable {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> Result<()> {
        let statement = "SELECT number, words FROM orders WHERE is_searchable = 0 ORDER BY number LIMIT ?1";
        let orders =
            tx.all(statement, params![ORDERS_A_TURN], |row| Ok((row.number()?, OrderWords(row.text()?))))?;
        for (number, words) in &orders {
            words.keys().into_iter().try_for_each(|key| tx.add_word(key, *number))?;
        }
        let last = orders.last().map_or(0, |(number, _)| *number);
        tx.execute(
            "UPDATE orders SET is_searchable = 1 WHERE is_searchable = 0 AND number <= ?1",
            params![last],
        )
    }
}

/// Returns a text that sorts after every word that starts with `term`.
fn after_all(term: &str) -> String {
    format!("{term}{}", char::MAX)
}

impl Db {
    pub fn has_unsearchable_orders(&mut self) -> Result<bool> {
        let statement = "SELECT number FROM orders WHERE is_searchable = 0 ORDER BY number LIMIT 1";
        Ok(self.first(statement, &[], Row::number)?.is_some())
    }

    fn add_word(&mut self, word: &str, number: u64) -> Result<()> {
        self.execute("INSERT INTO order_words (word, number) VALUES (?1, ?2)", params![word, number])
    }

    /// Changes an order's entries in the index at once, so that erased words are gone when the erasure commits.
    pub(super) fn replace_words(&mut self, order: &Order) -> Result<()> {
        let Some(number) = order.number else { return Ok(()) };
        let statement = "SELECT words FROM orders WHERE number = ?1 AND is_searchable = 1";
        let Some(old) = self.first(statement, params![number], Row::text)?.map(OrderWords) else {
            return Ok(());
        };
        let new = OrderWords::of(order);
        for gone in old.keys().difference(&new.keys()) {
            self.execute("DELETE FROM order_words WHERE word = ?1 AND number = ?2", params![*gone, number])?;
        }
        new.keys().difference(&old.keys()).try_for_each(|key| self.add_word(key, number))
    }

    /// Returns the order that `typed` names exactly, and then the best matches of its words, newest first.
    pub(super) fn search_orders(&mut self, typed: &str, filter: &OrderFilter) -> Result<Vec<QuoteId>> {
        let named = self
            .sale_by_any_id(typed)?
            .map_or_else(|| self.sale_by_number_in(typed), |sale| Ok(Some(sale)))?;
        let named = named.map(|sale| self.if_matching(sale, filter)).transpose()?.flatten();
        let mut found = BTreeSet::new();
        for terms in OrderWords::readings(typed) {
            found.extend(self.orders_with(&terms, filter)?);
        }
        let others = found.into_iter().map(|(_, quote)| quote).filter(|quote| Some(quote) != named.as_ref());
        Ok(named.clone().into_iter().chain(others).take(filter.limit as usize + 1).collect())
    }

    /// Finds a sale by its number, or by the id of its order, checkout, payment, transaction or request.
    fn sale_by_any_id(&mut self, typed: &str) -> Result<Option<Sale>> {
        let lower = typed.trim().to_lowercase();
        let id = recorded_id(lower.trim_start_matches("ord_").trim_start_matches("q_"));
        let mut names = vec![typed.to_owned(), QuoteId::from(id).0];
        names.extend(SessionToken::quote_of(&lower).map(|quote| quote.0));
        let id = Some(recorded_id(typed).to_string());
        let last = Filter { limit: Some(1), newest_first: true, ..Filter::default() };
        for filter in
            [Filter { correlation_id: id.clone(), ..last.clone() }, Filter { request_id: id, ..last }]
        {
            names.extend(
                self.briefs(&filter)?.into_iter().filter_map(|(entry, _)| Some(entry.facts.quote_id?.0)),
            );
        }
        names.iter().find_map(|name| self.sale_for_staff(name).transpose()).transpose()
    }

    /// Finds the order that words such as `order 1042` or `Oberhauser 1042` name, if it has the other words.
    fn sale_by_number_in(&mut self, typed: &str) -> Result<Option<Sale>> {
        for terms in OrderWords::readings(typed) {
            let Some((at, number)) =
                terms.iter().enumerate().find_map(|(at, term)| Some((at, term.parse::<u32>().ok()?)))
            else {
                continue;
            };
            let words = self.first(
                "SELECT words FROM orders WHERE number = ?1",
                params![u64::from(number)],
                Row::text,
            )?;
            let mut others =
                terms.iter().enumerate().filter(|(other, term)| *other != at && *term != "order");
            if words.map(OrderWords).is_some_and(|words| others.all(|(_, term)| words.has(term))) {
                return self.sale_for_staff(&number.to_string());
            }
        }
        Ok(None)
    }

    /// Returns orders that have every term. If there are more than a page, whole words come before longer ones.
    fn orders_with(
        &mut self,
        terms: &[String],
        filter: &OrderFilter,
    ) -> Result<Vec<(Reverse<u64>, QuoteId)>> {
        let mut counts = Vec::new();
        for term in terms {
            let statement = "SELECT count(*) FROM (SELECT 1 FROM order_words WHERE word >= ?1 AND word < ?2
                             ORDER BY word LIMIT ?3) AS some_words";
            counts.push((
                self.first(statement, params![term, &after_all(term), COUNTED], Row::number)?,
                Reverse(term.len()),
                term,
            ));
        }
        let Some((.., rarest)) = counts.into_iter().min() else { return Ok(Vec::new()) };
        let (email, end) = (email_of(filter), after_all(rarest));
        // Terms have only letters and digits, so none holds a wildcard.
        let patterns: Vec<_> = terms.iter().map(|term| format!("%{term}%")).collect();
        let mut params = matching(filter, &email);
        // One order can match under several of its words.
        params.push((4 * (filter.limit + 1)).into());
        params.extend(patterns.iter().map(Param::from));
        let likes: String = (6..=params.len()).map(|slot| format!(" AND words LIKE ?{slot}")).collect();
        let read =
            |row: &mut Row| Ok((Reverse(row.number()?), QuoteId(row.text()?), OrderWords(row.text()?)));
        let newest = format!(
            "SELECT number, quote_id, words FROM orders WHERE is_searchable = 0 AND {MATCHES}{likes} ORDER BY number DESC LIMIT ?5"
        );
        let mut rows = self.all(&newest, &params, read)?;
        params.extend(params![rarest, &end]);
        let indexed = format!(
            "SELECT orders.number, quote_id, words FROM order_words CROSS JOIN orders
             WHERE word >= ?{} AND word < ?{} AND orders.number = order_words.number AND {MATCHES}{likes}
             ORDER BY word, order_words.number DESC LIMIT ?5",
            params.len() - 1,
            params.len()
        );
        rows.extend(self.all(&indexed, &params, read)?);
        let mut seen = BTreeSet::new();
        let matches = rows
            .into_iter()
            .filter(|(number, _, words)| seen.insert(*number) && terms.iter().all(|term| words.has(term)));
        Ok(matches.map(|(number, quote, _)| (number, quote)).take(filter.limit as usize + 1).collect())
    }
}
