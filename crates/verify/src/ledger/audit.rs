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

/// The first line of a ledger export: the seller's keys and the signed Merkle root that the entries are verified
/// against.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Preamble {
    /// The seller's root public keys (its SPIFFE trust bundle), which verify the certificates of its signing keys.
    pub bundle: Value,
    /// The certificates (SPIFFE SVIDs) of the keys that the seller's server instances sign with.
    pub signers: Vec<SignerDocument>,
    /// The seller's signed statement of the number of exported entries and their Merkle root.
    pub checkpoint: String,
}

/// The first thing found wrong with a ledger.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{problem}", seq.map(|seq| format!("entry {seq}: ")).unwrap_or_default())]
#[non_exhaustive]
pub struct Finding {
    /// The sequence number of the first bad ledger entry. `None` if the problem is not in one particular entry.
    pub seq: Option<u64>,
    /// A human-readable description of what is wrong.
    pub problem: String,
}

impl Finding {
    /// Creates an audit failure that concerns the ledger export as a whole, and not one entry.
    pub fn general(problem: impl std::fmt::Display) -> Self {
        Self { seq: None, problem: problem.to_string() }
    }
}

fn revoked_by(kid: &str, seq: u64) -> String {
    format!("it is signed by the key {}, which entry {seq} revoked", kid.escape_debug())
}

/// A seller's verified public keys, and their revocations. These keys sign its quotes, receipts, ledger entries and
/// ledger snapshots (checkpoints).
pub struct Signers {
    /// The seller's root (trust-domain) keys, under which the certificates of its signing keys were verified.
    pub bundle: TrustBundle,
    /// The thumbprint of the seller's newest root key, if planned rotations led to it from the root key that the
    /// verifier had saved (pinned).
    pub followed_to: Option<String>,
    /// The seller's unrevoked keys for signing ledger snapshots (checkpoints).
    pub checkpoint_keys: Vec<VerifierKey>,
    /// All of the seller's keys for signing ledger snapshots (checkpoints), including revoked ones. Use them only for a
    /// checkpoint that the verifier saved earlier or that a third-party witness cosigned.
    pub every_checkpoint_key: Vec<VerifierKey>,
    changes: Vec<KeyChange>,
    all: Vec<Signer>,
}

impl Signers {
    /// Verifies the signing-key certificates in `documents` against the seller's root keys. `pinned` has the root keys
    /// that the verifier saved earlier, and signed key changes are followed from there to `shown`, the ones that the
    /// seller presents. Without `pinned`, `shown` is trusted as it is.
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

    /// Fails if the key `kid` is revoked, unless what it signed was recorded in the ledger before the revocation. `seq`
    /// is the number of the ledger entry that records the signed item, if there is one.
    pub fn check_not_revoked(&self, kid: &str, seq: Option<u64>) -> Result<(), String> {
        match revocation(&self.changes, kid) {
            Some(revoked) if seq.is_none_or(|seq| seq >= revoked.seq) => Err(revoked_by(kid, revoked.seq)),
            _ => Ok(()),
        }
    }

    /// Checks that the signed ledger snapshot `note` has the third-party cosignatures that `policy` requires. The
    /// caller must have verified the seller's own signature on it.
    pub fn witnessed(&self, note: &str, policy: &Policy, now: Timestamp) -> Result<Witnessed, String> {
        let newest =
            self.all.last().and_then(|signer| signer.spiffe_id.strip_prefix("spiffe://")?.rsplit_once('/'));
        policy.check(note, &self.every_checkpoint_key, newest.map_or("", |(name, _)| name), now.as_second())
    }

    /// Returns the seller's signing key with the id `kid`, if it had a valid certificate at the Unix time `seconds`.
    pub fn key_at(&self, kid: &str, seconds: i64) -> Option<&PublicKey> {
        self.all
            .iter()
            .filter(|signer| signer.covers(seconds))
            .map(Signer::key)
            .find(|key| key.thumbprint().is(kid))
    }

