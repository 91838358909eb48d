//! Compresses finished payment attempts in the background, so that no purchase waits for it.

use jiff::{SignedDuration, Timestamp};

use super::packing::pack;
use super::sql::{Param, params};
use super::{Command, Db, Result, Store, Tx};

/// How old an attempt must be before it is compressed. Until then, retries and webhooks are likely to read it.
const COLD_AFTER: SignedDuration = SignedDuration::from_mins(5);
/// The most attempts in one write. It is small so that purchases do not wait behind it.
const STEP: u64 = 64;

impl Store {
    /// Compresses every finished payment attempt that is over five minutes old.
    pub async fn pack_cold_attempts(&self, now: Timestamp) -> Result<()> {
        let Ok(cutoff) = now.checked_sub(COLD_AFTER) else { return Ok(()) };
        let mut after = String::new();
        loop {
            let packed = self.read(move |db| db.pack_attempts_after(&after, cutoff)).await?;
            let Some(last) = packed.last() else { return Ok(()) };
            after = last.id.clone();
            self.run(SavePacked(packed)).await?;
        }
    }
}

/// A finished payment attempt's terms and outcome, compressed together.
struct PackedAttempt {
    id: String,
    quote_id: String,
    bytes: Vec<u8>,
}

impl Db {
    /// Reads and compresses the next finished attempts that were made before `cutoff`, in the order of their ids.
    fn pack_attempts_after(&mut self, after: &str, cutoff: Timestamp) -> Result<Vec<PackedAttempt>> {
        // Subqueries, unlike a join, keep PostgreSQL from walking all attempts to find the few with plain terms.
        let statement = "SELECT attempt_id, (SELECT quote_id FROM attempts WHERE id = attempt_id), body,
                (SELECT coalesce(outcome, 'null') FROM attempts WHERE id = attempt_id)
            FROM attempt_terms WHERE attempt_id > ?1
                AND (SELECT at FROM attempts WHERE id = attempt_id AND state <> 'reserved') < ?2
            ORDER BY attempt_id LIMIT ?3";
        self.all(statement, params![after, cutoff, STEP], |row| {
            Ok(PackedAttempt {
                id: row.text()?,
                quote_id: row.text()?,
                bytes: pack(&format!("[{},{}]", row.text()?, row.text()?))?,
            })
        })
    }
}

/// A command that replaces attempts' terms and outcomes with their compressed form. A finished attempt never changes,
/// so this is safe even if another instance has done it first.
struct SavePacked(Vec<PackedAttempt>);

impl Command for SavePacked {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> Result<()> {
        // SQLite leaves a gap where a row shrinks. A new rowid moves the row to the table's end, and frees its old page.
        let move_row =
            if tx.sql.is_embedded() { ", rowid = (SELECT max(rowid) + 1 FROM attempts)" } else { "" };
        let save = &format!(
            "UPDATE attempts SET packed = ?2, outcome = NULL{move_row} WHERE id = ?1 AND state <> 'reserved'"
        );
        let delete = "DELETE FROM attempt_terms
            WHERE attempt_id = (SELECT id FROM attempts WHERE id = ?1 AND packed IS NOT NULL)";
        self.0.iter().try_for_each(|PackedAttempt { id, quote_id, bytes }| {
            tx.execute_for(&[quote_id], save, params![id, Param::Blob(bytes)])?;
            tx.execute_for(&[quote_id], delete, params![id])
        })
    }
}
