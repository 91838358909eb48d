//! SHA-256. aws-lc uses the processor's SHA instructions where it has them, and vector code where it does not.

use aws_lc_rs::digest::{SHA256, digest};

/// Returns the SHA-256 hash of `bytes`.
pub fn sha256(bytes: impl AsRef<[u8]>) -> [u8; 32] {
    let mut hash = [0; 32];
    hash.copy_from_slice(digest(&SHA256, bytes.as_ref()).as_ref());
    hash
}
