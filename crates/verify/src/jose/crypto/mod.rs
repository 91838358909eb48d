//! The only code that names a cryptography library. Native builds use aws-lc. It is C, so WebAssembly builds use
//! RustCrypto. Both must accept exactly the same signatures.

#[cfg(not(target_family = "wasm"))]
mod aws_lc;
#[cfg(target_family = "wasm")]
mod rust_crypto;

#[cfg(not(target_family = "wasm"))]
use aws_lc as library;
pub(super) use library::{CERTIFICATE_ALGORITHMS, Es256Key, ed25519_verifies};
#[cfg(target_family = "wasm")]
use rust_crypto as library;

/// Returns the SHA-256 hash of `bytes`.
pub fn sha256(bytes: impl AsRef<[u8]>) -> [u8; 32] {
    library::sha256(bytes.as_ref())
}
