//! Stores adjustments to sales: refunds and chargebacks.

use jiff::Timestamp;

use super::sql::{Row, params, to_json};
use super::{Db, Result, Tx};
use crate::model::id::{AttemptId, QuoteId};
use crate::model::{Adjustment, AdjustmentName};

/// A refund that may have been sent to the payment processor, which has not acknowledged it.
pub(crate) struct UnansweredRefund {
    pub name: AdjustmentName,
    pub refund: Adjustment,
    pub quote: QuoteId,
    pub asked_at: Timestamp,
}

fn named(row: &mut Row) -> Result<(AdjustmentName, Adjustment)> {
    Ok((AdjustmentName(row.text()?), row.json()?))
}

impl Db {
    /// Returns the refunds that the payment processor has not acknowledged, oldest first.
    pub fn unanswered_refunds(&mut self) -> Result<Vec<UnansweredRefund>> {
        let statement =
            "SELECT name, reversal, quote_id, reversals.at FROM reversals JOIN attempts ON id = attempt_id
                         WHERE is_unanswered = 1 ORDER BY reversals.at, name";
        self.all(statement, &[], |row| {
            let (name, refund) = named(row)?;
            Ok(UnansweredRefund { name, refund, quote: QuoteId(row.text()?), asked_at: row.time()? })
        })
    }

    /// Returns a payment attempt's refunds and chargebacks, oldest first, as `(database key, refund or chargeback)`.
    pub fn adjustments(&mut self, attempt: &AttemptId) -> Result<Vec<(AdjustmentName, Adjustment)>> {
        let statement = "SELECT name, reversal FROM reversals WHERE attempt_id = ?1 ORDER BY at, name";
        self.all(statement, params![attempt.as_str()], named)
    }
}

impl Tx<'_> {
    pub fn drop_adjustment(&mut self, attempt: &AttemptId, name: &AdjustmentName) -> Result<()> {
        self.execute(
            "DELETE FROM reversals WHERE attempt_id = ?1 AND name = ?2",
            params![attempt.as_str(), &name.0],
        )
    }

    pub fn rename_adjustment(
        &mut self,
        attempt: &AttemptId,
        name: &AdjustmentName,
        to: &AdjustmentName,
    ) -> Result<()> {
        self.execute(
            "UPDATE reversals SET name = ?3 WHERE attempt_id = ?1 AND name = ?2",
            params![attempt.as_str(), &name.0, &to.0],
        )
    }

    pub fn put_adjustment(
        &mut self,
        attempt: &AttemptId,
        name: &AdjustmentName,
        adjustment: &Adjustment,
    ) -> Result<()> {
        let now = self.now;
        self.execute(
            "INSERT INTO reversals (attempt_id, name, at, reversal, is_unanswered) VALUES (?1, ?2, ?3, ?4, ?5)
             ON CONFLICT (attempt_id, name) DO UPDATE SET reversal = ?4, is_unanswered = ?5",
            params![attempt.as_str(), &name.0, now, &to_json(adjustment)?, u64::from(adjustment.is_unanswered())],
        )
    }
}
