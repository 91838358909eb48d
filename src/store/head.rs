//! Reads the ledger's head (its newest entry and Merkle tree), and builds Merkle proofs.

use counterfoil_verify::id::EntryHash;
use counterfoil_verify::ledger::EntryType;
use counterfoil_verify::ledger::checkpoint::{self, Checkpoint};
use counterfoil_verify::ledger::merkle::{self, Frontier, Node, Subtree};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::sql::{Param, Row, params, to_json};
use super::{Db, Error, Lookup, Result, Wanted, failed};
use crate::keys::NoteSigner;
use crate::model::Filter;

/// Reads PostgreSQL's copy of the head. The key is the number of the last entry that this instance saw, and the first
/// column is that entry's Merkle nodes, which reveal a rollback. A new or migrated store has no current copy, so the
/// query finds nothing, and the head is read from the ledger.
const HEAD: Lookup = Lookup(
    "SELECT (SELECT merkle_nodes FROM ledger WHERE seq = CAST(?1 AS BIGINT)),
     seq, hash, at, frontier, key_epoch FROM head WHERE id = 1 AND seq = (SELECT max(seq) FROM ledger)",
);

/// The newest ledger entry that an instance has seen. A database that lacks this entry has been rolled back.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct HighWater {
    pub seq: u64,
    pub hash: Option<EntryHash>,
    pub at: Timestamp,
}

impl HighWater {
    /// Whether `merkle_nodes`, as stored for this entry's number, belong to this entry.
    fn matches(&self, merkle_nodes: &[u8]) -> bool {
        self.hash.is_none_or(|hash| merkle_nodes.starts_with(&leaf(hash).0))
    }
}

/// The current end of the ledger: the newest entry's hash and time, and the Merkle subtree hashes needed to append to
/// it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Head {
    pub hash: Option<EntryHash>,
    pub(super) at: Timestamp,
    pub(super) tree: Frontier,
    /// The number of the newest entry that revokes a key, or 0. While it is unchanged, no key has been revoked.
    pub(super) key_epoch: u64,
}

impl Head {
    pub fn seq(&self) -> u64 {
        self.tree.size()
    }

    pub(super) fn high_water(&self) -> HighWater {
        HighWater { seq: self.seq(), hash: self.hash, at: self.at }
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { size: self.tree.size(), root: self.tree.root() }
    }
}

pub(super) fn leaf(hash: EntryHash) -> Node {
    Node::leaf(hash.to_string().as_bytes())
}

fn lost(known: &Head) -> Error {
    Error::Lost(format!(
        "the database has lost ledger entry {}, and with it perhaps purchases; run `counterfoil restore --mark`, then restart every instance",
        known.seq()
    ))
}

/// Reads a row of [`HEAD`]. Fails with `Error::Lost` if the ledger no longer contains the earlier head `known`.
fn read_head_row(row: &mut Row, known: &Head) -> Result<Head> {
    if !known.high_water().matches(&row.optional(Row::blob)?.unwrap_or_default()) {
        return Err(lost(known));
    }
    let seq = row.number()?;
    let hash = Some(row.json()?);
    let at = row.time()?;
    let frontier = row.blob()?;
    let mut peaks = frontier.as_chunks().0.iter().copied().map(Node);
    let tree =
        Frontier::load(0..seq, &mut |_| peaks.next().ok_or_else(|| failed("the head row is damaged")))?;
    Ok(Head { hash, at, tree, key_epoch: row.number()? })
}

impl Db {
    /// Prefetches `wanted` and returns the ledger's current head, in the round trip that takes the write lock. Fails
    /// with `Error::Lost` if the ledger no longer contains the earlier head `known`.
    pub(super) fn prefetch_with_head(&mut self, mut wanted: Wanted, known: &Head) -> Result<Head> {
        if !self.sql.has_head_row() {
            return self.prefetch(wanted).and_then(|()| self.head_after(known));
        }
        let seen = known.seq().to_string();
        wanted.add(HEAD, &seen);
        self.prefetch(wanted)?;
        self.look_up_one(HEAD, &seen, |row| read_head_row(row, known))?
            .map_or_else(|| self.head_after(known), Ok)
    }

