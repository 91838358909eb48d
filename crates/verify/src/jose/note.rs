//! C2SP signed notes, the text format in which ledger checkpoints are signed and cosigned.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::{Digest, crypto};

const ED25519: u8 = 1;
const COSIGNATURE: u8 = 4;
const ML_DSA: u8 = 6;
const MAX_NOTE_BYTES: usize = 64 * 1024;

/// The public key that verifies a signed note, the C2SP text format in which a ledger's size and Merkle root are
/// signed. The key's text form is `name+id+base64`.
#[derive(Clone, Debug, PartialEq)]
pub struct VerifierKey {
    /// The signer's name. For a ledger's own key, this is the ledger's name (origin), which is the first line of each
    /// note that it signs.
    pub name: String,
    kind: u8,
    public: Vec<u8>,
}

/// The public key of a witness, a third party that cosigns snapshots of the ledger (checkpoints). Its signatures also
/// cover a timestamp.
#[derive(Clone, Debug)]
pub struct WitnessKey(VerifierKey);

/// A parsed signed message (note), as `(text, signatures)`. Each signature is `(whole line, signer's name, decoded
/// bytes)`.
type Parts<'a> = (&'a str, Vec<(&'a str, &'a str, Vec<u8>)>);

fn split(note: &str) -> Option<Parts<'_>> {
    if note.len() > MAX_NOTE_BYTES || note.bytes().any(|byte| byte < b' ' && byte != b'\n') {
        return None;
    }
    let (text, signatures) = note.split_at_checked(note.rfind("\n\n")? + 1)?;
    let lines = signatures.strip_prefix('\n')?.strip_suffix('\n')?.split('\n').map(|line| {
        let (name, blob) = line.strip_prefix("— ")?.split_once(' ')?;
        Some((line, name, STANDARD.decode(blob).ok()?))
    });
    Some((text, lines.collect::<Option<_>>()?))
}

impl VerifierKey {
    /// Creates the key that verifies the signatures of the ledger called `name`, from its raw Ed25519 public key.
    pub fn ed25519(name: String, public: &[u8]) -> Self {
        Self { name, kind: ED25519, public: public.into() }
    }

    /// Formats a signed note: `text`, a blank line, and a line with this key's name, its id and `signature`.
    pub fn note(&self, text: &str, signature: &[u8]) -> String {
        format!("{text}\n— {} {}\n", self.name, STANDARD.encode([&self.id()[..], signature].concat()))
    }

    /// Parses a ledger's public key from `name+id+base64`. Returns `None` unless it is an Ed25519 key and `id` is the
    /// one computed from its name and bytes.
    pub fn parse(text: &str) -> Option<Self> {
        Self::of_any_kind(text).filter(|key| key.kind == ED25519)
    }

    fn of_any_kind(text: &str) -> Option<Self> {
        let mut parts = text.splitn(3, '+');
        let name = parts.next()?;
        let id = parts.next()?;
        let key = STANDARD.decode(parts.next()?).ok()?;
        let (kind, public) = key.split_first()?;
        let key = Self { name: name.into(), kind: *kind, public: public.into() };
        (hex::encode(key.id()) == id).then_some(key)
    }

    fn id(&self) -> [u8; 4] {
        let [a, b, c, d, ..] =
            *Digest::of([self.name.as_bytes(), b"\n", &[self.kind], &self.public].concat()).bytes();
        [a, b, c, d]
    }

    /// Returns the public key in base64url, which identifies the key regardless of its name.
    pub fn fingerprint(&self) -> String {
        super::encode(&self.public)
    }

    /// Verifies this key's signature on `note`, a text followed by signature lines, and returns the text. Signatures by
    /// other keys are ignored.
    pub fn open<'a>(&self, note: &'a str) -> Result<&'a str, &'static str> {
        let (text, lines) = split(note).ok_or("it is not a signed note")?;
        let ours = lines.iter().filter(|(_, name, _)| *name == self.name);
        let mut signatures = ours.filter_map(|(.., blob)| blob.strip_prefix(&self.id())).peekable();
        signatures.peek().ok_or("it is not signed by this seller's checkpoint key")?;
        let holds = signatures.all(|signature| ed25519_verifies(&self.public, text.as_bytes(), signature));
        holds.then_some(text).ok_or("its signature does not verify")
    }
}

impl std::fmt::Display for VerifierKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let key = STANDARD.encode([&[self.kind], self.public.as_slice()].concat());
        write!(f, "{}+{}+{key}", self.name, hex::encode(self.id()))
    }
}

impl WitnessKey {
    /// Parses the Ed25519 public key of a witness (a third party that cosigns the ledger) from `name+id+base64`.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        match VerifierKey::of_any_kind(text.trim()) {
            Some(key) if key.kind == COSIGNATURE && key.public.len() == 32 => Ok(Self(key)),
            Some(key) if key.kind == ML_DSA => {
                Err("ML-DSA witness keys are not supported; ask the witness for its Ed25519 key")
            }
            Some(key) if key.kind == ED25519 => Err("that is a log's key; a witness's has the type 0x04"),
            _ => Err("that is not a witness's whole key, such as name+1234abcd+base64"),
        }
    }

    /// Whether `text` is a well-formed ML-DSA key of a ledger cosigner (witness). This crate cannot verify ML-DSA.
    pub fn is_unsupported(text: &str) -> bool {
        VerifierKey::of_any_kind(text.trim()).is_some_and(|key| key.kind == ML_DSA)
    }

    /// Returns the name of the ledger cosigner (witness), as written in its key.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Whether two ledger cosigners (witnesses) have the same public key. Names are ignored, because a cosignature does
    /// not cover the name.
    pub fn is_same_key(&self, other: &Self) -> bool {
        self.0.public == other.0.public
    }

    /// Finds this third-party witness's signature on the signed ledger snapshot `note`. Returns `(Unix time of signing,
    /// signature line)`, or `None` if the signature is missing or invalid.
    pub fn cosignature<'a>(&self, note: &'a str) -> Option<(i64, &'a str)> {
        let (text, lines) = split(note)?;
        let Self(key) = self;
        let (line, _, blob) =
            lines.into_iter().find(|(_, name, blob)| *name == key.name && blob.starts_with(&key.id()))?;
        let (time, signature) = blob.strip_prefix(&key.id())?.split_first_chunk()?;
        let time = i64::from_be_bytes(*time);
        let message = format!("cosignature/v1\ntime {time}\n{text}");
        (time > 0 && ed25519_verifies(&key.public, message.as_bytes(), signature)).then_some((time, line))
    }
}

fn ed25519_verifies(public: &[u8], message: &[u8], signature: &[u8]) -> bool {
    public.try_into().is_ok_and(|key| crypto::ed25519_verifies(key, message, signature))
}
