//! Keys, certificates, hashes, compact JWS and signed notes. Every signature is verified here.

mod certificate;
mod digest;
mod encoding;
pub mod json;
mod jws;
mod key;
mod note;
mod sha256;
mod strictly;
mod time;

pub use certificate::{Anchor, CertificatePath, KeyReference, TrustAnchors};
pub use digest::Digest;
pub use encoding::{Error, decode, decode_into, encode, encode_into};
pub use jws::{Audience, Jws};
pub use key::{KeySet, PublicKey};
pub use note::{VerifierKey, WitnessKey};
pub use sha256::sha256;
pub(crate) use strictly::Strictly;
pub(crate) use time::TimeClaims;
pub use time::{CLOCK_SKEW_SECONDS, NumericDate, Untimely, Validity};
