//! Appending to the ledger, and reading it.

use jiff::Timestamp;

use super::sql::{Param, Row, params, to_json};
use super::{Db, Filter, Result, Tx, failed};
use crate::id::{CorrelationId, EntryHash};
use crate::identity::Instance;
use crate::jose::{self, json::Object};
use crate::ledger::checkpoint::Checkpoint;
use crate::ledger::merkle::{self, Frontier, Node, Subtree};
use crate::ledger::{Entry, EntryType, timestamp};

/// The end of the ledger.
#[derive(Clone, Debug, Default)]
pub(crate) struct Head {
    pub hash: Option<EntryHash>,
    pub(super) at: Timestamp,
    tree: Frontier,
}

impl Head {
    pub fn seq(&self) -> u64 {
        self.tree.size()
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { size: self.tree.size(), root: self.tree.root() }
    }
}

impl Tx<'_> {
    /// Chains, signs and stores one entry.
    pub fn append(
        &mut self,
        by: &Instance,
        kind: EntryType,
        correlation_id: &CorrelationId,
        facts: Object,
    ) -> Result<EntryHash> {
        if !by.is_vouched_at(self.now) {
            return Err(failed("this instance's SVID does not cover the present time; check the clock"));
        }
        let mut entry = Entry {
            seq: self.head.seq() + 1,
            at: timestamp(self.now),
            kind: kind.as_str().into(),
            correlation_id: correlation_id.clone(),
            facts,
            previous_hash: self.head.hash,
            signer: by.document.spiffe_id.clone(),
            hash: EntryHash::of([]),
            signature: String::new(),
        };
        entry.hash = entry.computed_hash()?;
        entry.signature = jose::encode(by.key.sign(entry.hash.to_string().as_bytes())?);
        let subtrees: Vec<u8> = self.head.tree.push(entry.leaf()).iter().flat_map(|node| node.0).collect();
        self.tallies.add(&entry);
        (self.head.hash, self.head.at) = (Some(entry.hash), self.now);
        self.execute(
            "INSERT INTO ledger (seq, type, correlation_id, request_id, quote_id, reason, exercise, subtrees, entry)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
            params![
                entry.seq,
                &entry.kind,
                correlation_id.as_str(),
                entry.fact("request_id"),
                entry.fact("quote_id"),
                entry.fact("reason"),
                entry.fact("claimed_exercise"),
                Param::Blob(&subtrees),
                &to_json(&entry)?,
            ],
        )?;
        Ok(entry.hash)
    }
}

impl Db {
    pub fn head(&mut self) -> Result<Head> {
        self.head_unless(Head::default())
    }

    /// The head, reusing `known` if nothing has been appended since.
    pub(super) fn head_unless(&mut self, known: Head) -> Result<Head> {
        let last = self.first("SELECT seq, entry FROM ledger ORDER BY seq DESC LIMIT 1", &[], |row| {
            Ok((row.number()?, row.text()?))
        })?;
        let Some((seq, text)) = last else { return Ok(Head::default()) };
        if seq == known.seq() {
            return Ok(known);
        }
        let entry: Entry =
            serde_json::from_str(&text).map_err(|_| failed(format!("ledger entry {seq} cannot be read")))?;
        let tree = Frontier::load(0..seq, &mut |subtree| self.subtree(subtree))?;
        Ok(Head { hash: Some(entry.hash), at: entry.at.parse().map_err(failed)?, tree })
    }

    /// Whether the ledger still has `earlier`. After a failover to a replica that lagged, it may not.
    pub(super) fn extends(&mut self, earlier: &Head) -> Result<bool> {
        let Some(after) = earlier.seq().checked_sub(1) else { return Ok(true) };
        let found = self.entries(&Filter { after, limit: Some(1), ..Filter::default() })?;
        Ok(found.first().map(|entry| entry.hash) == earlier.hash)
    }

