//! Refunds and chargebacks.

use super::sql::{Row, params, to_json};
use super::{Db, Result, Tx};
use crate::id::AttemptId;
use crate::model::Reversal;

impl Db {
    /// Refunds that were planned here, and that the rail has not acknowledged.
    pub fn unanswered_refunds(&mut self) -> Result<Vec<(String, Reversal)>> {
        let statement = r#"SELECT name, reversal FROM reversals WHERE reversal LIKE '%"id":""%"state":"pending"%' ORDER BY at"#;
        self.all(statement, &[], |row: &mut Row| Ok((row.text()?, row.json()?)))
    }

    /// Each with the name that it is stored under, oldest first.
    pub fn reversals(&mut self, attempt: &AttemptId) -> Result<Vec<(String, Reversal)>> {
        let statement = "SELECT name, reversal FROM reversals WHERE attempt_id = ?1 ORDER BY at, name";
        self.all(statement, params![attempt.as_str()], |row: &mut Row| Ok((row.text()?, row.json()?)))
    }
}

impl Tx<'_> {
    pub fn drop_reversal(&mut self, attempt: &AttemptId, name: &str) -> Result<()> {
        self.execute(
            "DELETE FROM reversals WHERE attempt_id = ?1 AND name = ?2",
            params![attempt.as_str(), name],
        )
    }

    pub fn rename_reversal(&mut self, attempt: &AttemptId, name: &str, to: &str) -> Result<()> {
        self.execute(
            "UPDATE reversals SET name = ?3 WHERE attempt_id = ?1 AND name = ?2",
            params![attempt.as_str(), name, to],
        )
    }

    pub fn put_reversal(&mut self, attempt: &AttemptId, name: &str, reversal: &Reversal) -> Result<()> {
        let now = self.now;
        self.execute(
            "INSERT INTO reversals (attempt_id, name, at, reversal) VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT (attempt_id, name) DO UPDATE SET reversal = excluded.reversal",
            params![attempt.as_str(), name, now, &to_json(reversal)?],
        )
    }
}
