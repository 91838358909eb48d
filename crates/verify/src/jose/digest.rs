//! SHA-256 digests in the base64url form that AP2 and SD-JWT use.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::sha256;

/// A SHA-256 hash, written as unpadded base64url, as in SD-JWT and the AP2 agent payments protocol.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Digest([u8; 32]);

impl Digest {
    /// Returns the SHA-256 digest of `bytes`, exactly as given.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(sha256(bytes))
    }

    /// Hashes the compact JSON form of `value`. Use it only for values that cannot fail to serialize, such as tuples of
    /// text, numbers and amounts.
    pub fn of_json(value: &impl Serialize) -> Self {
        Self::of(serde_json::to_vec(value).unwrap_or_default())
    }

    /// Parses a digest from unpadded base64url. Returns `None` unless the text encodes exactly 32 bytes.
    pub fn parse(text: &str) -> Option<Self> {
        super::decode(text).ok()?.try_into().ok().map(Self)
    }

    /// Returns the digest's raw bytes.
    pub fn bytes(&self) -> &[u8; 32] {
        &self.0
    }

    /// Whether `text` is the base64url form of this digest.
    pub fn is(&self, text: &str) -> bool {
        Self::parse(text) == Some(*self)
    }
}

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("expected a SHA-256 hash as 43 characters of base64url")
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        super::encode(digest.0)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&super::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
