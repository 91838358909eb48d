//! Checks a ledger from its first entry to its checkpoint, in constant memory.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::checkpoint::Checkpoint;
use super::merkle::{Frontier, Node};
use super::{Entry, EntryType, Policy, Witnessed};
use crate::id::EntryHash;
use crate::jose::{PublicKey, VerifierKey, json};
use crate::spiffe::{KeyChange, KeyRole, Lineage, Signer, SignerDocument, TrustBundle, revocation};

/// The first line of an export.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Preamble {
    pub bundle: Value,
    pub signers: Vec<SignerDocument>,
    pub checkpoint: String,
}

/// The first thing found wrong with a ledger.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{problem}", seq.map(|seq| format!("entry {seq}: ")).unwrap_or_default())]
#[non_exhaustive]
pub struct Finding {
    /// The position of the first bad entry, if the fault lies in one.
    pub seq: Option<u64>,
    /// What is wrong, for people.
    pub problem: String,
}

impl Finding {
    /// A problem with the export as a whole, and not with one entry.
    pub fn general(problem: impl std::fmt::Display) -> Self {
        Self { seq: None, problem: problem.to_string() }
    }
}

fn revoked_by(kid: &str, seq: u64) -> String {
    format!("it is signed by the key {}, which entry {seq} revoked", kid.escape_debug())
}

/// Every instance key that a trust bundle vouches for.
pub struct Signers {
    pub bundle: TrustBundle,
    /// The trust-domain key that planned changes have led to from the pinned one.
    pub followed_to: Option<String>,
    pub checkpoint_keys: Vec<VerifierKey>,
    /// With the revoked ones, for a checkpoint that the verifier or a witness vouches for.
    pub every_checkpoint_key: Vec<VerifierKey>,
    changes: Vec<KeyChange>,
    all: Vec<Signer>,
}

impl Signers {
    /// Without a `pinned` bundle, the one that is `shown` is believed.
    pub fn verify(
        shown: &Value,
        pinned: Option<&Value>,
        documents: &[SignerDocument],
    ) -> Result<Self, Finding> {
        let Lineage { bundle, changes, followed_to } =
            Lineage::follow(pinned.unwrap_or(shown), shown).map_err(Finding::general)?;
        let all = documents.iter().map(|doc| doc.verify(&bundle)).collect::<Result<Vec<_>, _>>();
        let all =
            all.map_err(|why| match changes.iter().any(|change| change.key == KeyRole::TrustDomain) {
                true => Finding::general(format!(
                    "{why}; if this was exported before the seller replaced that key, ask for it again"
                )),
                false => Finding::general(why),
            })?;
        let named: BTreeSet<_> = all.iter().filter_map(|signer| signer.checkpoint_vkey.as_ref()).collect();
        let every_checkpoint_key: Vec<_> =
            named.into_iter().filter_map(|key| VerifierKey::parse(key)).collect();
        let mut checkpoint_keys = every_checkpoint_key.clone();
        checkpoint_keys.retain(|key| revocation(&changes, &key.fingerprint()).is_none());
        Ok(Self { bundle, followed_to, checkpoint_keys, every_checkpoint_key, changes, all })
    }

    /// What a revoked key signed stands only if the ledger has it, at `seq`, before the revocation.
    pub fn check_not_revoked(&self, kid: &str, seq: Option<u64>) -> Result<(), String> {
        match revocation(&self.changes, kid) {
            Some(revoked) if seq.is_none_or(|seq| seq >= revoked.seq) => Err(revoked_by(kid, revoked.seq)),
            _ => Ok(()),
        }
    }

    /// Holds a checkpoint, whose own signature has been verified, to a policy.
    pub fn witnessed(&self, note: &str, policy: &Policy, now: Timestamp) -> Result<Witnessed, String> {
        let newest =
            self.all.last().and_then(|signer| signer.spiffe_id.strip_prefix("spiffe://")?.rsplit_once('/'));
        policy.check(note, &self.every_checkpoint_key, newest.map_or("", |(name, _)| name), now.as_second())
    }

    /// The key named `kid`, if it was vouched for at that time.
    pub fn key_at(&self, kid: &str, seconds: i64) -> Option<&PublicKey> {
        self.all
            .iter()
            .filter(|signer| signer.covers(seconds))
            .map(Signer::key)
            .find(|key| key.thumbprint().is(kid))
    }

