//! What has been spent under each mandate.

use super::sql::{Row, params};
use super::{Db, Result};
use crate::ap2::Usage;
use crate::id::{MandateId, QuoteId};

fn usage(row: &mut Row) -> Result<Usage> {
    Ok(Usage::new(row.number()?, row.optional(Row::number)?.unwrap_or(0), row.optional(Row::time)?))
}

impl Db {
    /// Whether nothing was ever tried on the quote, nor counted against any of the mandates.
    pub fn is_unused<'a>(
        &mut self,
        quote: &'a QuoteId,
        mandates: impl Iterator<Item = &'a MandateId>,
    ) -> Result<bool> {
        let mut statement = String::from("SELECT id FROM attempts WHERE quote_id = ?1");
        let mut params = params![quote.as_str()].to_vec();
        for mandate in mandates {
            params.push(mandate.as_str().into());
            statement +=
                &format!(" UNION ALL SELECT attempt_id FROM uses WHERE mandate_id = ?{}", params.len());
        }
        Ok(self.first(&(statement + " LIMIT 1"), &params, Row::text)?.is_none())
    }

    /// Paid and reserved purchases together.
    pub fn usage(&mut self, mandate: &MandateId) -> Result<Usage> {
        let statement =
            "SELECT count(*), CAST(sum(amount) AS BIGINT), max(at) FROM uses WHERE mandate_id = ?1";
        Ok(self.first(statement, params![mandate.as_str()], usage)?.unwrap_or_default())
    }

    /// Leaves out reservations, which may yet be released.
    pub fn settled_usage(&mut self, mandate: &MandateId) -> Result<Usage> {
        let statement =
            "SELECT count(*), CAST(sum(amount) AS BIGINT), max(at) FROM uses WHERE mandate_id = ?1
                         AND attempt_id NOT IN (SELECT id FROM attempts WHERE state = 'reserved')";
        Ok(self.first(statement, params![mandate.as_str()], usage)?.unwrap_or_default())
    }

    /// Whether this closed mandate has paid, or may have; or another closing of its root has, for the same quote.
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
