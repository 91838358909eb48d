//! C2SP checkpoints, and the inclusion proofs that cite them.

use super::merkle::{self, Node};
use crate::jose::VerifierKey;

const PROOF_HEADER: &str = "c2sp.org/tlog-proof@v1";

/// A snapshot of the ledger, which the seller signs: its first `size` entries have the Merkle root `root`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Checkpoint {
    /// The number of ledger entries that this snapshot (checkpoint) covers, counted from the first.
    pub size: u64,
    /// The Merkle root of the ledger's first `size` entries.
    pub root: Node,
}

/// Parses a decimal number that has no sign and no leading zero.
fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|number: &u64| number.to_string() == text)
}

impl Checkpoint {
    /// Returns the text to sign for this ledger snapshot: the ledger's name (`origin`), size and Merkle root, one per
    /// line.
    pub fn text(self, origin: &str) -> String {
        format!("{origin}\n{}\n{}\n", self.size, self.root)
    }

    /// Verifies and parses a signed ledger snapshot (checkpoint). It must be signed by one of `keys` whose name equals
    /// its first line, the ledger's name.
    pub fn open(note: &str, keys: &[VerifierKey]) -> Result<Self, &'static str> {
        let named = keys.iter().filter(|key| note.lines().next() == Some(&key.name));
        let opened = named.map(|key| key.open(note)).reduce(Result::or);
        let opened = opened.ok_or("it is for another log, or its key is revoked")?;
        let mut lines = opened?.lines().skip(1);
        let size = lines.next().and_then(number).ok_or("its size is not a number")?;
        Ok(Self { size, root: lines.next().and_then(Node::parse).ok_or("its root is not a base64 hash")? })
    }
}

/// Formats the Merkle inclusion proof of leaf `index`, followed by the signed root (`checkpoint`) that it leads to, in
/// C2SP's `tlog-proof` text format.
pub fn write_proof(index: u64, proof: &[Node], checkpoint: &str) -> String {
    let hashes: String = proof.iter().map(|node| format!("{node}\n")).collect();
    format!("{PROOF_HEADER}\nindex {index}\n{hashes}\n{checkpoint}")
}

/// Checks that the Merkle proof in `text` (C2SP's `tlog-proof` format) puts `leaf` at `index` in a tree whose root one
/// of `keys` signed. Returns that tree's size and root.
pub fn check_proof(
    text: &str,
    leaf: Node,
    index: u64,
    keys: &[VerifierKey],
) -> Result<Checkpoint, &'static str> {
    let malformed = "it is not a tlog-proof";
    let (head, note) = text.split_once("\n\n").ok_or(malformed)?;
    let mut lines = head.split('\n');
    if lines.next() != Some(PROOF_HEADER) {
        return Err(malformed);
    }
    let claimed = lines.next().and_then(|line| number(line.strip_prefix("index ")?)).ok_or(malformed)?;
    let proof: Vec<_> = lines.map(Node::parse).collect::<Option<_>>().ok_or(malformed)?;
    let checkpoint = Checkpoint::open(note, keys)?;
    let holds =
        claimed == index && merkle::is_included(leaf, index, &proof, checkpoint.size, checkpoint.root);
    holds.then_some(checkpoint).ok_or("it does not lead from the entry to the checkpoint's root")
}
