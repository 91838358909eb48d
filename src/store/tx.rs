//! A write transaction, and appending to the ledger within one.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use counterfoil_verify::id::EntryHash;
use jiff::{SignedDuration, Timestamp};

use super::head::{Head, leaf};
use super::new_entry::NewEntry;
use super::sql::{Param, params};
use super::tallies::PendingTallies;
use super::{Db, Error, Result, failed};
use crate::keys::Instance;
use crate::model::{Call, Event};
use crate::util::clock::Clock;

/// Entries keep the last one's time while the clock is no further behind than this.
const MAX_CLOCK_LAG: SignedDuration = SignedDuration::from_hours(1);

/// One whole change to the store. It checks what it was prepared against, and writes. Pricing, rendering and calls
/// to others come before it.
///
/// It can run more than once, since its batch is undone when a neighbour fails, so it changes nothing but `tx`. To
/// say no, it gives an `Ok` that says so, before it has written anything.
pub(crate) trait Command: Send + 'static {
    type Output: Send + 'static;

    fn run(&self, tx: &mut Tx) -> Result<Self::Output>;
}

/// It can also read, and sees its own changes.
pub(crate) struct Tx<'a> {
    pub now: Timestamp,
    pub clock: &'a Clock,
    pub(super) db: &'a mut Db,
    pub(super) head: Head,
    pub(super) tallies: PendingTallies,
    pub(super) signer: Arc<Instance>,
    /// It can then still enrol its successor, and append nothing.
    pub(super) is_signer_revoked: bool,
    pub(super) has_backend: bool,
    pub(super) may_assume: bool,
}

impl Deref for Tx<'_> {
    type Target = Db;

    fn deref(&self) -> &Db {
        self.db
    }
}

impl DerefMut for Tx<'_> {
    fn deref_mut(&mut self) -> &mut Db {
        self.db
    }
}

impl Tx<'_> {
    /// Counts how a checkout ended, for the console's figures.
    pub fn count_checkout_end(&mut self, session: &crate::model::Session) {
        self.tallies.add_end(session);
    }

    /// Takes it that `query` finds no row, in place of waiting for a server to say so. The server still looks, in its
    /// turn. If there is one, the batch is undone and runs again, and this then says no.
    pub(super) fn assume_none(&mut self, query: &str, params: &[Param]) -> Result<bool> {
        if self.may_assume {
            self.execute(&format!("SELECT 1 / (1 - count(*)) FROM ({query} LIMIT 1) AS found"), params)?;
        }
        Ok(self.may_assume)
    }

    /// For something that was signed beforehand, and is to be recorded now.
    pub fn check_signer(&mut self, signer: &Instance) -> Result<()> {
        if signer.key.kid() != self.signer.key.kid() && self.is_revoked(signer.key.kid())? {
            Err(revoked())
        } else {
            Ok(())
        }
    }

    /// Chains, signs and stores one entry. There is no other way into the ledger.
    pub fn append(&mut self, call: &Call, event: &Event) -> Result<EntryHash> {
        if self.head.at.duration_since(self.now) > MAX_CLOCK_LAG {
            let previous_at = std::mem::replace(&mut self.head.at, self.now);
            self.append(
                &Call::internal(self.clock, "clock", "upkeep"),
                &Event::ClockCorrected { previous_at },
            )?;
        }
        if self.is_signer_revoked {
            return Err(revoked());
        }
        let at = self.now.max(self.head.at);
        if !self.signer.is_vouched_at(at) {
            return Err(failed("this instance's SVID does not cover the present time; check the clock"));
        }
        let entry = NewEntry {
            seq: self.head.seq() + 1,
            kind: event.kind(),
            correlation_id: &call.correlation_id,
            facts: &event.facts(call).map_err(failed)?,
            previous_hash: self.head.hash,
            signer: &self.signer.document.spiffe_id,
            at,
        };
        let (hash, text) = entry.sign(&self.signer.key)?;
        let subtrees: Vec<u8> = self.head.tree.push(leaf(hash)).iter().flat_map(|node| node.0).collect();
        self.head.hash = Some(hash);
        self.head.at = at;
        self.tallies.add(event);
        self.db.execute(
            "INSERT INTO ledger (seq, type, correlation_id, request_id, quote_id, reason, exercise, tree_nodes, entry)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
            params![
                entry.seq,
                entry.kind.as_str(),
                call.correlation_id.as_str(),
                call.request_id.as_str(),
                event.quote().or(call.facts.quote_id.as_ref()).map(|quote| quote.as_str()),
                event.reason().map(|code| code.name()),
                call.facts.claimed_exercise.as_ref(),
                Param::Blob(&subtrees),
                &text,
            ],
        )?;
        Ok(hash)
    }
}

fn revoked() -> Error {
    failed("this instance's key is revoked, and is about to be replaced")
}
