//! Stores the checkpoints that witnesses have cosigned, and the mark that a witness has proved a rollback.

use std::collections::BTreeSet;

use counterfoil_verify::ledger::checkpoint::{self, Checkpoint};
use counterfoil_verify::ledger::merkle::{self, Frontier};

use super::sql::{Row, params};
use super::{Command, Db, Error, Result, Tx};

pub(super) const ROLLED_BACK: &str = "rolled_back";

/// Returns `(name, key id prefix)` for each signature line in `note`, the text of a signed ledger checkpoint. The
/// seller's own key is one of the signers.
fn signers(note: &str) -> BTreeSet<(&str, &str)> {
    let signatures = note.lines().filter_map(|line| line.strip_prefix("— ")?.split_once(' '));
    signatures.filter_map(|(name, signature)| Some((name, signature.get(..5)?))).collect()
}

fn counter(witness: &str) -> String {
    format!("cosigned by {witness}")
}

impl Db {
    /// Returns `(number of ledger entries, signed text)` for the newest ledger checkpoint that an outside witness
    /// server has cosigned.
    pub fn newest_witnessed(&mut self) -> Result<Option<(u64, String)>> {
        self.first("SELECT size, note FROM witnessed ORDER BY size DESC LIMIT 1", &[], sized)
    }

    /// Returns the largest ledger size that this witness has cosigned, or 0 if it has cosigned none.
    pub fn cosigned_by(&mut self, witness: &str) -> Result<u64> {
        self.counter(&counter(witness))
    }

    /// Returns Merkle proofs that entry `seq` is in the ledger, against the earliest checkpoints (signed ledger roots)
    /// that cover it and that outside witnesses cosigned. A checkpoint is skipped if an earlier one has all of its
    /// witnesses.
    pub fn witnessed_proofs(&mut self, seq: u64) -> Result<Vec<String>> {
        let mut notes = self.all(
            "SELECT size, note FROM witnessed WHERE size >= ?1 ORDER BY size LIMIT 100",
            params![seq],
            sized,
        )?;
        notes.extend(self.newest_witnessed()?.filter(|(size, _)| *size >= seq));
        let mut sets = Vec::<BTreeSet<_>>::new();
        let mut proofs = Vec::new();
        for (size, note) in &notes {
            if !sets.iter().any(|earlier| signers(note).is_subset(earlier)) {
                let path = merkle::inclusion_proof(seq - 1, *size, &mut |subtree| self.subtree(subtree))?;
                proofs.push(checkpoint::write_proof(seq - 1, &path, note));
                sets.push(signers(note));
            }
        }
        Ok(proofs)
    }

    pub fn extends(&mut self, earlier: &Checkpoint) -> Result<bool> {
        Ok(earlier.size <= self.last_seq()?
            && Frontier::load(0..earlier.size, &mut |subtree| self.subtree(subtree))?.root() == earlier.root)
    }

    pub(super) fn check_not_rolled_back(&mut self) -> Result<()> {
        self.setting(ROLLED_BACK)?.map_or(Ok(()), |why| Err(Error::Lost(why)))
    }
}

fn sized(row: &mut Row) -> Result<(u64, String)> {
    Ok((row.number()?, row.text()?))
}

pub(crate) struct AddCosignature {
    pub size: u64,
    pub note: String,
    pub line: String,
}

impl Command for AddCosignature {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> Result<()> {
        let Self { size, note, line } = self;
        let witness = line.split(' ').nth(1).unwrap_or_default();
        let hour = tx.now.as_second() / 3600;
        let stored = tx.first("SELECT note FROM witnessed WHERE size = ?1", params![*size], Row::text)?;
        let mut note = stored.filter(|stored| stored.starts_with(note)).unwrap_or(note.clone());
        // Never replace a witness's cosignature, because the earlier timestamp is the stronger evidence.
        if !signers(line).is_subset(&signers(&note)) {
            note += &format!("{line}\n");
        }
        let save = "INSERT INTO witnessed (size, hour, note) VALUES (?1, ?2, ?3) ON CONFLICT (size) DO UPDATE SET note = excluded.note";
        tx.execute(save, params![*size, hour, &note])?;
        let more = size.saturating_sub(tx.cosigned_by(witness)?);
        tx.count(&counter(witness), more.cast_signed())?;
        // Keep only the hour's last checkpoint, and any earlier ones that have a witness which it lacks.
        let earlier = tx.all(
            "SELECT size, note FROM witnessed WHERE hour = ?1 AND size < ?2",
            params![hour, *size],
            sized,
        )?;
        let mut needless = earlier.iter().filter(|(_, earlier)| signers(earlier).is_subset(&signers(&note)));
        needless.try_for_each(|(size, _)| tx.execute("DELETE FROM witnessed WHERE size = ?1", params![*size]))
    }
}

/// A command that records that an outside witness server has proved a rollback of the database. The record stops every
/// instance from selling, even while the witness is unreachable, until the database is marked as restored.
pub(crate) struct MarkRolledBack {
    pub witness: String,
    pub size: u64,
    /// The Unix time of the last restore that renamed the ledger, as known when the witness server was asked. If
    /// another such restore has happened since, the proof of rollback is stale and is ignored.
    pub epoch: Option<i64>,
}

impl Command for MarkRolledBack {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> Result<()> {
        if tx.key_history()?.epoch != self.epoch {
            return Ok(());
        }
        let Self { witness, size, .. } = self;
        tx.set(ROLLED_BACK, &format!(
            "the witness {witness} holds our own checkpoint of {size} entries, which this database does not extend, so it was rolled back and has forgotten purchases; put the newest database back, or run `counterfoil restore --mark`"
        ))
    }
}
