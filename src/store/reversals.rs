//! Refunds and chargebacks.

use super::sql::{Row, params, to_json};
use super::{Db, Result, Tx};
use crate::id::AttemptId;
use crate::model::{Reversal, ReversalName};

fn named(row: &mut Row) -> Result<(ReversalName, Reversal)> {
    Ok((ReversalName(row.text()?), row.json()?))
}

impl Db {
    /// Refunds that were planned here, and that the rail has not acknowledged.
    pub fn unanswered_refunds(&mut self) -> Result<Vec<(ReversalName, Reversal)>> {
        let statement = r#"SELECT name, reversal FROM reversals
                           WHERE reversal LIKE '%"id":""%' AND reversal LIKE '%"state":"pending"%' ORDER BY at"#;
        self.all(statement, &[], named)
    }

    /// Each with the name that it is stored under, oldest first.
    pub fn reversals(&mut self, attempt: &AttemptId) -> Result<Vec<(ReversalName, Reversal)>> {
        let statement = "SELECT name, reversal FROM reversals WHERE attempt_id = ?1 ORDER BY at, name";
        self.all(statement, params![attempt.as_str()], named)
    }
}

impl Tx<'_> {
    pub fn drop_reversal(&mut self, attempt: &AttemptId, name: &ReversalName) -> Result<()> {
        self.execute(
            "DELETE FROM reversals WHERE attempt_id = ?1 AND name = ?2",
            params![attempt.as_str(), &name.0],
        )
    }

    pub fn rename_reversal(
        &mut self,
        attempt: &AttemptId,
        name: &ReversalName,
        to: &ReversalName,
    ) -> Result<()> {
        self.execute(
            "UPDATE reversals SET name = ?3 WHERE attempt_id = ?1 AND name = ?2",
            params![attempt.as_str(), &name.0, &to.0],
        )
    }

    pub fn put_reversal(
        &mut self,
        attempt: &AttemptId,
        name: &ReversalName,
        reversal: &Reversal,
    ) -> Result<()> {
        let now = self.now;
        self.execute(
            "INSERT INTO reversals (attempt_id, name, at, reversal) VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT (attempt_id, name) DO UPDATE SET reversal = excluded.reversal",
            params![attempt.as_str(), &name.0, now, &to_json(reversal)?],
        )
    }
}
