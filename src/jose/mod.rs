//! Keys, certificates, hashes, compact JWS and signed notes. This is the only module that signs or verifies.

mod certificate;
mod digest;
mod encoding;
pub(crate) mod json;
mod jws;
mod key;
mod note;
pub(crate) mod signing;
mod time;

pub use certificate::TrustAnchors;
pub(crate) use certificate::{Anchor, CertificatePath, KeyReference};
pub use digest::Digest;
pub use encoding::Error;
pub(crate) use encoding::{BASE64URL, decode, encode};
pub(crate) use jws::{Audience, Jws};
pub use key::{KeySet, PublicKey};
pub(crate) use note::{NoteSigner, VerifierKey, WitnessKey};
pub(crate) use signing::{NoteKey, SigningKey, to_json, to_json_text};
pub(crate) use time::{CLOCK_SKEW_SECONDS, NumericDate, TimeClaims, Untimely, Validity};
