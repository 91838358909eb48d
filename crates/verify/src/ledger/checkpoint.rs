//! C2SP checkpoints, and the inclusion proofs that cite them.

use super::merkle::{self, Node};
use crate::jose::VerifierKey;

const PROOF_HEADER: &str = "c2sp.org/tlog-proof@v1";

/// A log's signed statement that its first `size` entries have the Merkle root `root`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Checkpoint {
    /// The number of entries that the checkpoint covers.
    pub size: u64,
    /// The Merkle root of the entries that the checkpoint covers.
    pub root: Node,
}

/// Parses a decimal number that has no sign and no leading zero.
fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|number: &u64| number.to_string() == text)
}

impl Checkpoint {
    /// The text that the log named `origin` signs for this checkpoint.
    pub fn text(self, origin: &str) -> String {
        format!("{origin}\n{}\n{}\n", self.size, self.root)
    }

    /// Verifies and parses a signed checkpoint. It must be signed by one of `keys` whose name is the checkpoint's
    /// origin.
    pub fn open(note: &str, keys: &[VerifierKey]) -> Result<Self, &'static str> {
        let named = keys.iter().filter(|key| note.lines().next() == Some(&key.name));
        let opened = named.map(|key| key.open(note)).reduce(Result::or);
        let opened = opened.ok_or("it is for another log, or its key is revoked")?;
        let mut lines = opened?.lines().skip(1);
        let size = lines.next().and_then(number).ok_or("its size is not a number")?;
        Ok(Self { size, root: lines.next().and_then(Node::parse).ok_or("its root is not a base64 hash")? })
    }
}

/// Formats an inclusion proof and its signed checkpoint as a C2SP `tlog-proof`.
pub fn write_proof(index: u64, proof: &[Node], checkpoint: &str) -> String {
    let hashes: String = proof.iter().map(|node| format!("{node}\n")).collect();
    format!("{PROOF_HEADER}\nindex {index}\n{hashes}\n{checkpoint}")
}

/// Checks that a `tlog-proof` puts `leaf` at `index` under a signed checkpoint.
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
