//! Appending to the ledger, and reading it.

use jiff::{SignedDuration, Timestamp};

use super::high_water::HighWater;
use super::sql::{Param, Row, params, to_json};
use super::{Db, Error, Filter, Result, Tx, failed};
use crate::id::{CorrelationId, EntryHash};
use crate::identity::Instance;
use crate::jose::{self, json::Object};
use crate::ledger::checkpoint::Checkpoint;
use crate::ledger::merkle::{self, Frontier, Node, Subtree};
use crate::ledger::{Entry, EntryType, timestamp};

/// Entries keep the last one's time while the clock is no further behind than this.
const MAX_CLOCK_LAG: SignedDuration = SignedDuration::from_hours(1);

/// The end of the ledger.
#[derive(Clone, Debug, Default)]
pub(crate) struct Head {
    pub hash: Option<EntryHash>,
    at: Timestamp,
    tree: Frontier,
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

impl Tx<'_> {
    /// Chains, signs and stores one entry.
    pub fn append(
        &mut self,
        by: &Instance,
        kind: EntryType,
        correlation_id: &CorrelationId,
        facts: Object,
    ) -> Result<EntryHash> {
        if self.head.at.duration_since(self.now) > MAX_CLOCK_LAG {
            let previous_at = std::mem::replace(&mut self.head.at, self.now);
            let facts = Object::from_iter([("previous_at".into(), timestamp(previous_at).into())]);
            self.append(by, EntryType::ClockCorrected, &CorrelationId::fresh(), facts)?;
        }
        let at = self.now.max(self.head.at);
        if !by.is_vouched_at(at) {
            return Err(failed("this instance's SVID does not cover the present time; check the clock"));
        }
        let mut entry = Entry {
            seq: self.head.seq() + 1,
            at: timestamp(at),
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
        (self.head.hash, self.head.at) = (Some(entry.hash), at);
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

fn leaf(hash: EntryHash) -> Node {
    Node::leaf(hash.to_string().as_bytes())
}

impl Db {
    pub fn head(&mut self) -> Result<Head> {
        self.head_after(&Head::default())
    }

    /// The head, if the ledger still has `known`. After a rollback, or a failover to a replica that lagged, it may not.
    pub(super) fn head_after(&mut self, known: &Head) -> Result<Head> {
        let read = |row: &mut Row| Ok((row.number()?, row.blob()?));
        let last = self.first("SELECT seq, subtrees FROM ledger ORDER BY seq DESC LIMIT 1", &[], read)?;
        let (seq, subtrees) = last.unwrap_or_default();
        if seq == known.seq() && known.hash.is_none_or(|hash| subtrees.starts_with(&leaf(hash).0)) {
            return Ok(known.clone());
        }
        if !self.holds(&known.high_water())? {
            return Err(Error::Lost(format!(
                "the database has lost ledger entry {}, and with it perhaps purchases; run `counterfoil restore --mark`, then restart every instance",
                known.seq()
            )));
        }
        let entry = self
            .entries(&Filter { after: seq.saturating_sub(1), limit: Some(1), ..Filter::default() })?
            .pop();
        let entry = entry.ok_or_else(|| failed(format!("ledger entry {seq} is missing")))?;
        let tree = Frontier::load(0..seq, &mut |subtree| self.subtree(subtree))?;
        Ok(Head { hash: Some(entry.hash), at: entry.at.parse().map_err(failed)?, tree })
    }

    pub(super) fn holds(&mut self, seen: &HighWater) -> Result<bool> {
        let Some(hash) = seen.hash else { return Ok(true) };
        let stored =
            self.first("SELECT subtrees FROM ledger WHERE seq = ?1", params![seen.seq], Row::blob)?;
        Ok(stored.is_some_and(|subtrees| subtrees.starts_with(&leaf(hash).0)))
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
        if filter.from.is_none() && filter.until.is_none() {
            return self.lines_by_seq(filter);
        }
        let (mut runs, mut lines) = (self.runs_in_order_of_time()?, Vec::new());
        if filter.newest_first {
            runs.reverse();
        }
        for (start, end) in runs {
            let after = filter.from.map_or(Ok(start), |from| self.last_before(from, start, end))?;
            let last = filter.until.map_or(Ok(end), |until| self.last_before(until, start, end))?;
            lines.extend(self.lines_by_seq(&Filter {
                after: after.max(filter.after),
                before: Some(filter.before.unwrap_or(u64::MAX).min(last + 1)),
                limit: Some(filter.limit() - lines.len() as u64),
                ..filter.clone()
            })?);
        }
        Ok(lines)
    }

    /// Time falls only where a clock was corrected. Each run is the `seq` before its first entry, and that of its last.
    fn runs_in_order_of_time(&mut self) -> Result<Vec<(u64, u64)>> {
        let statement = "SELECT seq - 1 FROM ledger WHERE type = ?1 ORDER BY seq";
        let mut ends = self.all(statement, params![EntryType::ClockCorrected.as_str()], Row::number)?;
        ends.push(self.last_seq()?);
        Ok(std::iter::once(0).chain(ends.clone()).zip(ends).collect())
    }

    fn lines_by_seq(&mut self, filter: &Filter) -> Result<Vec<(u64, String)>> {
        let (after, before) = (filter.after, filter.before.unwrap_or(u64::MAX));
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

    /// Times never fall along a run, so a binary search needs no index.
    fn last_before(&mut self, at: Timestamp, mut low: u64, mut high: u64) -> Result<u64> {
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
