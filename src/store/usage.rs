//! Tracks how often each mandate has been used, and how much has been spent under it.

use counterfoil_verify::ap2::Usage;
use counterfoil_verify::id::MandateId;

use super::sql::{Param, Row, params};
use super::{Db, Result, Tx};
use crate::model::Attempt;
use crate::model::id::QuoteId;

/// The number of paid purchases under one mandate (a buyer's signed spending authorization) at which its running totals
/// start to be stored, instead of being summed on each read.
const MANY_USES: u64 = 2;
const SETTLED: &str = "count(*), CAST(sum(amount) AS BIGINT), max(at) FROM uses WHERE mandate_id = ?1
    AND attempt_id NOT IN (SELECT id FROM attempts WHERE state = 'reserved')";

fn usage(row: &mut Row) -> Result<Usage> {
    Ok(Usage::new(row.number()?, row.optional(Row::number)?.unwrap_or(0), row.optional(Row::time)?))
}

fn any_use<'a>(
    quote: &'a QuoteId,
    mandates: impl Iterator<Item = &'a MandateId>,
) -> (String, Vec<Param<'a>>) {
    let mut statement = String::from("SELECT id FROM attempts WHERE quote_id = ?1");
    let mut params = params![quote.as_str()].to_vec();
    for mandate in mandates {
        params.push(mandate.as_str().into());
        statement += &format!(" UNION ALL SELECT attempt_id FROM uses WHERE mandate_id = ?{}", params.len());
    }
    (statement, params)
}

impl Db {
    /// Whether the quote has no payment attempt, and no payment counts against any of the `mandates` (the buyer's
    /// signed spending authorizations).
    pub fn is_unused<'a>(
        &mut self,
        quote: &'a QuoteId,
        mandates: impl Iterator<Item = &'a MandateId>,
    ) -> Result<bool> {
        let (statement, params) = any_use(quote, mandates);
        Ok(self.first(&(statement + " LIMIT 1"), &params, Row::text)?.is_none())
    }

    /// Returns the use count and amount spent under a mandate (a buyer's signed spending authorization), as `(completed
    /// payments only, completed plus in-progress payments)`.
    pub fn usage(&mut self, mandate: &MandateId) -> Result<(Usage, Usage)> {
        let kept = self.first(
            "SELECT uses, amount, last_at FROM spending WHERE mandate_id = ?1",
            params![mandate.as_str()],
            usage,
        )?;
        let settled = match kept {
            Some(kept) => kept,
            None => self
                .first(&format!("SELECT {SETTLED}"), params![mandate.as_str()], usage)?
                .unwrap_or_default(),
        };
        // Start the query from the few reserved attempts, not from the mandate's many uses.
        let statement = "SELECT count(*), CAST(sum(amount) AS BIGINT), max(at) FROM (
            SELECT at, (SELECT amount FROM uses WHERE mandate_id = ?1 AND attempt_id = attempts.id) AS amount
            FROM attempts WHERE state = 'reserved') AS reserved WHERE amount IS NOT NULL";
        let held = self.first(statement, params![mandate.as_str()], usage)?.unwrap_or_default();
        let amount = settled.total_amount.saturating_add(held.total_amount);
        Ok((
            settled,
            Usage::new(
                settled.total_uses + held.total_uses,
                amount,
                settled.last_used_at.max(held.last_used_at),
            ),
        ))
    }

    /// Whether a completed or in-progress payment has used the buyer's authorization. It matches either `closing`, the
    /// final mandate that approves one specific purchase, or `root`, the first mandate of its delegation chain, if that
    /// was used for the same `quote`.
    pub fn may_have_paid(
        &mut self,
        root: &MandateId,
        closing: &MandateId,
        quote: Option<&str>,
    ) -> Result<bool> {
        let statement = "SELECT id FROM attempts WHERE closing = ?2 AND state IN ('reserved', 'paid') UNION ALL
                         SELECT id FROM attempts JOIN uses ON attempt_id = id WHERE quote_id = ?3 AND mandate_id = ?1";
        Ok(self.first(statement, params![root.as_str(), closing.as_str(), quote], Row::text)?.is_some())
    }
}

impl Tx<'_> {
    /// Lets the transaction assume that no payment has used the quote or the buyer's authorizations (`mandates`), to
    /// save a database round trip. If that proves wrong, the transaction is rolled back and rerun. Returns false if
    /// assumptions are turned off, and the caller must then call [`Db::is_unused`].
    pub fn assume_unused<'a>(
        &mut self,
        quote: &'a QuoteId,
        mandates: impl Iterator<Item = &'a MandateId>,
    ) -> Result<bool> {
        let (statement, params) = any_use(quote, mandates);
        self.assume_none(&statement, &params)
    }

    /// Starts storing running totals for a mandate (a buyer's signed spending authorization), if `settled`, the totals
    /// of its completed payments, has enough uses to make that worthwhile.
    pub fn keep_spending(&mut self, mandate: &MandateId, settled: &Usage) -> Result<()> {
        let Some(last_at) = settled.last_used_at.filter(|_| settled.total_uses >= MANY_USES) else {
            return Ok(());
        };
        self.execute(
            "INSERT INTO spending (mandate_id, uses, amount, last_at) VALUES (?1, ?2, ?3, ?4) ON CONFLICT (mandate_id) DO NOTHING",
            params![mandate.as_str(), settled.total_uses, settled.total_amount, last_at],
        )
    }

    pub(super) fn add_to_spending(&mut self, Attempt { details, at, .. }: &Attempt) -> Result<()> {
        let statement = "UPDATE spending SET uses = uses + 1, amount = amount + ?2,
            last_at = CASE WHEN last_at > ?3 THEN last_at ELSE ?3 END WHERE mandate_id = ?1";
        details.mandates.iter().try_for_each(|mandate| {
            self.execute(statement, params![mandate.as_str(), details.amount.minor(), *at])
        })
    }
}