    pub fn last_seq(&mut self) -> Result<u64> {
        Ok(self.first("SELECT seq FROM ledger ORDER BY seq DESC LIMIT 1", &[], Row::number)?.unwrap_or(0))
    }

    fn subtree(&mut self, Subtree { end, height }: Subtree) -> Result<Node> {
        let stored = self.first("SELECT subtrees FROM ledger WHERE seq = ?1", params![end], Row::blob)?;
        let node = stored.and_then(|bytes| bytes.as_chunks().0.get(height as usize).copied());
        node.map(Node)
            .ok_or_else(|| failed(format!("ledger entry {end} is missing; run `counterfoil ledger verify`")))
    }

    pub fn inclusion_proof(&mut self, seq: u64, size: u64) -> Result<Vec<Node>> {
        merkle::inclusion_proof(seq.saturating_sub(1), size, &mut |subtree| self.subtree(subtree))
    }

    pub fn consistency_proof(&mut self, from: u64, to: u64) -> Result<Vec<Node>> {
        merkle::consistency_proof(from, to, &mut |subtree| self.subtree(subtree))
    }

    /// Entries as the JSON text that was stored, with their positions.
    pub fn entry_lines(&mut self, filter: &Filter) -> Result<Vec<(u64, String)>> {
        let (mut after, mut before) = (filter.after, filter.before.unwrap_or(u64::MAX));
        if let Some(from) = filter.from {
            after = after.max(self.count_before(from)?);
        }
        if let Some(until) = filter.until {
            before = before.min(self.count_before(until)? + 1);
        }
        let mut statement = String::from("SELECT seq, entry FROM ledger WHERE seq > ?1 AND seq < ?2");
        let mut params = params![after, before, filter.limit()].to_vec();
        for (index, (column, value)) in filter.conditions().enumerate() {
            if value.contains('\0') {
                return Ok(Vec::new());
            }
            params.push(value.into());
            // Appending nothing to a column keeps the planner off its index, and so on the best one.
            let unindexed = if index == 0 { "" } else { " || ''" };
            statement += &format!(" AND {column}{unindexed} = ?{}", params.len());
        }
        statement +=
            if filter.newest_first { " ORDER BY seq DESC LIMIT ?3" } else { " ORDER BY seq LIMIT ?3" };
        self.all(&statement, &params, |row| Ok((row.number()?, row.text()?)))
    }

    pub fn entries(&mut self, filter: &Filter) -> Result<Vec<Entry>> {
        let parse = |(seq, line): (u64, String)| {
            serde_json::from_str(&line).map_err(|_| failed(format!("ledger entry {seq} cannot be read")))
        };
        self.entry_lines(filter)?.into_iter().map(parse).collect()
    }

    /// The newest entry of each exercise tag that sorts after `after`, with one index seek a tag.
    pub fn latest_by_exercise(&mut self, mut after: String, limit: usize) -> Result<Vec<Entry>> {
        let (next, mut found) =
            ("SELECT exercise FROM ledger WHERE exercise > ?1 ORDER BY exercise LIMIT 1", Vec::new());
        while found.len() < limit
            && let Some(tag) = self.first(next, params![&after], Row::text)?
        {
            let filter = Filter {
                exercise: Some(tag.clone()),
                newest_first: true,
                limit: Some(1),
                ..Filter::default()
            };
            found.extend(self.entries(&filter)?);
            after = tag;
        }
        Ok(found)
    }

    /// Times never fall along the ledger, so a binary search needs no index.
    fn count_before(&mut self, at: Timestamp) -> Result<u64> {
        let (mut low, mut high) = (0, self.last_seq()?);
        while low < high {
            let middle = low.midpoint(high);
            let found = self.entries(&Filter { after: middle, limit: Some(1), ..Filter::default() })?;
            if found.first().is_some_and(|entry| entry.at.parse().is_ok_and(|its: Timestamp| its < at)) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        Ok(low)
    }
}