    /// Copies `head` to the head row, if the database has one.
    pub(super) fn save_head(&mut self, head: &Head) -> Result<()> {
        if !self.sql.has_head_row() {
            return Ok(());
        }
        let frontier: Vec<u8> = head.tree.peaks().iter().flat_map(|node| node.0).collect();
        self.execute(
            "UPDATE head SET seq = ?1, hash = ?2, at = ?3, frontier = ?4, key_epoch = ?5 WHERE id = 1",
            params![head.seq(), &to_json(&head.hash)?, head.at, Param::Blob(&frontier), head.key_epoch],
        )
    }

    pub fn head(&mut self) -> Result<Head> {
        self.head_after(&Head::default())
    }

    /// Returns the ledger's current head. Fails with `Error::Lost` if the ledger no longer contains the earlier head
    /// `known`, as after a rollback or a failover to a lagging replica.
    fn head_after(&mut self, known: &Head) -> Result<Head> {
        let read = |row: &mut Row| Ok((row.number()?, row.blob()?));
        let last = self.first("SELECT seq, merkle_nodes FROM ledger ORDER BY seq DESC LIMIT 1", &[], read)?;
        let (seq, subtrees) = last.unwrap_or_default();
        if seq == known.seq() && known.high_water().matches(&subtrees) {
            return Ok(known.clone());
        }
        if !self.holds(&known.high_water())? {
            return Err(lost(known));
        }
        let entry = self
            .entries(&Filter { after: seq.saturating_sub(1), limit: Some(1), ..Filter::default() })?
            .pop();
        let entry = entry.ok_or_else(|| failed(format!("ledger entry {seq} is missing")))?;
        let tree = Frontier::load(0..seq, &mut |subtree| self.subtree(subtree))?;
        // With `max` or `ORDER BY`, PostgreSQL might walk the whole ledger backwards.
        let statement = "SELECT seq FROM ledger WHERE type = ?1";
        let revocations = self.all(statement, params![EntryType::KeyRevoked.as_str()], Row::number)?;
        let key_epoch = revocations.into_iter().max().unwrap_or(0);
        Ok(Head { hash: Some(entry.hash), at: entry.at.parse().map_err(failed)?, tree, key_epoch })
    }

    pub(super) fn holds(&mut self, seen: &HighWater) -> Result<bool> {
        let stored =
            self.first("SELECT merkle_nodes FROM ledger WHERE seq = ?1", params![seen.seq], Row::blob)?;
        Ok(seen.matches(&stored.unwrap_or_default()))
    }

    pub(super) fn subtree(&mut self, Subtree { end, height }: Subtree) -> Result<Node> {
        let stored = self.first("SELECT merkle_nodes FROM ledger WHERE seq = ?1", params![end], Row::blob)?;
        let node = stored.and_then(|bytes| bytes.as_chunks().0.get(height as usize).copied());
        node.map(Node)
            .ok_or_else(|| failed(format!("ledger entry {end} is missing; run `counterfoil ledger verify`")))
    }

    /// Returns a Merkle proof that entry `seq` is in the ledger, with the ledger's signed size and root, as
    /// `tlog-proof` text. Returns `None` if there is no such entry.
    pub fn signed_proof(&mut self, seq: u64, signer: &NoteSigner) -> Result<Option<String>> {
        let head = self.head()?;
        if !(1..=head.seq()).contains(&seq) {
            return Ok(None);
        }
        let path = merkle::inclusion_proof(seq - 1, head.seq(), &mut |subtree| self.subtree(subtree))?;
        Ok(Some(checkpoint::write_proof(seq - 1, &path, &signer.sign(head.checkpoint()))))
    }

    pub fn consistency_proof(&mut self, from: u64, to: u64) -> Result<Vec<Node>> {
        merkle::consistency_proof(from, to, &mut |subtree| self.subtree(subtree))
    }
}