    /// The public URL in the newest SVID that an instance had at that time. SVIDs are backdated by the clock skew.
    pub fn seller_url(&self, spiffe_id: &str, seconds: i64) -> Option<&str> {
        let signer = self.all.iter().rfind(|signer| {
            signer.spiffe_id == spiffe_id && (signer.iat + crate::jose::CLOCK_SKEW_SECONDS) <= seconds
        })?;
        signer.seller_url()
    }

    /// That an entry is sound, and is in the ledger by its `proof`.
    pub fn check_proven(&self, entry: &Entry, proof: &str) -> Result<(), String> {
        self.check(entry, true).map_err(|why| format!("entry {}: {why}", entry.seq))?;
        let proven = super::checkpoint::check_proof(
            proof,
            entry.leaf(),
            entry.seq.wrapping_sub(1),
            &self.checkpoint_keys,
        );
        proven.map(drop).map_err(|why| format!("the proof of entry {}: {why}", entry.seq))
    }

    /// Everything about an entry that does not depend on its neighbours.
    pub fn check(&self, entry: &Entry, signatures: bool) -> Result<(), String> {
        if entry.computed_hash().ok() != Some(entry.hash) {
            return Err("its contents do not match its hash, so it was edited".into());
        }
        self.check_not_revoked(entry.signer_kid(), Some(entry.seq))?;
        if !signatures {
            return Ok(());
        }
        let at: Timestamp = entry.at.parse().map_err(|_| "its time cannot be read")?;
        let signer =
            self.all.iter().find(|signer| signer.spiffe_id == entry.signer && signer.covers(at.as_second()));
        let signer =
            signer.ok_or_else(|| format!("no SVID vouches for {} at {at}", entry.signer.escape_debug()))?;
        entry.is_signed_by(signer.key()).then_some(()).ok_or_else(|| "its signature does not verify".into())
    }
}

/// Audits an export, line by line.
pub struct Auditor {
    signers: Signers,
    checkpoint: Checkpoint,
    earlier: Option<Checkpoint>,
    signatures: bool,
    tree: Frontier,
    head: Option<EntryHash>,
    /// By the ledger's own entries, in case the bundle leaves them out.
    revoked: HashMap<String, u64>,
}

/// One line, checked on its own. [`Auditor::accept`] checks its place in the chain.
#[derive(Debug)]
pub struct Examined(Result<Link, String>);

#[derive(Debug)]
struct Link {
    seq: u64,
    previous: Option<EntryHash>,
    hash: EntryHash,
    leaf: Node,
    sound: Result<(), String>,
    signer: String,
    revokes: Option<String>,
}

/// What a passed audit covered.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Audit {
    /// How many entries hold.
    pub entries: u64,
    /// The last one's hash.
    pub head: Option<EntryHash>,
    /// The Merkle root, in standard base64.
    pub root: String,
    /// The thumbprints of the trust-domain keys that everything rests on.
    pub trust_domain_keys: Vec<String>,
}

impl Auditor {
    /// Starts from an export's first line. Without a `pinned_bundle`, the export's own is believed.
    pub fn new(first_line: &str, pinned_bundle: Option<&Value>) -> Result<Self, Finding> {
        let preamble: Preamble =
            json::parse(first_line.as_bytes()).and_then(|value| json::typed(&value)).map_err(|error| {
                Finding::general(format!("the first line is not a bundle, signers and checkpoint: {error}"))
            })?;
        let signers = Signers::verify(&preamble.bundle, pinned_bundle, &preamble.signers)?;
        let checkpoint = Checkpoint::open(&preamble.checkpoint, &signers.checkpoint_keys)
            .map_err(|why| Finding::general(format!("the checkpoint: {why}")))?;
        Ok(Self::start(signers, checkpoint))
    }

    /// For a store that can give no checkpoint. The audit cannot pass, but it finds the first bad entry.
    pub fn of_damaged(bundle: &Value, signers: &[SignerDocument]) -> Result<Self, Finding> {
        let signers = Signers::verify(bundle, None, signers)?;
        let checkpoint = Checkpoint { size: u64::MAX, root: Node([0; 32]) };
        Ok(Self::start(signers, checkpoint))
    }