    /// Returns the seller's public URL from the newest certificate (SVID) that the server instance `spiffe_id` had at
    /// the Unix time `seconds`. A certificate's `iat` is backdated by the clock skew, so the skew is added back.
    pub fn seller_url(&self, spiffe_id: &str, seconds: i64) -> Option<&str> {
        let signer = self.all.iter().rfind(|signer| {
            signer.spiffe_id == spiffe_id
                && signer.iat.saturating_add(crate::jose::CLOCK_SKEW_SECONDS) <= seconds
        })?;
        signer.seller_url()
    }

    /// Verifies a ledger entry's hash and signature, and that the Merkle `proof` leads from it to a root that the
    /// seller signed.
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

    /// Checks one ledger entry on its own: its hash, that its key was not revoked earlier, and, if `signatures` is set,
    /// its signature.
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

/// Verifies a ledger export, line by line.
pub struct Auditor {
    signers: Signers,
    checkpoint: Checkpoint,
    earlier: Option<Checkpoint>,
    signatures: bool,
    tree: Frontier,
    head: Option<EntryHash>,
    /// Maps the id of each key that the ledger revokes to the number of the revoking entry. This catches a revocation
    /// that the seller's published key history omits.
    revoked: HashMap<String, u64>,
}

/// The result of checking one line of an export on its own. Pass it to [`Auditor::accept`], which checks its place in
/// the hash chain.
#[derive(Debug)]
pub struct Examined(Result<Link, String>);

/// What the auditor keeps of an entry in order to check its place in the hash chain.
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

/// The summary of a ledger audit that passed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Audit {
    /// The number of entries that were verified.
    pub entries: u64,
    /// The hash of the last entry. `None` for an empty ledger.
    pub head: Option<EntryHash>,
    /// The root hash of the audited ledger's Merkle tree, in standard base64.
    pub root: String,
    /// The thumbprints of the seller's root (trust-domain) keys that the ledger was verified against.
    pub trust_domain_keys: Vec<String>,
}

impl Auditor {
    /// Starts an audit from the first line of a ledger export. `pinned_bundle` has the seller's root keys, as saved
    /// earlier. Without it, the keys in the export are trusted.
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

    /// Starts an audit of a damaged database that cannot produce a signed Merkle root. The audit always fails, but it
    /// finds the first bad ledger entry.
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

    /// Makes the audit also check that the ledger has only been appended to since `note`, a signed snapshot
    /// (checkpoint) that was saved earlier.
    pub fn since(mut self, note: &str) -> Result<Self, Finding> {
        let earlier = Checkpoint::open(note, &self.signers.every_checkpoint_key)
            .map_err(|why| Finding::general(format!("the earlier checkpoint: {why}")))?;
        self.earlier = Some(earlier);
        Ok(self)
    }

    /// Makes the audit skip the entries' signatures. Their hashes, the hash chain and the signed Merkle root are still
    /// checked.
    #[must_use]
    pub fn quick(mut self) -> Self {
        self.signatures = false;
        self
    }

    /// Returns the seller's verified keys, which the audit checks entries against.
    pub fn signers(&self) -> &Signers {
        &self.signers
    }

    /// Returns the number of entries that the export must have, according to its signed first line.
    pub fn expected_entries(&self) -> u64 {
        self.checkpoint.size
    }

    /// Parses one line of an export, and checks the entry's hash and signature. This is the slow part of an audit, and
    /// it can run on many lines in parallel.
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

    /// Adds the next examined entry to the audit, and checks its place in the hash chain. Entries must be passed in
    /// order.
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

    /// Ends the audit and returns its summary. Fails if entries are missing from the end, or if their Merkle root
    /// differs from the one that the seller signed.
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
                let problem = format!(
                    "it is missing; the {name} covers {size} entries, so the tail was cut off, or this copy is older than that"
                );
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
