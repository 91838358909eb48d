//! Keys, certificates, hashes, compact JWS and signed notes. Every signature is verified here.

mod certificate;
mod crypto;
mod digest;
mod encoding;
pub mod json;
mod jws;
mod key;
mod note;
mod strictly;
mod time;

pub use certificate::{Anchor, CertificatePath, KeyReference, TrustAnchors};
pub use crypto::sha256;
pub use digest::Digest;
pub use encoding::{Error, decode, decode_into, encode, encode_into};
pub use jws::{Audience, Jws};
pub use key::{KeySet, PublicKey};
pub use note::{VerifierKey, WitnessKey};
pub(crate) use strictly::Strictly;
pub(crate) use time::TimeClaims;
pub use time::{CLOCK_SKEW_SECONDS, NumericDate, Untimely, Validity};
