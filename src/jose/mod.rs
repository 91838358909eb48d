//! Keys, hashes, compact JWS and signed notes. This is the only module that touches a signature crate.

mod digest;
pub(crate) mod json;
mod jws;
mod key;
mod note;
pub(crate) mod signing;

pub use digest::Digest;
pub(crate) use jws::{Audience, CLOCK_SKEW_SECONDS, Jws, Untimely, Validity};
pub use key::{KeySet, PublicKey};
pub(crate) use note::{NoteSigner, VerifierKey};
pub(crate) use signing::{NoteKey, SigningKey, to_json, to_json_text};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

/// Why a key or a token cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

impl Error {
    fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

pub(crate) fn encode(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

/// Strict: padding and stray trailing bits would give one token several spellings.
pub(crate) fn decode(text: &str) -> Result<Vec<u8>, Error> {
    URL_SAFE_NO_PAD.decode(text).map_err(|_| Error::new("it is not unpadded base64url"))
}
