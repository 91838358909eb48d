//! Keys, hashes, compact JWS and signed notes. This is the only module that touches a signature crate.

mod digest;
mod encoding;
pub(crate) mod json;
mod jws;
mod key;
mod note;
pub(crate) mod signing;

pub use digest::Digest;
pub use encoding::Error;
pub(crate) use encoding::{BASE64URL, decode, encode};
pub(crate) use jws::{Audience, CLOCK_SKEW_SECONDS, Jws, Untimely, Validity};
pub use key::{KeySet, PublicKey};
pub(crate) use note::{NoteSigner, VerifierKey};
pub(crate) use signing::{NoteKey, SigningKey, to_json, to_json_text};
