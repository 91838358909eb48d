//! Tracks how often each mandate has been used, and how much has been spent under it.

use counterfoil_verify::ap2::Usage;
use counterfoil_verify::id::MandateId;

use super::sql::{Cell, Param, Row, params};
use super::{Db, Lookup, Result, Tx};
use crate::model::Attempt;
use crate::model::id::{AttemptId, QuoteId};

/// The number of paid purchases under one mandate (a buyer's signed spending authorization) at which its running totals
/// start to be stored, instead of being summed on each read.
const MANY_USES: u64 = 2;

impl Lookup {
    /// The spending under a mandate or a daily quota, by its id. Each row is `(the attempt if it is unfinished, uses,
    /// amount, last use)`.
    ///
    /// A mandate with no running totals has few uses, so they are listed. Otherwise the query takes the totals, and
    /// starts from the few unfinished attempts to find the rest. The amount is null for an attempt under another mandate.
    pub const USAGE: Self = Self(
        "SELECT (SELECT id FROM attempts WHERE id = attempt_id AND state = 'reserved'), 1, amount, at
             FROM uses WHERE mandate_id = (SELECT ?1 WHERE NOT EXISTS (SELECT 1 FROM spending WHERE mandate_id = ?1))
         UNION ALL SELECT NULL, uses, amount, last_at FROM spending WHERE mandate_id = ?1
         UNION ALL SELECT id, 1, (SELECT amount FROM uses WHERE mandate_id = ?1 AND attempt_id = id), at
             FROM spending CROSS JOIN attempts WHERE mandate_id = ?1 AND state = 'reserved'",
    );
}

/// Adds up the rows of [`Lookup::USAGE`], as `(completed payments only, completed plus unfinished payments)`.
pub(super) fn totals(rows: Vec<Row>) -> Result<(Usage, Usage)> {
    let mut settled = Usage::default();
    let mut with_pending = Usage::default();
    for mut row in rows {
        let is_settled = row.optional(Row::text)?.is_none();
        let uses = row.number()?;
        let Some(amount) = row.optional(Row::number)? else { continue };
        let at = row.time()?;
        for total in is_settled.then_some(&mut settled).into_iter().chain([&mut with_pending]) {
            total.total_uses += uses;
            total.total_amount = total.total_amount.saturating_add(amount);
            total.last_used_at = total.last_used_at.max(Some(at));
        }
    }
    Ok((settled, with_pending))
}

/// Whether a row of [`Lookup::USAGE`] is about the unfinished `attempt`.
fn is_held_by(row: &Row, attempt: &AttemptId) -> bool {
    matches!(row.0.as_slice(), [Cell::Text(id), ..] if id == attempt.as_str())
}

impl Db {
    /// Returns the use count and amount spent under a mandate (a buyer's signed spending authorization), as `(completed
    /// payments only, completed plus in-progress payments)`.
    pub fn usage(&mut self, mandate: &MandateId) -> Result<(Usage, Usage)> {
        totals(self.look_up(Lookup::USAGE, mandate.as_str())?)
    }

    /// Whether a completed or in-progress payment has used the buyer's authorization. It matches either `closing`, the
    /// final mandate that approves one specific purchase, or `root`, the first mandate of its delegation chain, if that
    /// was used for the same `quote`.
    pub fn may_have_paid(
        &mut self,
        root: &MandateId,
        closing: &MandateId,
        quote: Option<&QuoteId>,
    ) -> Result<bool> {
        if !self.look_up(Lookup::ATTEMPTS_BY_CLOSING, closing.as_str())?.is_empty() {
            return Ok(true);
        }
        let Some(quote) = quote else { return Ok(false) };
        let statement =
            "SELECT id FROM attempts JOIN uses ON attempt_id = id WHERE quote_id = ?2 AND mandate_id = ?1";
        Ok(self.count_attempts(quote)? > 0
            && self.first(statement, params![root.as_str(), quote.as_str()], Row::text)?.is_some())
    }
}

// Many purchases in one batch can share a mandate or a quota, so these writes update its prefetched spending.
impl Tx<'_> {
    /// Counts a new payment attempt against a mandate or a daily quota.
    pub(super) fn add_use(
        &mut self,
        mandate: &MandateId,
        Attempt { id, at, details, .. }: &Attempt,
    ) -> Result<()> {
        let amount = details.amount.minor();
        if let Some(rows) = self.prefetched_rows(Lookup::USAGE, mandate.as_str()) {
            rows.push(Row::of(params![id.as_str(), Param::Int(1), amount, *at]));
        }
        let statement = "INSERT INTO uses (mandate_id, attempt_id, at, amount) VALUES (?1, ?2, ?3, ?4)";
        self.execute_for(&[], statement, params![mandate.as_str(), id.as_str(), *at, amount])
    }

    /// Stops counting an unfinished payment attempt against a mandate or a daily quota.
    pub(super) fn drop_use(&mut self, mandate: &MandateId, attempt: &AttemptId) -> Result<()> {
        if let Some(rows) = self.prefetched_rows(Lookup::USAGE, mandate.as_str()) {
            rows.retain(|row| !is_held_by(row, attempt));
        }
        let statement = "DELETE FROM uses WHERE mandate_id = ?1 AND attempt_id = ?2";
        self.execute_for(&[], statement, params![mandate.as_str(), attempt.as_str()])
    }

    /// Marks a payment attempt as finished in the prefetched spending of every mandate.
    pub(super) fn settle_prefetched_uses(&mut self, attempt: &AttemptId) {
        let results =
            self.prefetched_results(Lookup::USAGE).into_iter().flat_map(|results| results.values_mut());
        for row in results.flatten().filter(|row| is_held_by(row, attempt)) {
            row.0.as_mut_slice()[..1].fill(Cell::Null);
        }
    }

    /// Starts storing running totals for a mandate (a buyer's signed spending authorization), if `settled`, the totals
    /// of its completed payments, has enough uses to make that worthwhile.
    pub fn keep_spending(&mut self, mandate: &MandateId, settled: &Usage) -> Result<()> {
        let Some(last_at) = settled.last_used_at.filter(|_| settled.total_uses >= MANY_USES) else {
            return Ok(());
        };
        self.execute_for(
            &[],
            "INSERT INTO spending (mandate_id, uses, amount, last_at) VALUES (?1, ?2, ?3, ?4) ON CONFLICT (mandate_id) DO NOTHING",
            params![mandate.as_str(), settled.total_uses, settled.total_amount, last_at],
        )
    }

    pub(super) fn add_to_spending(&mut self, Attempt { details, at, .. }: &Attempt) -> Result<()> {
        let statement = "UPDATE spending SET uses = uses + 1, amount = amount + ?2,
            last_at = CASE WHEN last_at > ?3 THEN last_at ELSE ?3 END WHERE mandate_id = ?1";
        details.mandates.iter().try_for_each(|mandate| {
            self.execute_for(&[], statement, params![mandate.as_str(), details.amount.minor(), *at])
        })
    }
}
