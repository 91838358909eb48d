//! C2SP signed notes, and the checkpoints and inclusion proofs that are written in them.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::merkle::{self, Node};
use crate::jose::{self, Digest, NoteKey};

const ED25519: u8 = 1;
const MAX_NOTE_BYTES: usize = 64 * 1024;
const PROOF_HEADER: &str = "c2sp.org/tlog-proof@v1";

/// A note's public key, written `name+id+base64`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct VerifierKey {
    name: String,
    public: Vec<u8>,
}

impl VerifierKey {
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.splitn(3, '+');
        let (name, id, key) = (parts.next()?, parts.next()?, STANDARD.decode(parts.next()?).ok()?);
        let key = Self { name: name.into(), public: key.strip_prefix(&[ED25519])?.into() };
        (hex::encode(key.id()) == id).then_some(key)
    }

    fn id(&self) -> [u8; 4] {
        let [a, b, c, d, ..] =
            *Digest::of([self.name.as_bytes(), b"\n", &[ED25519], &self.public].concat()).bytes();
        [a, b, c, d]
    }

    /// The note's text, if this key signed it. Other keys' signatures, such as a witness's, are passed over.
    pub fn open<'a>(&self, note: &'a str) -> Result<&'a str, &'static str> {
        let malformed = "it is not a signed note";
        if note.len() > MAX_NOTE_BYTES || note.bytes().any(|byte| byte < b' ' && byte != b'\n') {
            return Err(malformed);
        }
        let blank = note.rfind("\n\n").ok_or(malformed)?;
        let (text, signatures) = note.split_at_checked(blank + 1).ok_or(malformed)?;
        let mut signed = false;
        for line in signatures
            .strip_prefix('\n')
            .and_then(|rest| rest.strip_suffix('\n'))
            .ok_or(malformed)?
            .split('\n')
        {
            let (name, blob) =
                line.strip_prefix("— ").and_then(|rest| rest.split_once(' ')).ok_or(malformed)?;
            let blob = STANDARD.decode(blob).map_err(|_| malformed)?;
            if let Some(signature) = blob.strip_prefix(&self.id()).filter(|_| name == self.name) {
                if !NoteKey::verifies(&self.public, text.as_bytes(), signature) {
                    return Err("its signature does not verify");
                }
                signed = true;
            }
        }
        signed.then_some(text).ok_or("it is not signed by this seller's checkpoint key")
    }
}

/// A log's signed word that its first `size` entries have this root.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Checkpoint {
    pub size: u64,
    pub root: Node,
}

/// Decimal with no sign and no leading zero.
fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|number: &u64| number.to_string() == text)
}

impl Checkpoint {
    /// Opens a checkpoint that one of `keys` signed for the log of its own name.
    pub fn open(note: &str, keys: &[VerifierKey]) -> Result<Self, &'static str> {
        let key =
            keys.iter().find(|key| note.lines().next() == Some(&key.name)).ok_or("it is for another log")?;
        let mut lines = key.open(note)?.lines().skip(1);
        let size = lines.next().and_then(number).ok_or("its size is not a number")?;
        Ok(Self { size, root: lines.next().and_then(Node::parse).ok_or("its root is not a base64 hash")? })
    }
}

/// A C2SP `tlog-proof`.
pub(crate) fn write_proof(index: u64, proof: &[Node], checkpoint: &str) -> String {
    let hashes: String = proof.iter().map(|node| format!("{node}\n")).collect();
    format!("{PROOF_HEADER}\nindex {index}\n{hashes}\n{checkpoint}")
}

/// Checks that a `tlog-proof` puts `leaf` at `index` under a signed checkpoint.
pub(crate) fn check_proof(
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

pub(crate) struct CheckpointSigner {
    key: NoteKey,
    verifier: VerifierKey,
}

impl CheckpointSigner {
    pub fn new(origin: String, key: NoteKey) -> Self {
        Self { verifier: VerifierKey { name: origin, public: key.public().into() }, key }
    }

    pub fn fingerprint(&self) -> String {
        jose::encode(self.key.public())
    }

    pub fn verifier_key(&self) -> String {
        let key = STANDARD.encode([&[ED25519], self.key.public()].concat());
        format!("{}+{}+{key}", self.verifier.name, hex::encode(self.verifier.id()))
    }

    pub fn sign(&self, Checkpoint { size, root }: Checkpoint) -> String {
        let origin = &self.verifier.name;
        let text = format!("{origin}\n{size}\n{root}\n");
        let blob = STANDARD.encode([&self.verifier.id()[..], &self.key.sign(text.as_bytes())].concat());
        format!("{text}\n— {origin} {blob}\n")
    }
}
