//! A write transaction, and appending to the ledger within one.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use counterfoil_verify::id::EntryHash;
use jiff::{SignedDuration, Timestamp};

use super::checkout_ends::PendingEnds;
use super::head::{Head, leaf};
use super::new_entry::NewEntry;
use super::sql::{Param, params};
use super::{Db, Error, Result, Wanted, failed};
use crate::keys::Instance;
use crate::model::{Call, Event};
use crate::util::clock::Clock;

/// How far the clock may lag behind the last ledger entry while new entries reuse that entry's time. A larger lag is
/// recorded as a clock correction.
const MAX_CLOCK_LAG: SignedDuration = SignedDuration::from_hours(1);

/// One atomic change to the store. A command checks that the state it was prepared from is still current, and then
/// writes. Pricing, rendering and network calls belong before it.
///
/// A command can run more than once, because its batch is rolled back when another command in it fails. So it must have
/// no side effects outside `tx`. To refuse, it returns an `Ok` value that says so, before writing anything.
pub(crate) trait Command: Send + 'static {
    type Output: Send + 'static;

    /// Names the rows that `run` is likely to read, so that a whole batch's rows are fetched in one round trip.
    fn prefetch(&self, _: &mut Wanted) {}

    fn run(&self, tx: &mut Tx) -> Result<Self::Output>;
}

/// The write transaction that a command runs in. It derefs to `Db` for reads, which see its own changes.
pub(crate) struct Tx<'a> {
    pub now: Timestamp,
    pub clock: &'a Clock,
    pub(super) db: &'a mut Db,
    pub(super) head: Head,
    pub(super) ends: PendingEnds,
    pub(super) signer: Arc<Instance>,
    /// Whether this server instance's signing key is revoked. If so, the transaction can register a replacement key,
    /// but cannot append to the ledger.
    pub(super) is_signer_revoked: bool,
    pub(super) has_backend: bool,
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
    /// Counts the stage at which a checkout ended, for the console's statistics.
    pub fn count_checkout_end(&mut self, session: &crate::model::Session) {
        self.ends.add(session);
    }

    /// Fails if `signer` is a previous signing key of this server instance that has been revoked. Call it before
    /// recording something that was signed outside this transaction.
    pub fn check_signer(&mut self, signer: &Instance) -> Result<()> {
        if signer.key.kid() != self.signer.key.kid() && self.is_revoked(signer.key.kid())? {
            Err(revoked())
        } else {
            Ok(())
        }
    }

    /// Appends a signed, hash-chained entry to the ledger, and returns its hash. This is the only way to add an entry.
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
        if matches!(event, Event::KeyRevoked { .. }) {
            self.head.key_epoch = entry.seq;
        }
        let who = event.who(call);
        self.db.execute(
            "INSERT INTO ledger (seq, type, correlation_id, request_id, quote_id, reason, exercise, merkle_nodes, entry,
                                 buyer, agent_key, issuer, caller_request_id)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)",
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
                who.buyer,
                who.agent_key.map(|key| key.to_string()).as_ref(),
                who.issuer,
                call.facts.caller_request_id.as_ref(),
            ],
        )?;
        Ok(hash)
    }
}

fn revoked() -> Error {
    failed("this instance's key is revoked, and is about to be replaced")
}
