//! C2SP signed notes.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::{Digest, NoteKey};

const ED25519: u8 = 1;
const MAX_NOTE_BYTES: usize = 64 * 1024;

/// A note's public key, written `name+id+base64`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct VerifierKey {
    pub name: String,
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

pub(crate) struct NoteSigner {
    key: NoteKey,
    verifier: VerifierKey,
}

impl NoteSigner {
    pub fn new(name: String, key: NoteKey) -> Self {
        Self { verifier: VerifierKey { name, public: key.public().into() }, key }
    }

    pub fn fingerprint(&self) -> String {
        super::encode(self.key.public())
    }

    pub fn verifier_key(&self) -> String {
        let key = STANDARD.encode([&[ED25519], self.key.public()].concat());
        format!("{}+{}+{key}", self.verifier.name, hex::encode(self.verifier.id()))
    }

    pub fn name(&self) -> &str {
        &self.verifier.name
    }

    pub fn sign(&self, text: &str) -> String {
        let blob = STANDARD.encode([&self.verifier.id()[..], &self.key.sign(text.as_bytes())].concat());
        format!("{text}\n— {} {blob}\n", self.name())
    }
}
