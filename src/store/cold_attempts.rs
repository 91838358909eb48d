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
            let Some((last, _)) = packed.last() else { return Ok(()) };
            after = last.clone();
            self.run(SavePacked(packed)).await?;
        }
    }
}

impl Db {
    /// Returns `(attempt id, compressed terms and outcome)` for the next finished attempts from before `cutoff`.
    fn pack_attempts_after(&mut self, after: &str, cutoff: Timestamp) -> Result<Vec<(String, Vec<u8>)>> {
        let statement = "SELECT attempt_id, body, (SELECT coalesce(outcome, 'null') FROM attempts WHERE id = attempt_id)
            FROM attempt_terms WHERE attempt_id > ?1
            AND (SELECT at FROM attempts WHERE id = attempt_id AND state <> 'reserved') < ?2 ORDER BY attempt_id LIMIT ?3";
        self.all(statement, params![after, cutoff, STEP], |row| {
            Ok((row.text()?, pack(&format!("[{},{}]", row.text()?, row.text()?))?))
        })
    }
}

/// A command that replaces attempts' terms and outcomes with their compressed form. A finished attempt never changes,
/// so this is safe even if another instance has done it first.
struct SavePacked(Vec<(String, Vec<u8>)>);

impl Command for SavePacked {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> Result<()> {
        self.0.iter().try_for_each(|(id, packed)| {
            let statement = "UPDATE attempts SET packed = ?2, outcome = NULL WHERE id = ?1 AND state <> 'reserved'";
            tx.execute(statement, params![id, Param::Blob(packed)])?;
            tx.execute(
                "DELETE FROM attempt_terms WHERE attempt_id = (SELECT id FROM attempts WHERE id = ?1 AND packed IS NOT NULL)",
                params![id],
            )
        })
    }
}