    fn start(signers: Signers, checkpoint: Checkpoint) -> Self {
        Self {
            signers,
            checkpoint,
            earlier: None,
            signatures: true,
            tree: Frontier::default(),
            head: None,
            revoked: HashMap::new(),
        }
    }

    /// Also requires the ledger to extend a checkpoint that was saved earlier.
    pub fn since(mut self, note: &str) -> Result<Self, Finding> {
        let earlier = Checkpoint::open(note, &self.signers.every_checkpoint_key)
            .map_err(|why| Finding::general(format!("the earlier checkpoint: {why}")))?;
        self.earlier = Some(earlier);
        Ok(self)
    }

    /// Skips the entries' own signatures. Hashes, links and the checkpoint are still checked.
    #[must_use]
    pub fn quick(mut self) -> Self {
        self.signatures = false;
        self
    }

    pub fn signers(&self) -> &Signers {
        &self.signers
    }

    /// How many entries the checkpoint promises.
    pub fn expected_entries(&self) -> u64 {
        self.checkpoint.size
    }

    /// The costly part. It can run on many lines at once.
    pub fn examine(&self, line: &str) -> Examined {
        let entry = Entry::parse(line);
        Examined(entry.map_err(|error| format!("it cannot be read: {error}")).map(|entry| Link {
            seq: entry.seq,
            previous: entry.previous_hash,
            hash: entry.hash,
            leaf: entry.leaf(),
            sound: self.signers.check(&entry, self.signatures),
            signer: entry.signer_kid().into(),
            revokes: entry.fact("kid").filter(|_| entry.is(EntryType::KeyRevoked)).map(Into::into),
        }))
    }

    /// Takes the next line, in order.
    pub fn accept(&mut self, examined: Examined) -> Result<(), Finding> {
        let seq = self.tree.size() + 1;
        let found = |problem: String| Finding { seq: Some(seq), problem };
        let link = examined.0.map_err(found)?;
        if link.seq != seq {
            return Err(found(format!(
                "it is missing or out of order; entry {} stands in its place",
                link.seq
            )));
        }
        link.sound.map_err(found)?;
        if let Some(revoked_at) = self.revoked.get(&link.signer) {
            return Err(found(revoked_by(&link.signer, *revoked_at)));
        }
        self.revoked.extend(link.revokes.map(|kid| (kid, seq)));
        if link.previous != self.head {
            return Err(found("its previous_hash is not the hash of the entry before it, so entries were removed, moved or replaced".into()));
        }
        if seq > self.checkpoint.size {
            return Err(found(format!("the checkpoint covers only {} entries", self.checkpoint.size)));
        }
        self.head = Some(link.hash);
        self.tree.push(link.leaf);
        if self.earlier.is_some_and(|earlier| earlier.size == seq && earlier.root != self.tree.root()) {
            return Err(Finding::general(format!(
                "entries 1 to {seq} are not those that the earlier checkpoint signed, so history was rewritten"
            )));
        }
        Ok(())
    }

    /// Checks that nothing is missing from the end.
    pub fn finish(self) -> Result<Audit, Finding> {
        let entries = self.tree.size();
        if self.checkpoint.size == u64::MAX {
            return Err(Finding::general(
                "the store's Merkle hashes are damaged, so it can give no checkpoint",
            ));
        }
        for (name, checkpoint) in
            [("checkpoint", Some(self.checkpoint)), ("earlier checkpoint", self.earlier)]
        {
            if let Some(Checkpoint { size, .. }) = checkpoint.filter(|checkpoint| checkpoint.size > entries) {
                let problem =
                    format!("it is missing; the {name} covers {size} entries, so the tail was cut off");
                return Err(Finding { seq: Some(entries + 1), problem });
            }
        }
        if self.tree.root() != self.checkpoint.root {
            return Err(Finding::general(format!(
                "entries 1 to {entries} do not have the root that the checkpoint signed"
            )));
        }
        let trust_domain_keys = self.signers.bundle.thumbprints();
        Ok(Audit { entries, head: self.head, root: self.checkpoint.root.to_string(), trust_domain_keys })
    }
}
